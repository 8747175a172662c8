//! The segments of one stream, and the rule for when a dropped block may be reused.
//!
//! A block whose pending work is all on the arena's own timeline (its stream) is free at once, and
//! its next owner inherits that work. Any other block is *waiting* until its work is complete. A
//! free span is *idle* if its last work is known to be complete, and *busy* otherwise.
//!
//! [`alloc`](super) defines segments, spans and blocks.

use std::sync::Arc;

use gpu_rt_hal::Result;

use super::heap::{Heap, Request, Span, SpanId};
use super::pool::Pool;
use crate::runtime::hot_lock::HotLock;
use crate::runtime::order::{Timeline, Use, Uses, note_latest};

/// An arena counts as contended once this many free segments have been taken from it. Those losses
/// have cost at least as much as asking the vendor for a new segment.
const LOSSES_WORTH_A_SEGMENT: usize = 64;
const MAX_SPARES: usize = 256;

/// Which free spans suit a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Want {
    /// The memory will be used on the arena's stream, so a busy span is acceptable.
    Any,
    /// The memory will be used by the host or another stream, which would have to wait for a busy
    /// span. Free pinned memory is always idle.
    Idle,
    /// Like `Any`, but a span of up to 1,024 times the size may be cut. This is for a size that
    /// keeps missing the cache, where there is no paging.
    Loose,
    /// Like `Any`, but a span of any size may be cut. This is for when the pool cannot grow.
    LastResort,
}

/// Selects one of an arena's heaps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// Segments that only small requests share, so that a small, long-lived buffer seldom keeps
    /// other memory from being freed.
    Small,
    /// Segments whose free pages can be released one by one.
    Paged,
    /// The other segments. A live block holds the whole of one, so they are cut sparingly.
    Large,
}

impl Class {
    /// Returns the heap to search next, if this one has no room.
    #[inline(always)]
    fn fallback(self) -> Option<Self> {
        (self == Self::Paged).then_some(Self::Large)
    }
}

pub(super) const CLASSES: [Class; 3] = [Class::Small, Class::Paged, Class::Large];

/// Returns the largest unpaged segment that a pool with paging gives to a request of `bytes`.
#[inline]
pub(super) fn close_fit(bytes: usize) -> usize {
    bytes.saturating_add(bytes / 32)
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    id: SpanId,
    class: Class,
    pub(super) address: usize,
    pub(super) bytes: usize,
}

/// A block that has just been handed out.
pub(super) struct Taken<S: 'static> {
    pub(super) arena: &'static Arena<S>,
    pub(super) block: Block,
    /// The work that the block's new owner must wait for, unless it is known to be complete.
    pub(super) earlier: Option<Use>,
    /// A record for the new owner to reuse, if the arena has one.
    pub(super) spare: Option<S>,
}

/// Memory to return to the vendor: its address, its size, and the work that must end first.
pub(super) type Retired = (usize, usize, Uses);

/// The segments that one stream allocates from. `S` is the type of the spare allocation records
/// that the arena stores for reuse and never looks into.
///
/// Arenas are reused and never freed, so a block needs no reference count on its arena. Each is
/// aligned to have its own cache lines, since different threads use different arenas.
#[repr(align(128))]
pub(crate) struct Arena<S: 'static> {
    pub(crate) pool: &'static Pool<S>,
    /// This lock is never held across a vendor call, since drops take it and must not wait.
    state: HotLock<State<S>>,
}

struct State<S> {
    is_open: bool,
    /// The arena's stream. Without one, every free span is idle, as memory that the host writes
    /// must be.
    timeline: Option<Arc<Timeline>>,
    used_bytes: usize,
    heaps: [Heap; 3],
    /// Dropped blocks that other streams may still be using, oldest first.
    waiting: Vec<(Block, Uses)>,
    spares: Vec<S>,
    /// How many free segments have been taken from this arena since the last trim.
    losses: usize,
}

