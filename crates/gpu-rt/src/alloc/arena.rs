//! The segments of one stream, and the rule for when a dropped block may be used again.
//!
//! A block whose pending work is all on the arena's own timeline is free at once: its next owner
//! inherits that work. Any other block waits until its work is complete.

use std::sync::{Arc, Mutex};

use super::heap::{Heap, Request, Span, SpanId};
use super::{Pool, Want};
use crate::error::Result;
use crate::order::{Timeline, Use, Uses};
use crate::sync::lock;

/// Requests up to this size share segments of this size, so that a small, long-lived buffer never
/// pins a large segment.
pub(super) const SMALL_SEGMENT: usize = 2 << 20;
/// For the same reason, a span past this size is cut only for at least a quarter of it.
const FREELY_CUT: usize = 64 << 20;

#[derive(Clone, Copy)]
pub(super) struct Block {
    id: SpanId,
    pub(super) span: Span,
}

/// A segment on its way back to the vendor, with the work that must end first.
pub(super) type Retired = (Span, Uses);

pub(crate) struct Arena {
    pub(super) pool: &'static Pool,
    /// With none, every free block is idle, as memory that the host writes must be.
    timeline: Option<Arc<Timeline>>,
    /// Never held across a vendor call, since drops take it.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    small: Heap,
    large: Heap,
    waiting: Vec<(Block, Uses)>,
    used_bytes: usize,
}

impl State {
    #[inline]
    fn heap(&mut self, bytes: usize) -> &mut Heap {
        if bytes <= SMALL_SEGMENT {
            &mut self.small
        } else {
            &mut self.large
        }
    }

    #[inline]
    fn free(&mut self, block: Block, tick: u64) {
        self.heap(block.span.bytes).give_back(block.id, tick);
    }
}

impl Arena {
    pub(super) fn new(pool: &'static Pool, timeline: Option<Arc<Timeline>>) -> Self {
        Self {
            pool,
            timeline,
            state: Mutex::default(),
        }
    }

    /// The work that a free span's next owner must follow, unless that is known to be complete.
    #[inline]
    pub(super) fn pending(&self, span: Span) -> Option<Use> {
        let timeline = self.timeline.as_ref()?;
        (span.tick > timeline.completed()).then(|| timeline.at(span.tick))
    }

    #[inline]
    fn request(&self, bytes: usize, want: Want) -> Request {
        let mut request = Request::any(bytes);
        if want != Want::LastResort {
            request.largest_span = bytes.saturating_mul(4).max(FREELY_CUT);
        }
        if let (Want::Idle, Some(timeline)) = (want, &self.timeline) {
            request.latest_tick = timeline.completed();
        }
        request
    }

    #[inline]
    pub(super) fn take(&self, bytes: usize, want: Want) -> Option<Block> {
        let mut state = lock(&self.state);
        let (id, span) = state.heap(bytes).take(self.request(bytes, want))?;
        state.used_bytes += bytes;
        Some(Block { id, span })
    }

    /// Adds an idle segment and takes its first `bytes`.
    pub(super) fn take_from_new(&self, segment: Span, bytes: usize) -> Block {
        let mut state = lock(&self.state);
        let (id, span) = state
            .heap(bytes)
            .add_segment(Span { tick: 0, ..segment }, bytes);
        state.used_bytes += bytes;
        Block { id, span }
    }

    /// Gives up an idle, wholly free segment that suits a request of `bytes`.
    pub(super) fn spare_segment(&self, bytes: usize) -> Option<Span> {
        let request = self.request(bytes, Want::Idle);
        lock(&self.state).heap(bytes).take_segment(request)
    }

    #[inline]
    pub(super) fn give_back(&self, block: Block, uses: Uses) {
        let mut state = lock(&self.state);
        state.used_bytes -= block.span.bytes;
        match self.own_tick(&uses) {
            Some(tick) => state.free(block, tick),
            None => state.waiting.push((block, uses)),
        }
    }

    /// The tick that covers all of `uses`, if no other timeline has any of them pending.
    #[inline]
    fn own_tick(&self, uses: &Uses) -> Option<u64> {
        let mut pending = uses.iter().filter(|work| !work.is_complete());
        pending.try_fold(0, |tick, work| {
            Arc::ptr_eq(self.timeline.as_ref()?, &work.timeline).then_some(work.tick.max(tick))
        })
    }

    /// For each timeline, the last work that a waiting block waits for.
    fn awaited(&self) -> Vec<Use> {
        let mut latest: Vec<Use> = Vec::new();
        for work in lock(&self.state).waiting.iter().flat_map(|(_, uses)| uses) {
            match latest
                .iter_mut()
                .find(|u| Arc::ptr_eq(&u.timeline, &work.timeline))
            {
                Some(known) => known.tick = known.tick.max(work.tick),
                None => latest.push(work.clone()),
            }
        }
        latest
    }

    /// Asks the device what has finished, and frees the blocks that waited for it.
    pub(super) fn refresh(&self) {
        let awaited = self.awaited();
        for timeline in awaited
            .iter()
            .map(|work| &work.timeline)
            .chain(&self.timeline)
        {
            // Blocks whose completion is unknown go on waiting.
            let _ = timeline.poll();
        }
        let mut state = lock(&self.state);
        let mut waiting = std::mem::take(&mut state.waiting);
        waiting.retain(|(block, uses)| {
            self.own_tick(uses)
                .map(|tick| state.free(*block, tick))
                .is_none()
        });
        state.waiting = waiting;
    }

    /// Blocks the host until the waiting blocks are free.
    pub(super) fn wait_for_blocks(&self) {
        for work in self.awaited() {
            // Blocks whose completion is unknown go on waiting.
            let _ = work.wait();
        }
        self.refresh();
    }

    /// Frees the oldest waiting block that holds `bytes`, by making this stream follow its work.
    pub(super) fn follow_waiting_block(&self, bytes: usize) -> Result<()> {
        let Some(timeline) = &self.timeline else {
            return Ok(());
        };
        let request = self.request(bytes, Want::Any);
        let mut state = lock(&self.state);
        let Some(index) = state
            .waiting
            .iter()
            .position(|(b, _)| request.is_met_by(b.span))
        else {
            return Ok(());
        };
        let (block, uses) = state.waiting.remove(index);
        drop(state);
        let followed = uses
            .iter()
            .try_for_each(|work| timeline.follow(&work.timeline, work.tick));
        let mut state = lock(&self.state);
        match followed {
            Ok(()) => state.free(block, timeline.advance()),
            Err(_) => state.waiting.push((block, uses)),
        }
        followed
    }

    /// Removes one segment that holds no live block.
    pub(super) fn retire_segment(&self) -> Option<Retired> {
        let state = &mut *lock(&self.state);
        for heap in [&mut state.large, &mut state.small] {
            if let Some(segment) = heap.take_segment(Request::any(0)) {
                return Some((segment, self.pending(segment).into_iter().collect()));
            }
        }
        let index = (0..state.waiting.len()).find(|&index| {
            let block = state.waiting[index].0;
            state.heap(block.span.bytes).remove_if_segment(block.id)
        })?;
        let (block, uses) = state.waiting.remove(index);
        Some((block.span, uses))
    }

    pub(super) fn used_bytes(&self) -> usize {
        lock(&self.state).used_bytes
    }

    pub(crate) fn is_empty(&self) -> bool {
        let state = lock(&self.state);
        state.small.is_empty() && state.large.is_empty()
    }
}
