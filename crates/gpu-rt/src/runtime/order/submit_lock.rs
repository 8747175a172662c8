//! One thread's turn to queue work on a timeline.
//!
//! The work's tick is known from the start, so it can be written into histories before the vendor is
//! called, and no allocation stays locked while a full queue blocks that call. Turns also keep a
//! stream's waits and replays apart: NVIDIA's driver can lose a wait that meets a graph's launch.

use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::atomic::Ordering;

use super::Timeline;
use super::fences::Fence;
use crate::runtime::hot_lock::HotGuard;

/// Past this many, the note of what has been waited for starts afresh, at the cost of a few waits.
pub(super) const MAX_FOLLOWED: usize = 32;
/// Enough to find a gap between the launches of a thread that is not blocked.
const SUBMIT_LOCK_TRIES: usize = 2000;

pub(crate) struct SubmitLock<'a> {
    timeline: &'a Timeline,
    followed: HotGuard<'a, Vec<(u64, u64)>>,
    /// Zero until it is reserved.
    seq: u64,
    /// Whether the work gets an event at once.
    pub(crate) is_fenced: bool,
}

impl Timeline {
    #[inline(always)]
    pub(crate) fn submit_lock(&self) -> SubmitLock<'_> {
        SubmitLock::holding(self, self.followed.lock())
    }

    /// None if another thread keeps it, as one does that a full queue blocks.
    pub(crate) fn try_submit_lock(&self) -> Option<SubmitLock<'_>> {
        let followed = (0..SUBMIT_LOCK_TRIES).find_map(|_| {
            std::hint::spin_loop();
            self.followed.try_lock()
        });
        followed.map(|followed| SubmitLock::holding(self, followed))
    }

    /// The tick of the work that is being queued. The caller has the turn.
    #[inline(always)]
    pub(crate) fn next_seq(&self) -> u64 {
        self.issued.load(Ordering::Relaxed) + 1
    }

    /// Gives a tick to all that has been queued so far.
    pub(crate) fn advance(&self) -> u64 {
        self.submit_lock().reserve()
    }

    /// Puts later work behind the work so far, even if the handle has come to mean a new stream.
    pub(crate) fn resume(&self) -> Result<()> {
        let mut submit_lock = self.submit_lock();
        // A call that failed may have left a wait which no tick covers.
        submit_lock.followed.clear();
        (self.fence_for(self.issued())?).map_or(Ok(()), |fence| self.wait_on_device(fence))
    }

    /// Makes `follower` wait for all that is on this stream, with a tick or not. The caller has the
    /// turns of both.
    pub(crate) fn order_before(&self, follower: &Self) -> Result<()> {
        follower.wait_on_device(self.fences.add(self)?)
    }

    /// The caller has its turn, and keeps the marker's timeline.
    fn wait_on_device(&self, fence: Fence) -> Result<()> {
        // SAFETY: each handle lives as long as its timeline.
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

    /// The tick of what is queued in this turn. Whoever waits for it first waits for the turn to end.
    #[inline(always)]
    pub(crate) fn reserve(&mut self) -> u64 {
        self.seq = self.timeline.next_seq();
        self.seq
    }

    pub(crate) fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        timeline.id == self.timeline.id
    }

    /// Whether later work is known to come after that tick.
    pub(crate) fn follows(&self, other: &Arc<Timeline>, seq: u64) -> bool {
        self.is_on(other)
            || other.completed() >= seq
            || (self.followed.iter()).any(|&(id, t)| id == other.id && t >= seq)
    }

    /// Makes later work wait, on the device, for a tick of `other`.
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

/// The tick counts as queued even after a call that failed or panicked, which may have queued a part.
impl Drop for SubmitLock<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.seq > 0 {
            let timeline = self.timeline;
            timeline.issued.store(self.seq, Ordering::Release);
            if self.is_fenced || timeline.wants_fence.load(Ordering::Relaxed) {
                timeline.record_fence();
            }
        }
    }
}
