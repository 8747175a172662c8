//! Reading constant memory, such as a model's weights, from many streams with no lock.
//!
//! A *lock-free reader* is a timeline that is already ordered after all of the memory's writes. Its
//! reads are not written into the history. Instead it *announces* each read's sequence number on a
//! cache line of its own, and then checks that it is still a lock-free reader. A writer first
//! *revokes* all readers, and then loads their sequence numbers. All four steps are sequentially
//! consistent, so when a read and a write race, at least one sees the other.

use std::sync::{Arc, OnceLock};

use gpu_rt_hal::sync::atomic::{AtomicU64, Ordering};
use gpu_rt_hal::sync::{Mutex, lock};

use super::history::History;
use super::timeline::Timeline;

/// The lock-free readers of one allocation. They are added and revoked only under its lock.
#[derive(Default)]
pub(crate) struct LockFreeReaders {
    /// The union of the readers' `Timeline::reader_bit`s.
    bits: AtomicU64,
    /// Allocated when the first reader is added.
    table: OnceLock<Box<Table>>,
}

struct Table {
    /// The sequence number of each reader's last read, indexed by the position of its bit.
    seqs: [PaddedSeq; 64],
    /// The readers. Keeping a timeline alive stops its bit from being given to another.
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

    /// Returns whether `timeline` is a lock-free reader. The caller holds its submit lock. The
    /// answer has meaning only for a timeline of the memory's own device.
    #[inline]
    pub(crate) fn contains(&self, timeline: &Timeline) -> bool {
        self.bits.load(Ordering::SeqCst) & timeline.reader_bit.load(Ordering::Relaxed) != 0
    }

    /// Announces a read by a lock-free reader, and returns whether the timeline still is one. If
    /// not, the work must not use `seq`.
    ///
    /// The caller already holds all the locks that the work needs. Otherwise the work could come to
    /// wait for a writer that is itself waiting for `seq`.
    #[inline]
    pub(crate) fn announce(&self, timeline: &Timeline, seq: u64) -> bool {
        self.table.get().is_some_and(|table| {
            table.seq_of(timeline).store(seq, Ordering::SeqCst);
            self.contains(timeline)
        })
    }

    /// Makes `timeline` a lock-free reader, unless 64 other timelines of its device have all the
    /// bits. In that case its reads go on taking the lock.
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
        if bit != 0 && !self.contains(timeline) {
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

    /// Revokes all readers, and records their pending reads in `history`, as reads of all `bytes`.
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
