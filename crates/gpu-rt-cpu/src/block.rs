//! Running one block's threads on one core, with barriers and warp operations.
//!
//! The threads start one after another, in a loop inside the module. When one has to wait, its frames
//! are set aside and the loop is entered again. The block is run in passes, in which each warp in turn
//! goes as far as it can. After a pass in which a thread paused, the block lets other blocks run.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::ptr::null_mut;

use gpu_rt_hal::backend::Geometry;

use super::abi::{Block, Entry, Pause, Reason, Request};
use super::check::{self, Checker};
use super::fault::Fault;
use super::grid_barrier::GridBarrier;
use super::lanes::each_lane;
use super::stack::{self, SavedFrames, Scheduler, Stack, StackPointer, Top};
use super::trace::Trace;
use super::warp::{Group, Operation, Position, Warp};

/// A warp that has done so many operations, or a block so many barriers, may be waiting for another.
const TIME_SLICE: u32 = 4096;

/// What all blocks of a launch have in common.
pub(super) struct Task<'a> {
    pub(super) entry: Entry,
    pub(super) geometry: &'a Geometry,
    pub(super) arguments: &'a [u8],
    /// Here a warp is a whole wavefront. A module with narrower warps keeps each mask to one half.
    pub(super) wavefront_size: u32,
    /// Only in a cooperative launch.
    pub(super) grid_barrier: Option<&'a GridBarrier>,
}

/// Why a block has given its core up.
pub(super) enum Stop {
    /// With the number of blocks that it ran as one.
    Ended(u32),
    /// It is idle if its threads only looked for something that has not happened.
    Paused { is_idle: bool },
}

/// What a block needs while its threads wait. It is kept from launch to launch.
pub(super) struct Workspace {
    /// The module uses these two while a thread runs, so no reference to either is kept.
    block: Box<UnsafeCell<Block>>,
    posted: Box<UnsafeCell<[u64; 64]>>,
    warps: Vec<Warp>,
    /// The rest are by rank.
    frames: SavedFrames,
    operations: Vec<Operation>,
    values: Vec<u64>,
    /// Empty unless the kernel runs in lockstep.
    positions: Vec<Position>,
    /// Empty unless it is checked.
    traces: Vec<Trace>,
}

// SAFETY: the block's pointers are set afresh by each runner, and are not used without one.
unsafe impl Send for Workspace {}

impl Workspace {
    pub(super) fn new() -> Self {
        let block = Block::new(stack::suspend::<BlockRunner<'_>>, check::observe);
        Self {
            block: Box::new(UnsafeCell::new(block)),
            posted: Box::new(UnsafeCell::new([0; 64])),
            warps: Vec::new(),
            frames: SavedFrames::default(),
            operations: Vec::new(),
            values: Vec::new(),
            positions: Vec::new(),
            traces: Vec::new(),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.frames.bytes()
    }
}

/// Runs blocks of one launch, one after another.
pub(super) struct BlockRunner<'a> {
    task: &'a Task<'a>,
    top: Top,
    threads: u32,
    /// The low bits of a thread's rank that are its lane.
    lane_bits: u32,
    lane_mask: u32,
    /// A thread that stops no lower needs only to be saved. Until the block has had one such wait, none is.
    floor: StackPointer,
    space: Workspace,
    checker: Option<Box<UnsafeCell<Checker<'a>>>>,
    progress: Progress,
    outcome: Result<Stop, Fault>,
}

#[derive(Default)]
struct Progress {
    /// The warp whose turn it is, the rank of its first lane, and those of its lanes that go on next.
    warp: usize,
    first: u32,
    ready: u64,
    /// The rank after its last lane's.
    startable: u32,
    operations_done: u32,
    barriers_passed: u32,
    /// Of the threads at the barrier, and at the last one, how many posted true.
    ayes: u64,
    last_ayes: u64,
    /// Whether the barrier is the whole grid's, and once the block has arrived there, in which round.
    is_at_grid: bool,
    grid_round: Option<u64>,
    /// Whether a thread has paused in this pass, and whether one that did had been doing work.
    has_paused: bool,
    was_busy: bool,
}

enum Next {
    Start,
    Resume,
    Stop(Stop),
}

impl<'a> BlockRunner<'a> {
    /// A checker is given only if the module was compiled for one.
    pub(super) fn new(
        task: &'a Task<'a>,
        stack: &Stack,
        mut space: Workspace,
        checker: Option<Checker<'a>>,
    ) -> Self {
        let threads: u32 = task.geometry.block.iter().product();
        let checker = checker.map(|checker| Box::new(UnsafeCell::new(checker)));
        space.frames.reset(threads as usize);
        (space.operations).resize(threads as usize, Operation::default());
        space.values.resize(threads as usize, 0);
        space.positions.clear();
        let traced = checker.as_ref().map_or(0, |_| threads as usize);
        space.traces.resize(traced, Trace::default());
        let block = space.block.get_mut();
        (block.size, block.grid) = (task.geometry.block, task.geometry.grid);
        (block.fiber, block.posted) = (stack.top().fiber(), space.posted.get().cast());
        block.checker = (checker.as_ref()).map_or(null_mut(), |checker| checker.get().cast());
        (block.is_lockstep, block.request) = (0, Request::default());
        Self {
            task,
            top: stack.top(),
            threads,
            lane_bits: task.wavefront_size.ilog2(),
            lane_mask: task.wavefront_size - 1,
            floor: StackPointer::ABOVE_ALL,
            space,
            checker,
            progress: Progress::default(),
            outcome: Ok(Stop::Ended(0)),
        }
    }

