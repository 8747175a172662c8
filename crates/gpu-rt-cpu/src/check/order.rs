//! Tracks which earlier accesses are known to happen before a thread's next one.
//!
//! A block's threads run one at a time, so one logical clock times all their accesses. Two accesses
//! are concurrent if no barrier, warp operation or handover came between them, whichever order they
//! happened to run in.
//!
//! In a *handover*, one thread *publishes* its work with a fence, and another *polls* for it with
//! an atomic or volatile read. The polled address is not tracked, so anything that may be a
//! handover counts as one.

use std::collections::BTreeMap;
use std::sync::Mutex;

use gpu_rt_hal::sync::lock;

use super::history::Record;
use crate::lanes::each_lane;

/// Each grid sync moves every block's clock on to the next multiple of this.
const GRID_SYNC_PERIOD: u64 = 1 << 36;

/// The time of the latest fence of each block that has made one.
pub(super) type Fences = Mutex<BTreeMap<u32, u64>>;

/// The clock of one block, and what each of its threads has synchronised with.
pub(super) struct Order<'a> {
    pub(super) block: u32,
    pub(super) now: u64,
    fences: &'a Fences,
    warp_size: usize,
    /// When the block started, and last passed a barrier.
    start: u64,
    barrier: u64,
    /// For each thread and each lane of its warp, the time up to which that lane's accesses happen
    /// before the thread's.
    lanes: Vec<u64>,
    /// For each thread, the time up to which a fence has published its accesses.
    published: Vec<u64>,
    /// For each thread, the time of the latest poll by that thread, or by a lane that it has
    /// synchronised with.
    polled: Vec<u64>,
    /// The time of the first poll by any thread of the block.
    first_poll: u64,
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
            polled: vec![0; threads],
            first_poll: u64::MAX,
        }
    }

    pub(super) fn begin_block(&mut self, block: u32) {
        (self.block, self.start, self.first_poll) = (block, self.now, u64::MAX);
        self.pass_barrier();
    }

    /// Ticks the clock, and returns the new time.
    pub(super) fn advance(&mut self) -> u64 {
        self.now += 1;
        self.now
    }

    pub(super) fn pass_barrier(&mut self) {
        self.barrier = self.now;
    }

    /// Records a grid sync, which orders all earlier accesses of every block before all later ones.
    pub(super) fn pass_grid(&mut self) {
        self.now = (self.now / GRID_SYNC_PERIOD + 1) * GRID_SYNC_PERIOD;
        // What other blocks publish after the grid sync needs a new poll.
        (self.start, self.first_poll) = (self.now, u64::MAX);
        self.pass_barrier();
    }

    /// Records a warp operation. Each lane of the group is then ordered after the others, and after
    /// whatever they were ordered after.
    pub(super) fn pass_warp(&mut self, first: usize, group: u64) {
        let size = self.warp_size;
        if self.now == self.barrier {
            return;
        }
        let row = |lane: u32| (first + lane as usize) * size..(first + lane as usize + 1) * size;
        let (mut known, mut polled) = ([0; 64], 0);
        for lane in each_lane(group) {
            let theirs = &self.lanes[row(lane)];
            known
                .iter_mut()
                .zip(theirs)
                .for_each(|(known, &time)| *known = time.max(*known));
            known[lane as usize] = self.now;
            polled = polled.max(self.polled[first + lane as usize]);
        }
        for lane in each_lane(group) {
            self.lanes[row(lane)].copy_from_slice(&known[..size]);
            self.polled[first + lane as usize] = polled;
        }
    }

    /// Records a fence. It publishes the thread's accesses, and those of other lanes that happen
    /// before them.
    pub(super) fn note_fence(&mut self, thread: usize) {
        let (size, now) = (self.warp_size, self.advance());
        let warp = &mut self.published[thread / size * size..][..size];
        for (published, &time) in warp.iter_mut().zip(&self.lanes[thread * size..]) {
            *published = time.max(*published);
        }
        self.published[thread] = now;
        lock(self.fences).insert(self.block, now);
    }

    pub(super) fn note_poll(&mut self, thread: usize) {
        self.polled[thread] = self.advance();
        self.first_poll = self.first_poll.min(self.now);
    }

    /// Returns whether a fence has published any of the thread's accesses since the last barrier.
    pub(super) fn has_fenced(&self, thread: usize) -> bool {
        self.published[thread] > self.barrier
    }

    /// Returns whether the thread may have seen another block's work through a poll.
    pub(super) fn has_polled(&self, thread: usize) -> bool {
        self.polled[thread] > self.start || self.first_poll <= self.barrier
    }

    /// Returns whether this block made the access since its last barrier.
    pub(super) fn is_recent(&self, record: &Record) -> bool {
        record.block == self.block && record.time > self.barrier
    }

    pub(super) fn are_in_one_warp(&self, one: &Record, other: &Record) -> bool {
        one.block == other.block && one.thread() / self.warp_size == other.thread() / self.warp_size
    }

    /// Returns whether an earlier access by this block is concurrent with the thread's next one.
    /// Unless `needs_fence` is set, the earlier access counts as published.
    pub(super) fn is_concurrent_in_block(
        &self,
        earlier: &Record,
        thread: usize,
        needs_fence: bool,
    ) -> bool {
        let (other, size) = (earlier.thread(), self.warp_size);
        self.is_recent(earlier)
            && other != thread
            && (other / size != thread / size
                || earlier.time > self.lanes[thread * size + other % size])
            && (self.polled[thread] <= self.barrier
                || needs_fence && earlier.time > self.published[other])
    }

    /// Returns whether an earlier access by any block is concurrent with the thread's next one.
    pub(super) fn is_concurrent_in_grid(
        &self,
        earlier: &Record,
        thread: usize,
        needs_fence: bool,
    ) -> bool {
        if earlier.block == self.block {
            return self.is_concurrent_in_block(earlier, thread, needs_fence);
        }
        let is_published = || lock(self.fences).get(&earlier.block) >= Some(&earlier.time);
        earlier.time > self.now / GRID_SYNC_PERIOD * GRID_SYNC_PERIOD
            && (!self.has_polled(thread) || needs_fence && !is_published())
    }
}
