//! Reading constant memory, such as a model's weights, from many streams with no lock.
//!
//! A standing reader is behind all of the memory's writes. Its reads go into no history. It announces
//! each one's tick on its own timeline, and then checks that it still stands. A writer dismisses all
//! readers, and then looks at their ticks. So of a read and a write that cross, one sees the other.

use std::sync::Arc;

use super::{History, Timeline, Turn};
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::sync::{Mutex, lock};

/// Those of one allocation. They change only under its lock.
#[derive(Default)]
pub(crate) struct StandingReaders {
    bits: AtomicU64,
    /// Keeping them keeps their bits from being given to others.
    timelines: Mutex<Vec<Arc<Timeline>>>,
}

impl StandingReaders {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.bits.load(Ordering::Relaxed) == 0
    }

    /// The caller has the timeline's turn.
    #[inline]
    pub(crate) fn include(&self, timeline: &Timeline) -> bool {
        self.bits.load(Ordering::SeqCst) & timeline.reader_bit.load(Ordering::Relaxed) != 0
    }

    /// The timeline is of the memory's device, and the caller has its turn. A device has room for 64.
    pub(crate) fn add(&self, timeline: &Arc<Timeline>) {
        let mut bit = timeline.reader_bit.load(Ordering::Relaxed);
        if bit == 0 {
            let lowest_free = |taken: u64| !taken & taken.wrapping_add(1);
            let take = |taken| Some(taken | lowest_free(taken));
            let bits = &timeline.context.reader_bits;
            bit = (bits.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take))
                .map_or(0, lowest_free);
            timeline.reader_bit.store(bit, Ordering::Relaxed);
        }
        if bit != 0 && self.bits.fetch_or(bit, Ordering::SeqCst) & bit == 0 {
            lock(&self.timelines).push(Arc::clone(timeline));
        }
    }

    /// Ends their standing, and puts what they may have read of the `bytes` into the history.
    #[inline]
    pub(crate) fn dismiss(&self, history: &mut History, bytes: usize) {
        if !self.is_empty() {
            self.dismiss_all(history, bytes);
        }
    }

    #[cold]
    fn dismiss_all(&self, history: &mut History, bytes: usize) {
        self.bits.store(0, Ordering::SeqCst);
        for timeline in std::mem::take(&mut *lock(&self.timelines)) {
            let reads = timeline.at(timeline.standing_tick.load(Ordering::SeqCst));
            if !reads.is_complete() {
                history.record_past_reads(0..bytes, reads);
            }
        }
    }
}

impl Turn<'_> {
    /// Reserves the tick, for work with standing reads. The caller then checks that each still stands.
    ///
    /// It holds all the locks that the work needs, so that a writer which waits for this tick is not
    /// one that this work will wait for.
    #[inline]
    pub(crate) fn announce(&mut self) {
        let tick = self.reserve();
        (self.timeline.standing_tick).store(tick, Ordering::SeqCst);
    }
}