impl<S> Default for State<S> {
    fn default() -> Self {
        Self {
            is_open: false,
            timeline: None,
            used_bytes: 0,
            heaps: Default::default(),
            waiting: Vec::new(),
            spares: Vec::new(),
            losses: 0,
        }
    }
}

impl<S> State<S> {
    #[inline]
    fn heap(&mut self, class: Class) -> &mut Heap {
        &mut self.heaps[class as usize]
    }

    fn free(&mut self, block: Block, seq: u64) {
        self.heap(block.class).give_back(block.id, seq);
    }

    /// Frees a block at once if all of its pending work is on the arena's stream, and otherwise
    /// adds it to the waiting blocks.
    #[inline(never)]
    fn free_after(&mut self, block: Block, uses: Uses) {
        match self.own_seq(&uses) {
            Some(seq) => self.free(block, seq),
            None => self.waiting.push((block, uses)),
        }
    }

    /// Returns the work that a free span's next owner must wait for, unless it is known to be
    /// complete.
    #[inline]
    fn pending(&self, span: Span) -> Option<Use> {
        let timeline = self.timeline.as_ref()?;
        (span.seq > timeline.completed()).then(|| timeline.at(span.seq))
    }

    /// Returns the sequence number on this arena's timeline that covers all of `uses`, or `None` if
    /// any is still pending on another timeline.
    #[inline]
    fn own_seq(&self, uses: &Uses) -> Option<u64> {
        let mut pending = uses.iter().filter(|work| !work.is_over());
        pending.try_fold(0, |seq, work| {
            Arc::ptr_eq(self.timeline.as_ref()?, &work.timeline).then_some(work.seq.max(seq))
        })
    }

    /// Returns whether there are no segments.
    fn is_empty(&self) -> bool {
        self.heaps.iter().all(Heap::is_empty)
    }
}

impl<S: Send> Arena<S> {
    /// Creates an arena with no stream. Call [`open`](Self::open) before allocating.
    pub(super) fn new(pool: &'static Pool<S>) -> Self {
        Self {
            pool,
            state: HotLock::default(),
        }
    }

    /// Assigns the arena to a timeline, or to none. Returns false, and changes nothing, if the
    /// arena is already open.
    pub(super) fn open(&self, timeline: Option<&Arc<Timeline>>) -> bool {
        let mut state = self.state.lock();
        let was_closed = !std::mem::replace(&mut state.is_open, true);
        if was_closed {
            (state.timeline, state.losses) = (timeline.cloned(), 0);
        }
        was_closed
    }

