//! A barrier for the blocks of a cooperative launch. One that has ended is not waited for.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use gpu_rt_hal::sync::lock;

pub(super) struct GridBarrier {
    /// How many blocks have not ended, and how many of those are waiting.
    counts: Mutex<(u64, u64)>,
    round: AtomicU64,
}

impl GridBarrier {
    pub(super) fn new(blocks: u64) -> Self {
        Self {
            counts: Mutex::new((blocks, 0)),
            round: AtomicU64::new(0),
        }
    }

    /// Returns the round that the block must wait out.
    pub(super) fn arrive(&self) -> u64 {
        self.change(|(live, waiting)| (live, waiting + 1))
    }

    pub(super) fn leave(&self) {
        self.change(|(live, waiting)| (live - 1, waiting));
    }

    pub(super) fn has_passed(&self, round: u64) -> bool {
        self.round.load(Ordering::Acquire) > round
    }

    fn change(&self, change: impl FnOnce((u64, u64)) -> (u64, u64)) -> u64 {
        let mut counts = lock(&self.counts);
        let (live, waiting) = change(*counts);
        *counts = (live, if waiting == live { 0 } else { waiting });
        (self.round).fetch_add((waiting == live).into(), Ordering::Release)
    }
}
