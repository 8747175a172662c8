//! Reading constant memory, such as a model's weights, from many streams with no lock.
//!
//! A standing reader is behind all of the memory's writes. Its reads go into no history. It announces
//! each one's tick on a cache line of its own, and then checks that it still stands. A writer dismisses all
//! readers, and then looks at their ticks. So of a read and a write that cross, one sees the other.

use std::sync::{Arc, OnceLock};

use gpu_rt_hal::sync::atomic::{AtomicU64, Ordering};
use gpu_rt_hal::sync::{Mutex, lock};

use super::{History, Timeline};

/// Those of one allocation. They change only under its lock.
#[derive(Default)]
pub(crate) struct LockFreeReaders {
    bits: AtomicU64,
    /// Made for the first.
    table: OnceLock<Box<Table>>,
}

struct Table {
    /// By bit, each reader's last read.
    seqs: [PaddedSeq; 64],
    /// Keeping them keeps their bits from being given to others.
    timelines: Mutex<Vec<Arc<Timeline>>>,
}

#[derive(Default)]
#[repr(align(64))]
struct PaddedSeq(AtomicU64);

impl Table {
    fn seq_of(&self, timeline: &Timeline) -> &AtomicU64 {
        let bit = timeline.reader_bit.load(Ordering::Relaxed);
        &self.seqs[bit.trailing_zeros() as usize % 64].0
    }
}

impl LockFreeReaders {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.bits.load(Ordering::Relaxed) == 0
    }

    /// The caller has the timeline's turn. Bits mean something only for the memory's own device.
    #[inline]
    pub(crate) fn include(&self, timeline: &Timeline) -> bool {
        self.bits.load(Ordering::SeqCst) & timeline.reader_bit.load(Ordering::Relaxed) != 0
    }

    /// Notes a read by one that was included, and returns whether it still is. If not, the work may not use this tick.
    ///
    /// The caller holds all the locks that the work needs, so that a writer which waits for this tick is
    /// not one that the work will wait for.
    #[inline]
    pub(crate) fn announce(&self, timeline: &Timeline, seq: u64) -> bool {
        self.table.get().is_some_and(|table| {
            table.seq_of(timeline).store(seq, Ordering::SeqCst);
            self.include(timeline)
        })
    }

    /// A device has room for 64.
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
        if bit != 0 && !self.include(timeline) {
            let table = self.table.get_or_init(|| {
                Box::new(Table {
                    seqs: std::array::from_fn(|_| PaddedSeq::default()),
                    timelines: Mutex::default(),
                })
            });
            table.seq_of(timeline).store(0, Ordering::Relaxed);
            lock(&table.timelines).push(Arc::clone(timeline));
            self.bits.fetch_or(bit, Ordering::SeqCst);
        }
    }

    /// Ends their standing, and puts what they may have read of the `bytes` into the history.
    #[inline]
    pub(crate) fn revoke(&self, history: &mut History, bytes: usize) {
        if !self.is_empty() {
            self.revoke_all(history, bytes);
        }
    }

    #[cold]
    fn revoke_all(&self, history: &mut History, bytes: usize) {
        self.bits.store(0, Ordering::SeqCst);
        let Some(table) = self.table.get() else {
            return;
        };
        for timeline in std::mem::take(&mut *lock(&table.timelines)) {
            let reads = timeline.at(table.seq_of(&timeline).load(Ordering::SeqCst));
            if !reads.is_complete() {
                history.record_past_reads(0..bytes, reads);
            }
        }
    }
}
