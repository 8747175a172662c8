//! The events by which a timeline's ticks are waited for.

use std::collections::VecDeque;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, EventFlags, EventHandle};
use gpu_rt_hal::sync::{Mutex, MutexGuard, lock, try_lock};

use super::Timeline;

/// Past this many, an old marker is recorded anew. A later marker covers what it covered.
const MAX_FENCES: usize = 128;

/// An event that completes no earlier than all work up to `seq`.
///
/// Events live as long as their timeline, and are only ever recorded again further along it. So a
/// copy of a marker stays true without the lock.
#[derive(Clone, Copy)]
pub(super) struct Fence {
    pub(super) seq: u64,
    pub(super) event: EventHandle,
}

pub(super) struct Fences {
    /// In order of tick.
    list: Mutex<VecDeque<Fence>>,
    /// The tick of the last. It is locked while one is recorded, which blocks on a full queue, and the
    /// list can be read meanwhile.
    recording: Mutex<Option<u64>>,
}

impl Fences {
    pub(super) fn new() -> Self {
        Self {
            list: Mutex::new(VecDeque::with_capacity(MAX_FENCES)),
            recording: Mutex::default(),
        }
    }

    /// The first that covers the tick.
    pub(super) fn find(&self, seq: u64) -> Option<Fence> {
        let list = lock(&self.list);
        list.get(list.partition_point(|m| m.seq < seq)).copied()
    }

    /// That of the last, once any that is being recorded is there.
    pub(super) fn last_seq(&self) -> Option<u64> {
        *lock(&self.recording)
    }

    /// None while another thread looks through them.
    pub(super) fn try_list(&self) -> Option<MutexGuard<'_, VecDeque<Fence>>> {
        try_lock(&self.list)
    }

    pub(super) fn take_all(&self) -> VecDeque<Fence> {
        std::mem::take(&mut *lock(&self.list))
    }

    /// Records one if there is none for the tick, which is queued. None if it is known to be complete.
    pub(super) fn cover(&self, timeline: &Timeline, seq: u64) -> Result<Option<Fence>> {
        if let Some(fence) = self.find(seq) {
            return Ok(Some(fence));
        }
        let last = &mut lock(&self.recording);
        match self.find(seq) {
            _ if timeline.completed() >= seq => Ok(None),
            Some(fence) => Ok(Some(fence)),
            None => (timeline.context).call(|driver| self.record(timeline, driver, last).map(Some)),
        }
    }

    /// Records one behind all that is on the stream now, with a tick or not.
    pub(super) fn add(&self, timeline: &Timeline) -> Result<Fence> {
        let last = &mut lock(&self.recording);
        (timeline.context).call(|driver| self.record(timeline, driver, last))
    }

    /// `last` is what `recording` guards, so nobody else changes the list.
    fn record(
        &self,
        timeline: &Timeline,
        driver: &dyn Backend,
        last: &mut Option<u64>,
    ) -> Result<Fence> {
        let mut list = lock(&self.list);
        let is_full = list.len() == MAX_FENCES;
        let is_front_pending = list.front().is_none_or(|m| m.seq > timeline.completed());
        if is_front_pending && !is_full {
            let event = driver.create_event(EventFlags::default())?;
            list.push_front(Fence { seq: 0, event });
        }
        // The oldest is left to complete, or a stream that is always far behind would seem stuck.
        let reused = usize::from(is_front_pending && is_full);
        let event = list[reused].event;
        drop(list);
        let seq = timeline.issued();
        // SAFETY: both handles live as long as the timeline.
        unsafe { driver.record_event(timeline.stream, event)? };
        let (fence, mut list) = (Fence { seq, event }, lock(&self.list));
        list.remove(reused);
        list.push_back(fence);
        *last = Some(seq);
        Ok(fence)
    }
}