    /// Frees the arena for another stream to open, if it has no segments. Its owner must not
    /// allocate from it again.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        if state.is_empty() {
            let _timeline_and_tables = std::mem::take(&mut *state);
            drop(state);
        }
    }

    /// Returns the heaps that serve a request of `bytes`, in the order to search them.
    fn classes(&self, bytes: usize) -> impl Iterator<Item = Class> {
        std::iter::successors(Some(self.pool.class_of(bytes)), |class| class.fallback())
    }

    /// Turns `want` into the limits that a free span must meet.
    #[inline]
    fn request(&self, state: &State<S>, class: Class, bytes: usize, want: Want) -> Request {
        let mut request = Request::any(bytes);
        // Cutting a much larger span would let a small, long-lived buffer pin an unpaged segment.
        let stats = &self.pool.growth_stats;
        request.largest_span = match want {
            Want::LastResort => usize::MAX,
            _ if class != Class::Large => usize::MAX,
            _ if self.pool.source.can_map() => close_fit(bytes),
            Want::Loose => stats.largest_cut(bytes.saturating_mul(512)),
            _ => stats.largest_cut(bytes),
        };
        if let (Want::Idle, Some(timeline)) = (want, &state.timeline) {
            request.latest_seq = timeline.completed();
        }
        request
    }

    /// Returns the index of the oldest waiting block that suits a request of `bytes`.
    fn waiting_for(&self, state: &State<S>, bytes: usize) -> Option<usize> {
        state.waiting.iter().position(|(block, _)| {
            let largest = self
                .request(state, block.class, bytes, Want::Any)
                .largest_span;
            self.classes(bytes).any(|class| class == block.class)
                && (bytes..=largest).contains(&block.bytes)
        })
    }

    #[inline]
    fn hand_out(
        &'static self,
        state: &mut State<S>,
        class: Class,
        (id, span): (SpanId, Span),
    ) -> Taken<S> {
        let Span { address, bytes, .. } = span;
        state.used_bytes += bytes;
        Taken {
            arena: self,
            block: Block {
                id,
                class,
                address,
                bytes,
            },
            earlier: state.pending(span),
            spare: state.spares.pop(),
        }
    }

    /// Takes a block from the free spans of one heap.
    pub(super) fn take_from(
        &'static self,
        class: Class,
        bytes: usize,
        want: Want,
    ) -> Option<Taken<S>> {
        let state = &mut *self.state.lock();
        let request = self.request(state, class, bytes, want);
        let found = state.heap(class).take(request)?;
        Some(self.hand_out(state, class, found))
    }

    /// Takes a block from the free spans, without calling the vendor.
    #[inline(always)]
    pub(super) fn take(&'static self, bytes: usize, want: Want) -> Option<Taken<S>> {
        let (state, mut class) = (&mut *self.state.lock(), self.pool.class_of(bytes));
        // A loop over `classes` would start with an unpredictable branch on the size.
        loop {
            let request = self.request(state, class, bytes, want);
            match state.heap(class).take(request) {
                Some(found) => return Some(self.hand_out(state, class, found)),
                None => class = class.fallback()?,
            }
        }
    }

    /// Like [`take`](Self::take), but always searches every heap.
    pub(super) fn take_anywhere(&'static self, bytes: usize, want: Want) -> Option<Taken<S>> {
        (CLASSES.into_iter()).find_map(|class| self.take_from(class, bytes, want))
    }

    /// Adds an idle segment and takes a block from its start.
    pub(super) fn take_from_new(
        &'static self,
        (class, segment): (Class, Span),
        bytes: usize,
        want: Want,
    ) -> Taken<S> {
        let (state, segment) = (&mut *self.state.lock(), Span { seq: 0, ..segment });
        let request = self.request(state, class, bytes, want);
        let added = match class == Class::Paged {
            true => state.heap(class).add_pages(segment, request),
            false => state.heap(class).add_segment(segment, bytes),
        };
        self.hand_out(state, class, added)
    }

    /// Removes idle pages, or an idle and wholly free segment, for another arena's request of
    /// `bytes`.
    pub(super) fn spare_segment(&self, bytes: usize) -> Option<(Class, Span)> {
        let mut state = self.state.lock();
        let segment = self.classes(bytes).find_map(|class| {
            let request = self.request(&state, class, bytes, Want::Idle);
            let segment = match class == Class::Paged {
                true => state.heap(class).take_pages(request, bytes),
                false => state.heap(class).take_segment(request),
            };
            Some((class, segment?))
        })?;
        state.losses += 1;
        Some(segment)
    }

    /// Returns whether the arena keeps losing segments, as it does when several streams allocate at
    /// once.
    pub(super) fn is_contended(&self) -> bool {
        self.state.lock().losses >= LOSSES_WORTH_A_SEGMENT
    }

    pub(super) fn forget_losses(&self) {
        self.state.lock().losses = 0;
    }

    /// Returns whether a busy span or a waiting block could hold `bytes`.
    pub(super) fn has_busy_block(&self, bytes: usize) -> bool {
        let mut state = self.state.lock();
        let has_span = self.classes(bytes).any(|class| {
            let request = self.request(&state, class, bytes, Want::Any);
            state.heap(class).can_serve(request)
        });
        has_span || self.waiting_for(&state, bytes).is_some()
    }

    /// Takes back a dropped block. `uses` is its pending work, or `None` if no work has touched it.
    /// `spare` is its emptied record, for reuse.
    #[inline(always)]
    pub(super) fn give_back(&self, block: Block, uses: Option<Uses>, spare: Option<S>) {
        let mut state = self.state.lock();
        state.used_bytes -= block.bytes;
        match uses {
            None => state.heap(block.class).give_back(block.id, 0),
            Some(uses) => state.free_after(block, uses),
        }
        if let Some(spare) = spare.filter(|_| state.spares.len() < MAX_SPARES) {
            state.spares.push(spare);
        }
        drop(state);
        self.pool.enforce_limit();
    }

    /// Returns, for each timeline, the last work that any waiting block waits for.
    pub(super) fn awaited(&self) -> Uses {
        let mut latest = Uses::new();
        for work in self.state.lock().waiting.iter().flat_map(|(_, uses)| uses) {
            note_latest(&mut latest, &work.timeline, work.seq);
        }
        latest
    }

    /// Asks the device what has finished, and frees the blocks that waited for it.
    pub(super) fn refresh(&self) {
        let awaited = self.awaited();
        let own = self.state.lock().timeline.clone();
        for timeline in awaited.iter().map(|work| &work.timeline).chain(&own) {
            // Blocks whose completion is unknown go on waiting.
            let _ = timeline.poll();
        }
        let mut state = self.state.lock();
        let mut waiting = std::mem::take(&mut state.waiting);
        waiting.retain(|(block, uses)| {
            let seq = state.own_seq(uses);
            seq.map(|seq| state.free(*block, seq)).is_none()
        });
        state.waiting = waiting;
    }

    /// Frees the oldest waiting block that suits `bytes`, by making the arena's stream wait on the
    /// device for the block's work.
    pub(super) fn follow_waiting_block(&self, bytes: usize) -> Result<()> {
        let mut state = self.state.lock();
        let index = self.waiting_for(&state, bytes);
        let Some((timeline, index)) = state.timeline.clone().zip(index) else {
            return Ok(());
        };
        let (block, uses) = state.waiting.remove(index);
        drop(state);
        let mut submit_lock = timeline.submit_lock();
        let followed = (uses.iter())
            .try_for_each(|work| submit_lock.follow(&work.timeline, work.seq))
            .map(|()| submit_lock.reserve());
        drop(submit_lock);
        let mut state = self.state.lock();
        match followed {
            Ok(seq) => state.free(block, seq),
            Err(_) => state.waiting.push((block, uses)),
        }
        followed.map(drop)
    }

    /// Removes one large segment that holds no live block. Otherwise, unless `bytes` is zero,
    /// removes up to that many bytes of free pages, rounded up, or else one small segment.
    /// `want` is `Idle` or `Any`.
    pub(super) fn retire(&self, bytes: usize, want: Want) -> Option<Retired> {
        let state = &mut *self.state.lock();
        let latest_seq = self.request(state, Class::Small, 0, want).latest_seq;
        let request = Request {
            latest_seq,
            ..Request::any(0)
        };
        let [small, paged, large] = &mut state.heaps;
        let free = large.take_segment(request).or_else(|| {
            let pages = || paged.take_pages(request, bytes);
            (bytes > 0)
                .then(pages)?
                .or_else(|| small.take_segment(request))
        });
        if let Some(span) = free {
            state.losses += 1;
            return Some((
                span.address,
                span.bytes,
                state.pending(span).into_iter().collect(),
            ));
        }
        if want == Want::Idle {
            return None;
        }
        let index = (0..state.waiting.len()).find(|&index| {
            let block = state.waiting[index].0;
            state.heap(block.class).remove_if_segment(block.id)
        })?;
        let (block, uses) = state.waiting.remove(index);
        Some((block.address, block.bytes, uses))
    }

    /// Returns the arena's free segments to the vendor, in the background.
    pub(crate) fn release_free_segments(&self) {
        self.refresh();
        while self.pool.release_from(self, usize::MAX, Want::Any) {}
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.state.lock().used_bytes
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.state.lock().is_empty()
    }
}
