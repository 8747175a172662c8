//! What a pool remembers of the program's recent requests, to decide when to grow.
//!
//! To *cut* a free span is to split it and hand out its first bytes. [`alloc`](super) defines the
//! other terms.

use std::collections::VecDeque;

use gpu_rt_hal::sync::atomic::AtomicUsize;
use gpu_rt_hal::sync::atomic::Ordering::Relaxed;
use gpu_rt_hal::sync::{Mutex, lock};

/// A free span of up to this size may always be cut for any request.
const ALWAYS_CUT: usize = 64 << 20;
const MAX_MISSED_SIZES: usize = 128;
const SMALL_MISSES_PER_SEGMENT: usize = 2048;

/// What a pool has learnt about the program since the last trim.
#[derive(Default)]
pub(super) struct GrowthStats {
    freely_cut: AtomicUsize,
    /// The recent sizes that no cached span suited when there was no room to grow.
    missed_sizes: Mutex<VecDeque<usize>>,
    /// How many small requests have found no room in the small segments.
    small_misses: AtomicUsize,
}

impl GrowthStats {
    /// Returns the size up to which a free span may be cut for any request, however small.
    #[inline]
    pub(super) fn freely_cut(&self) -> usize {
        self.freely_cut.load(Relaxed).max(ALWAYS_CUT)
    }

    /// Raises [`freely_cut`](Self::freely_cut) to at least `bytes`.
    pub(super) fn allow_cutting(&self, bytes: usize) {
        self.freely_cut.fetch_max(bytes, Relaxed);
    }

    /// Counts a small request that found no room, and returns whether it should get a new segment.
    pub(super) fn note_small_miss(&self) -> bool {
        (self.small_misses.fetch_add(1, Relaxed) + 1).is_multiple_of(SMALL_MISSES_PER_SEGMENT)
    }

    /// Remembers a size that no cached block suited, and returns whether that happened before.
    pub(super) fn note_miss(&self, bytes: usize) -> bool {
        let mut missed_sizes = lock(&self.missed_sizes);
        let is_repeated = missed_sizes.contains(&bytes);
        if !is_repeated {
            missed_sizes.truncate(MAX_MISSED_SIZES - 1);
            missed_sizes.push_front(bytes);
        }
        is_repeated
    }

    pub(super) fn forget(&self) {
        self.freely_cut.store(0, Relaxed);
        lock(&self.missed_sizes).clear();
        self.small_misses.store(0, Relaxed);
    }
}
