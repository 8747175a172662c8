//! Fences: the recorded events through which a timeline's sequence numbers are waited for.
//!
//! [`order`](crate::runtime::order) defines timelines and sequence numbers.

use std::collections::VecDeque;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, EventFlags, EventHandle, StreamHandle};
use gpu_rt_hal::sync::atomic::{AtomicU64, Ordering};
use gpu_rt_hal::sync::{Mutex, MutexGuard, lock, try_lock};

use crate::runtime::context::Context;

/// The most fences that one timeline has. Beyond this number, an old fence's event is recorded
/// again. That loses nothing, since a later fence covers all that an earlier one did.
const MAX_FENCES: usize = 128;

/// How far a timeline has come, in sequence numbers.
#[derive(Default)]
pub(super) struct Counters {
    /// The latest work that was queued. Raised after the work is in the vendor's queue. An event
    /// that is recorded after reading this therefore covers every sequence number up to it, with no
    /// need for the submit lock.
    pub(super) issued: AtomicU64,
    /// The latest work that the host has seen to be complete.
    pub(super) completed: AtomicU64,
}

impl Counters {
    #[inline]
    pub(super) fn issued(&self) -> u64 {
        self.issued.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }
}

/// An event that completes no earlier than all work up to `seq`.
///
/// Events live as long as their timeline, and are only ever recorded again further along it. So a
/// copy of a fence stays valid without a lock.
#[derive(Clone, Copy)]
pub(super) struct Fence {
    pub(super) seq: u64,
    pub(super) event: EventHandle,
}

/// The fences of one timeline.
pub(super) struct Fences {
    context: &'static Context,
    stream: StreamHandle,
    /// Sorted by sequence number.
    list: Mutex<VecDeque<Fence>>,
    /// The sequence number of the last fence. Its lock is held while a fence is recorded. That can
    /// block on a full queue, and `list` stays readable meanwhile.
    recording: Mutex<Option<u64>>,
}

impl Fences {
    pub(super) fn new(context: &'static Context, stream: StreamHandle) -> Self {
        Self {
            context,
            stream,
            list: Mutex::new(VecDeque::with_capacity(MAX_FENCES)),
            recording: Mutex::default(),
        }
    }

    /// Returns the first fence that covers `seq`.
    pub(super) fn find(&self, seq: u64) -> Option<Fence> {
        let list = lock(&self.list);
        list.get(list.partition_point(|fence| fence.seq < seq))
            .copied()
    }

    /// Returns the last fence's sequence number, after waiting for any fence that is being
    /// recorded.
    pub(super) fn last_seq(&self) -> Option<u64> {
        *lock(&self.recording)
    }

    /// Locks the list, or returns `None` if another thread holds it.
    pub(super) fn try_list(&self) -> Option<MutexGuard<'_, VecDeque<Fence>>> {
        try_lock(&self.list)
    }

    pub(super) fn take_all(&self) -> VecDeque<Fence> {
        std::mem::take(&mut *lock(&self.list))
    }

    /// Returns a fence that covers `seq`, which has been issued, and records one if there is none.
    /// Returns `None` instead of recording if `seq` is known to be complete.
    pub(super) fn cover(&self, counters: &Counters, seq: u64) -> Result<Option<Fence>> {
        if let Some(fence) = self.find(seq) {
            return Ok(Some(fence));
        }
        let last = &mut lock(&self.recording);
        match self.find(seq) {
            _ if counters.completed() >= seq => Ok(None),
            Some(fence) => Ok(Some(fence)),
            None => self
                .context
                .call(|driver| self.record(counters, driver, last).map(Some)),
        }
    }

    /// Records a fence after everything on the stream, including work that has no sequence number.
    pub(super) fn add(&self, counters: &Counters) -> Result<Fence> {
        let last = &mut lock(&self.recording);
        self.context
            .call(|driver| self.record(counters, driver, last))
    }

    /// Records a fence, reusing an event where it can. `last` is borrowed from `recording`'s lock,
    /// so no other thread changes the list.
    fn record(
        &self,
        counters: &Counters,
        driver: &dyn Backend,
        last: &mut Option<u64>,
    ) -> Result<Fence> {
        let mut list = lock(&self.list);
        let is_full = list.len() == MAX_FENCES;
        let is_front_pending = list
            .front()
            .is_none_or(|fence| fence.seq > counters.completed());
        if is_front_pending && !is_full {
            let event = driver.create_event(EventFlags::default())?;
            list.push_front(Fence { seq: 0, event });
        }
        // A pending oldest fence is left to complete. Otherwise a stream that is always far behind
        // would never be seen to make progress.
        let reused = usize::from(is_front_pending && is_full);
        let event = list[reused].event;
        drop(list);
        let seq = counters.issued();
        // SAFETY: the event is this device's, and lives as long as the timeline. So does our own
        // stream, and a borrowed one is fenced only during a call that queues work on it.
        unsafe { driver.record_event(self.stream, event)? };
        let (fence, mut list) = (Fence { seq, event }, lock(&self.list));
        list.remove(reused);
        list.push_back(fence);
        *last = Some(seq);
        Ok(fence)
    }
}