    pub(super) fn into_workspace(self) -> Workspace {
        self.space
    }

    /// Prepares to run the block, and perhaps more of the `offered` that follow along x.
    pub(super) fn begin(&mut self, index: [u32; 3], offered: u32) {
        let block = self.block();
        (block.index, block.offered) = (index, offered);
        (block.taken, block.started, block.is_checking) = (0, 0, 0);
        let warps = self.threads.div_ceil(self.task.wavefront_size);
        self.space.warps.clear();
        self.space.warps.resize(warps as usize, Warp::default());
        (self.progress, self.floor) = (Progress::default(), StackPointer::ABOVE_ALL);
        if let Some(checker) = &mut self.checker {
            checker.get_mut().begin_block(index);
        }
    }

    /// Runs the block that was begun, from where it last paused.
    ///
    /// # Safety
    ///
    /// The task's entry is loaded, and its kernel may run with that geometry and those arguments. The stack
    /// is the one that `new` was given. `storage` is the module's, and is this block's until it has ended.
    pub(super) unsafe fn run(
        &mut self,
        stack: &mut Stack,
        storage: Range<usize>,
    ) -> Result<Stop, Fault> {
        (self.block().storage_start, self.block().storage_bytes) = (storage.start, storage.len());
        // SAFETY: `switch` returns only what it has made from this stack's top, and the caller vouches for the kernel.
        unsafe { stack.run(self, storage.start) };
        let outcome = std::mem::replace(&mut self.outcome, Ok(Stop::Ended(0)));
        outcome.map_err(|fault| fault.in_block(self.block().index))
    }

    #[inline(always)]
    fn block(&mut self) -> &mut Block {
        // SAFETY: no thread of the block can run while this borrow lasts.
        unsafe { &mut *self.space.block.get() }
    }

