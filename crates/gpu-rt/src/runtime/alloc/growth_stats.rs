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
    /// The recent sizes that no cached span suited.
    missed_sizes: Mutex<VecDeque<usize>>,
    /// How many small requests have found no room in the small segments.
    small_misses: AtomicUsize,
    floor: AtomicUsize,
}

impl GrowthStats {
    /// Returns the size of the largest free span that may be cut for a request of `bytes`.
    #[inline]
    pub(super) fn largest_cut(&self, bytes: usize) -> usize {
        let freely_cut = self.freely_cut.load(Relaxed).max(ALWAYS_CUT);
        bytes.saturating_mul(2).max(freely_cut)
    }

    /// Lets any request, however small, cut a free span of up to `bytes`.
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

    /// Returns the most that live blocks have kept reserved, where that was beyond the allowance.
    /// Aiming lower would release every free page at each miss, and so cause the next one.
    pub(super) fn floor(&self) -> usize {
        self.floor.load(Relaxed)
    }

    pub(super) fn raise_floor(&self, bytes: usize) {
        self.floor.fetch_max(bytes, Relaxed);
    }

    pub(super) fn forget(&self) {
        self.floor.store(0, Relaxed);
        self.freely_cut.store(0, Relaxed);
        lock(&self.missed_sizes).clear();
        self.small_misses.store(0, Relaxed);
    }
}
