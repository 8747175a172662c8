//! Which earlier accesses a thread is known to follow.
//!
//! A block's threads take turns, so one clock stamps all that they do. Two accesses are concurrent if no
//! barrier, warp operation or handover came between them, whichever order they happened to have here.
//!
//! In a handover one thread publishes its work with a fence, and another looks for it with an atomic or
//! a volatile read. Which flag it looks at is not followed, so whatever may be a handover counts as one.

use std::collections::BTreeMap;
use std::sync::Mutex;

use gpu_rt_hal::sync::lock;

use super::history::Stamp;
use crate::lanes::each_lane;

/// Each grid sync moves every block's clock on to the next multiple of this.
const ROUND_TICKS: u64 = 1 << 36;

/// For each block of a launch that has made a fence, the time of its last.
pub(super) type Fences = Mutex<BTreeMap<u32, u64>>;

pub(super) struct Order<'a> {
    pub(super) block: u32,
    pub(super) now: u64,
    fences: &'a Fences,
    warp_size: usize,
    /// When the block started, and last passed a barrier.
    start: u64,
    barrier: u64,
    /// For each thread, and each lane of its warp, the time up to which that lane's accesses precede it.
    lanes: Vec<u64>,
    /// For each thread, the time up to which a fence has published its accesses.
    published: Vec<u64>,
    /// When each last looked for another's work, or a lane that it follows did.
    looked: Vec<u64>,
    /// When any thread first did.
    first_look: u64,
}

impl<'a> Order<'a> {
    pub(super) fn new(threads: usize, warp_size: usize, fences: &'a Fences) -> Self {
        let threads = threads.next_multiple_of(warp_size);
        Self {
            block: 0,
            now: 0,
            fences,
            warp_size,
            start: 0,
            barrier: 0,
            lanes: vec![0; threads * warp_size],
            published: vec![0; threads],
            looked: vec![0; threads],
            first_look: u64::MAX,
        }
    }

    pub(super) fn begin_block(&mut self, block: u32) {
        (self.block, self.start, self.first_look) = (block, self.now, u64::MAX);
        self.pass_barrier();
    }

    pub(super) fn tick(&mut self) -> u64 {
        self.now += 1;
        self.now
    }

    pub(super) fn pass_barrier(&mut self) {
        self.barrier = self.now;
    }

    pub(super) fn pass_grid(&mut self) {
        self.now = (self.now / ROUND_TICKS + 1) * ROUND_TICKS;
        // What other blocks publish from now on needs a new look.
        (self.start, self.first_look) = (self.now, u64::MAX);
        self.pass_barrier();
    }

    /// The group's lanes now follow each other, and whatever any of them followed.
    pub(super) fn pass_warp(&mut self, first: usize, group: u64) {
        let size = self.warp_size;
        if self.now == self.barrier {
            return;
        }
        let row = |lane: u32| (first + lane as usize) * size..(first + lane as usize + 1) * size;
        let (mut known, mut looked) = ([0; 64], 0);
        for lane in each_lane(group) {
            let theirs = &self.lanes[row(lane)];
            known
                .iter_mut()
                .zip(theirs)
                .for_each(|(known, &time)| *known = time.max(*known));
            known[lane as usize] = self.now;
            looked = looked.max(self.looked[first + lane as usize]);
        }
        for lane in each_lane(group) {
            self.lanes[row(lane)].copy_from_slice(&known[..size]);
            self.looked[first + lane as usize] = looked;
        }
    }

    /// It also publishes what the thread follows.
    pub(super) fn note_fence(&mut self, thread: usize) {
        let (size, now) = (self.warp_size, self.tick());
        let warp = &mut self.published[thread / size * size..][..size];
        for (published, &time) in warp.iter_mut().zip(&self.lanes[thread * size..]) {
            *published = time.max(*published);
        }
        self.published[thread] = now;
        lock(self.fences).insert(self.block, now);
    }

    pub(super) fn note_look(&mut self, thread: usize) {
        self.looked[thread] = self.tick();
        self.first_look = self.first_look.min(self.now);
    }

    /// Since the last barrier.
    pub(super) fn has_fenced(&self, thread: usize) -> bool {
        self.published[thread] > self.barrier
    }

    /// Whether it may have seen another block's work.
    pub(super) fn has_looked(&self, thread: usize) -> bool {
        self.looked[thread] > self.start || self.first_look <= self.barrier
    }

    /// Whether the access is this block's, and since its last barrier.
    pub(super) fn is_recent(&self, stamp: &Stamp) -> bool {
        stamp.block == self.block && stamp.time > self.barrier
    }

    pub(super) fn are_in_one_warp(&self, one: &Stamp, other: &Stamp) -> bool {
        one.block == other.block && one.thread() / self.warp_size == other.thread() / self.warp_size
    }

    /// For an access of this block's. Unless it `needs_fence`, it counts as published.
    pub(super) fn is_concurrent_in_block(
        &self,
        earlier: &Stamp,
        thread: usize,
        needs_fence: bool,
    ) -> bool {
        let (other, size) = (earlier.thread(), self.warp_size);
        self.is_recent(earlier)
            && other != thread
            && (other / size != thread / size
                || earlier.time > self.lanes[thread * size + other % size])
            && (self.looked[thread] <= self.barrier
                || needs_fence && earlier.time > self.published[other])
    }

    /// For an access of any block's.
    pub(super) fn is_concurrent_in_grid(
        &self,
        earlier: &Stamp,
        thread: usize,
        needs_fence: bool,
    ) -> bool {
        if earlier.block == self.block {
            return self.is_concurrent_in_block(earlier, thread, needs_fence);
        }
        let is_published = || lock(self.fences).get(&earlier.block) >= Some(&earlier.time);
        earlier.time > self.now / ROUND_TICKS * ROUND_TICKS
            && (!self.has_looked(thread) || needs_fence && !is_published())
    }
}