    #[inline]
    fn check(
        &mut self,
        look: impl FnOnce(&mut Checker<'_>, &Workspace) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        // SAFETY: no thread of the block is running, so nothing else is using the checker.
        let checker = (self.checker.as_ref()).map(|checker| unsafe { &mut *checker.get() });
        checker.map_or(Ok(()), |checker| look(checker, &self.space))
    }

    /// Notes that the running thread waits at a barrier or in a warp operation.
    #[inline(always)]
    fn note_wait(&mut self, thread: u32, request: &Request) {
        let warp = &mut self.space.warps[(thread >> self.lane_bits) as usize];
        let lane = 1 << (thread & self.lane_mask);
        if matches!(request.reason, Reason::AtBarrier | Reason::AtGrid) {
            warp.at_barrier |= lane;
            self.progress.ayes += request.value;
        } else {
            warp.join(lane, request);
            self.space.values[thread as usize] = request.value;
            self.space.operations[thread as usize] = Operation::of(request);
        }
    }

    /// Notes what the running thread waits for, and sets its frames aside.
    fn park(&mut self, request: &Request, pointer: StackPointer) -> Result<(), Fault> {
        let (thread, size) = (self.block().thread, self.task.wavefront_size);
        match request.reason {
            Reason::Trapped => return self.fail(thread, request),
            Reason::Paused => {
                let pause = Pause::of(request);
                self.space.warps[(thread / size) as usize].pause(thread % size, pause);
                self.progress.has_paused = true;
                self.progress.was_busy |= pause == Pause::Busy;
            }
            _ => self.note_wait(thread, request),
        }
        self.progress.is_at_grid |= request.reason == Reason::AtGrid;
        let floor = (self.space.frames.make_room(self.top, pointer))
            .map_err(|_| Fault::new(thread, "found no memory for a thread's local variables"))?;
        // SAFETY: the thread has just stopped there.
        unsafe { self.space.frames.save(thread as usize, self.top, pointer) };
        match request.frames.innermost {
            0 => self.floor = floor,
            _ => self.note_place(thread as usize, request)?,
        }
        Ok(())
    }

    /// Only instrumented code says where it is.
    fn note_place(&mut self, thread: usize, request: &Request) -> Result<(), Fault> {
        if self.block().is_lockstep != 0 {
            let positions = &mut self.space.positions;
            positions.resize_with(self.threads as usize, Position::default);
            // SAFETY: the thread's frames are still on the stack.
            unsafe { positions[thread].set(request) };
        }
        if let Some(trace) = self.space.traces.get_mut(thread) {
            // SAFETY: the thread's frames are still on the stack.
            *trace = unsafe { Trace::of(request.frames) };
        }
        self.check(|checker, _| checker.judge_last_write())
    }

    #[cold]
    fn fail(&mut self, thread: u32, request: &Request) -> Result<(), Fault> {
        // SAFETY: the request is a trap's, and the thread's frames are still on the stack.
        let fault = unsafe { Fault::of_trap(thread, request) };
        // The checker stops a thread by making it trap.
        self.check(|checker, _| checker.take_verdict())?;
        Err(fault)
    }

    #[inline(always)]
    fn resume_next(&mut self) -> StackPointer {
        let Progress { first, ready, .. } = self.progress;
        self.progress.ready = ready & (ready - 1);
        let thread = first + ready.trailing_zeros();
        self.block().thread = thread;
        // SAFETY: a lane is ready only after `park` has saved it, and the last thread has left the stack.
        unsafe { self.space.frames.restore(thread as usize, self.top) }
    }

    /// Finds what to do when no lane is ready.
    fn advance(&mut self) -> Result<Next, Fault> {
        let size = self.task.wavefront_size;
        loop {
            while self.progress.warp < self.space.warps.len() {
                self.progress.startable = self.threads.min(self.progress.first + size);
                if self.block().started < self.progress.startable {
                    return Ok(Next::Start);
                }
                self.progress.ready = self.release_lanes()?;
                if self.progress.ready != 0 {
                    return Ok(Next::Resume);
                }
                let progress = &mut self.progress;
                (progress.warp, progress.first) = (progress.warp + 1, progress.first + size);
                progress.operations_done = 0;
            }
            (self.progress.warp, self.progress.first) = (0, 0);
            if let Some(stop) = self.end_pass()? {
                return Ok(Next::Stop(stop));
            }
        }
    }

    /// Gives the lanes of the present warp that can go on, with the reply to what they waited for.
    #[inline]
    fn release_lanes(&mut self) -> Result<u64, Fault> {
        let (progress, space) = (&mut self.progress, &mut self.space);
        let (warp, first) = (&mut space.warps[progress.warp], progress.first as usize);
        if warp.due != 0 {
            let due = std::mem::take(&mut warp.due);
            self.block().ayes = self.progress.last_ayes;
            return Ok(due);
        }
        if warp.at_warp == 0 {
            return Ok(0);
        }
        if progress.operations_done == TIME_SLICE {
            (progress.has_paused, progress.was_busy) = (true, true);
            return Ok(0);
        }
        progress.operations_done += 1;
        let operations = &space.operations[first..];
        let positions = space.positions.get(first..).unwrap_or_default();
        let Some((Group { lanes, absent }, ayes)) = warp.take_group(operations, positions) else {
            return Ok(0);
        };
        let Operation { mask, is_turn, .. } = operations[lanes.trailing_zeros() as usize];
        if is_turn {
            return Ok(lanes);
        }
        let values = &space.values[first..progress.startable as usize];
        // SAFETY: no thread of the block is running.
        let posted = unsafe { &mut *space.posted.get() };
        posted[..values.len()].copy_from_slice(values);
        (self.block().present, self.block().ayes) = (lanes, ayes);
        self.check(|checker, space| {
            checker.pass_warp(first as u32, mask, lanes, absent, &space.traces)
        })?;
        Ok(lanes)
    }

    /// Every thread has now paused, is at a barrier or has returned. One that has returned is not waited for.
    fn end_pass(&mut self) -> Result<Option<Stop>, Fault> {
        let progress = &mut self.progress;
        if std::mem::take(&mut progress.has_paused) {
            self.space.warps.iter_mut().for_each(Warp::wake);
            let is_idle = !std::mem::take(&mut progress.was_busy);
            return Ok(Some(Stop::Paused { is_idle }));
        }
        if self.space.warps.iter().all(|warp| warp.at_barrier == 0) {
            return Ok(Some(Stop::Ended(1)));
        }
        if progress.grid_round.is_none() {
            let size = self.task.wavefront_size as usize;
            self.check(|checker, space| {
                let warps = space.warps.iter().zip((0..).step_by(size));
                let threads = warps.flat_map(|(warp, first)| {
                    each_lane(warp.at_barrier).map(move |lane| first + lane)
                });
                checker.pass_barrier(threads, &space.traces)
            })?;
        }
        let progress = &mut self.progress;
        if progress.is_at_grid {
            let barrier = self.task.grid_barrier.ok_or_else(|| {
                Fault::new(0, "synchronised its grid, which needs Launch::cooperative")
            })?;
            let round = *progress.grid_round.get_or_insert_with(|| barrier.arrive());
            if !barrier.has_passed(round) {
                return Ok(Some(Stop::Paused { is_idle: true }));
            }
            (progress.is_at_grid, progress.grid_round) = (false, None);
            self.checker
                .iter_mut()
                .for_each(|checker| checker.get_mut().pass_grid());
        }
        progress.last_ayes = std::mem::take(&mut progress.ayes);
        for warp in &mut self.space.warps {
            warp.due = std::mem::take(&mut warp.at_barrier);
        }
        progress.barriers_passed = (progress.barriers_passed + 1) % TIME_SLICE;
        Ok((progress.barriers_passed == 0).then_some(Stop::Paused { is_idle: false }))
    }

    #[inline(always)]
    fn next_thread(&mut self) -> StackPointer {
        if self.progress.ready != 0 {
            self.resume_next()
        } else if self.block().started < self.progress.startable {
            self.start_threads()
        } else {
            self.switch_warps()
        }
    }

    #[inline(never)]
    extern "C" fn switch_warps(&mut self) -> StackPointer {
        match self.advance() {
            Ok(Next::Resume) => self.resume_next(),
            Ok(Next::Start) => self.start_threads(),
            Ok(Next::Stop(stop)) => self.leave(Ok(stop)),
            Err(fault) => self.leave(Err(fault)),
        }
    }

    #[inline(always)]
    fn start_threads(&mut self) -> StackPointer {
        let (block, packed) = (self.space.block.get(), self.task.arguments.as_ptr());
        // SAFETY: this is the stack's scheduler.
        unsafe { (self.top).start::<Self>(self.task.entry as usize, [block as _, packed as _]) }
    }

    /// The module is running rows of blocks as one loop, in which no thread can be set aside.
    #[cold]
    fn switch_in_rows(&mut self, waiting: Option<(&Request, StackPointer)>) -> StackPointer {
        const WHAT: &str = "reached a barrier or a warp operation through a function pointer from another \
                            kernel, which the cpu backend cannot follow";
        let Block { thread, taken, .. } = *self.block();
        let outcome = match waiting {
            None => Ok(Stop::Ended(taken)),
            Some((request, pointer)) => match request.reason {
                Reason::Paused => return pointer,
                Reason::Trapped => self.fail(thread, request).map(|()| Stop::Ended(taken)),
                _ => Err(Fault::new(thread, WHAT)),
            },
        };
        self.leave(outcome)
    }

    /// # Safety
    ///
    /// As for [`Scheduler::switch`].
    #[inline(never)]
    unsafe extern "C" fn switch_slowly(
        &mut self,
        request: *const Request,
        pointer: StackPointer,
    ) -> StackPointer {
        // SAFETY: the caller vouches for it.
        let request = unsafe { request.as_ref() }.copied();
        if self.block().taken > 0 {
            return self.switch_in_rows(request.as_ref().map(|request| (request, pointer)));
        }
        match request.map_or(Ok(()), |request| self.park(&request, pointer)) {
            Ok(()) => self.next_thread(),
            Err(fault) => self.leave(Err(fault)),
        }
    }

    #[cold]
    fn leave(&mut self, outcome: Result<Stop, Fault>) -> StackPointer {
        self.outcome = outcome;
        // SAFETY: this is the stack's scheduler.
        unsafe { self.top.leave() }
    }
}

impl Scheduler for BlockRunner<'_> {
    /// The usual waits take no call, so that they save no registers.
    unsafe extern "C" fn switch(
        &mut self,
        request: *const Request,
        pointer: StackPointer,
    ) -> StackPointer {
        let thread = self.block().thread;
        // SAFETY: the caller vouches for it. It may lie in the block, which is not borrowed again while it is used.
        match unsafe { request.as_ref() } {
            Some(
                request @ Request {
                    reason: Reason::AtBarrier | Reason::AtWarp,
                    ..
                },
            ) if pointer >= self.floor => {
                self.note_wait(thread, request);
                // SAFETY: the thread has just stopped there, and there is room.
                unsafe { self.space.frames.save(thread as usize, self.top, pointer) };
            }
            None if self.block().taken == 0 => {}
            // SAFETY: the caller vouches for both.
            _ => return unsafe { self.switch_slowly(request, pointer) },
        }
        self.next_thread()
    }
}
