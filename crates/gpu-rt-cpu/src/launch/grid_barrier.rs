//! The barrier behind a cooperative launch's grid sync. It does not wait for blocks that have
//! ended.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use gpu_rt_hal::sync::lock;

pub(crate) struct GridBarrier {
    /// How many blocks have not ended, and how many of those are waiting.
    counts: Mutex<(u64, u64)>,
    /// How many times the barrier has opened.
    round: AtomicU64,
}

impl GridBarrier {
    pub(crate) fn new(blocks: u64) -> Self {
        Self {
            counts: Mutex::new((blocks, 0)),
            round: AtomicU64::new(0),
        }
    }

    /// Counts a block as waiting, and returns the round to poll with `has_passed`.
    pub(crate) fn arrive(&self) -> u64 {
        self.change(|(live, waiting)| (live, waiting + 1))
    }

    /// Counts a block as ended.
    pub(crate) fn leave(&self) {
        self.change(|(live, waiting)| (live - 1, waiting));
    }

    pub(crate) fn has_passed(&self, round: u64) -> bool {
        self.round.load(Ordering::Acquire) > round
    }

    /// Updates the counts, and opens the barrier if every live block is now waiting. Returns the
    /// round before any opening.
    fn change(&self, change: impl FnOnce((u64, u64)) -> (u64, u64)) -> u64 {
        let mut counts = lock(&self.counts);
        let (live, waiting) = change(*counts);
        *counts = (live, if waiting == live { 0 } else { waiting });
        (self.round).fetch_add((waiting == live).into(), Ordering::Release)
    }
}
