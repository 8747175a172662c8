//! The submit lock, which one thread holds while it queues work on a timeline.
//!
//! The holder knows its work's sequence number in advance. It can therefore write the number into
//! histories before it calls the vendor, and no allocation stays locked while a full queue blocks
//! that call. The lock also keeps a stream's event waits and graph replays from being queued at
//! once: NVIDIA's driver can lose a wait that races with a graph's launch.

use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::atomic::Ordering;

use super::fences::Fence;
use super::timeline::{MAX_FOLLOWED, Timeline};
use crate::runtime::hot_lock::HotGuard;

/// Enough tries to get the lock between two launches of a thread that is not blocked.
const SUBMIT_LOCK_TRIES: usize = 2000;

/// A held submit lock. Dropping it publishes the reserved sequence number as issued.
pub(crate) struct SubmitLock<'a> {
    timeline: &'a Timeline,
    followed: HotGuard<'a, Vec<(u64, u64)>>,
    /// The sequence number of the work being queued, or zero until one is reserved.
    seq: u64,
    /// Whether a fence is recorded right after the work.
    pub(crate) is_fenced: bool,
}

impl Timeline {
    #[inline(always)]
    pub(crate) fn submit_lock(&self) -> SubmitLock<'_> {
        SubmitLock::holding(self, self.followed.lock())
    }

    /// Takes the submit lock, or returns `None` if another thread holds it for long, such as a
    /// thread that is blocked by a full queue.
    pub(crate) fn try_submit_lock(&self) -> Option<SubmitLock<'_>> {
        let followed = (0..SUBMIT_LOCK_TRIES).find_map(|_| {
            std::hint::spin_loop();
            self.followed.try_lock()
        });
        followed.map(|followed| SubmitLock::holding(self, followed))
    }

    /// Returns the sequence number of the work being queued. The caller holds the submit lock.
    #[inline(always)]
    pub(crate) fn next_seq(&self) -> u64 {
        self.counters.issued.load(Ordering::Relaxed) + 1
    }

    /// Issues a sequence number that covers everything on the stream so far, and returns it.
    pub(crate) fn advance(&self) -> u64 {
        self.submit_lock().reserve()
    }

    /// Orders later work after the work so far, for a stream that is borrowed again. Its handle may
    /// have been reused for a new stream meanwhile.
    pub(crate) fn resume(&self) -> Result<()> {
        let mut submit_lock = self.submit_lock();
        // A failed call may have noted a wait that no sequence number covers.
        submit_lock.followed.clear();
        (self.fence_for(self.issued())?).map_or(Ok(()), |fence| self.wait_on_device(fence))
    }

    /// Makes `follower` wait for everything on this stream, including work that has no sequence
    /// number. The caller holds both submit locks.
    pub(crate) fn order_before(&self, follower: &Self) -> Result<()> {
        follower.wait_on_device(self.fences.add(&self.counters)?)
    }

    /// Polls from a background thread, and makes sure that a later poll can tell when `seq` is
    /// complete.
    pub(crate) fn query(&self, seq: u64) -> Result<()> {
        self.poll_in_background()?;
        // Without a fence, work on a stream that is never idle would never be seen to end.
        if self.completed() < seq && self.fences.find(seq).is_none() {
            match self.try_submit_lock() {
                Some(_submit_lock) => drop(self.fence_for(seq)?),
                None => self.wants_fence.store(true, Ordering::Relaxed),
            }
        }
        Ok(())
    }

    /// Makes this stream wait for a fence. The caller holds this timeline's submit lock, and keeps
    /// the fence's timeline alive.
    fn wait_on_device(&self, fence: Fence) -> Result<()> {
        // SAFETY: both handles are live. The stream is live whenever work is queued on it, and the
        // event lives as long as its timeline, which the caller keeps.
        let wait = |driver: &dyn Backend| unsafe { driver.enqueue_wait(self.stream, fence.event) };
        self.context.call(wait)
    }
}

impl<'a> SubmitLock<'a> {
    #[inline(always)]
    fn holding(timeline: &'a Timeline, followed: HotGuard<'a, Vec<(u64, u64)>>) -> Self {
        Self {
            timeline,
            followed,
            seq: 0,
            is_fenced: timeline.is_borrowed,
        }
    }

    /// Reserves and returns the sequence number of the work queued under this lock. A thread that
    /// waits for that number first waits for the lock to be dropped.
    #[inline(always)]
    pub(crate) fn reserve(&mut self) -> u64 {
        self.seq = self.timeline.next_seq();
        self.seq
    }

    pub(crate) fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        timeline.id == self.timeline.id
    }

    /// Returns whether later work on this timeline is already ordered after `seq` of `other`.
    pub(crate) fn follows(&self, other: &Arc<Timeline>, seq: u64) -> bool {
        self.is_on(other)
            || other.completed() >= seq
            || (self.followed.iter()).any(|&(id, t)| id == other.id && t >= seq)
    }

    /// Makes later work on this timeline wait, on the device, for `seq` of `other`.
    pub(crate) fn follow(&mut self, other: &Arc<Timeline>, seq: u64) -> Result<()> {
        if self.follows(other, seq) {
            return Ok(());
        }
        other.context.check()?;
        let Some(fence) = other.fence_for(seq)? else {
            return Ok(());
        };
        self.timeline.wait_on_device(fence)?;
        self.followed.retain(|&(id, _)| id != other.id);
        if self.followed.len() == MAX_FOLLOWED {
            self.followed.clear();
        }
        self.followed.push((other.id, fence.seq));
        Ok(())
    }
}

/// The sequence number is issued even if the call failed or panicked, since a part of the work may
/// have been queued.
impl Drop for SubmitLock<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.seq > 0 {
            let timeline = self.timeline;
            timeline.counters.issued.store(self.seq, Ordering::Release);
            if self.is_fenced || timeline.wants_fence.load(Ordering::Relaxed) {
                timeline.record_fence();
            }
        }
    }
}
