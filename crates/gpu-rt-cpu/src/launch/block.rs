//! Runs one block's threads on one core, with barriers and warp operations.
//!
//! The threads start one after another, in a loop inside the module. When a thread has to wait, its
//! stack frames are saved and the loop is entered again for the next thread.
//!
//! The block runs in *passes*. In a pass, each warp in turn runs until all its lanes are at a
//! barrier, have paused or have returned. After a pass in which a thread paused, the block yields
//! its core to other blocks.
//!
//! The [crate's documentation](crate#terms) defines *rank*, *storage*, *pause* and *lockstep*.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::ptr::null_mut;

use gpu_rt_hal::backend::Geometry;

use super::grid_barrier::GridBarrier;
use super::warp::{Group, Operation, Position, Warp};
use crate::abi::{Block, Entry, Pause, Reason, Request};
use crate::check::{self, Checker};
use crate::fault::Fault;
use crate::lanes::each_lane;
use crate::stack::frames::SavedFrames;
use crate::stack::{self, Scheduler, Stack, StackPointer, StackTop};
use crate::trace::Trace;

/// A block yields after this many operations of one warp, or this many barriers, since it may be
/// spinning on another warp or block.
const TIME_SLICE: u32 = 4096;

/// What all blocks of a launch have in common.
pub(crate) struct LaunchInfo<'a> {
    pub(crate) entry: Entry,
    pub(crate) geometry: &'a Geometry,
    pub(crate) arguments: &'a [u8],
    /// The size of the warps that are scheduled. A module with warps of 32 on a wavefront of 64
    /// keeps each mask within one half.
    pub(crate) wavefront_size: u32,
    /// Present only in a cooperative launch.
    pub(crate) grid_barrier: Option<&'a GridBarrier>,
}

/// Why a block has stopped running.
pub(crate) enum Stop {
    /// The block has ended. The number is how many blocks ended: more than 1 if the module ran a
    /// row of blocks as one loop.
    Ended(u32),
    /// The block can be resumed. It is idle if its threads did nothing but poll.
    Paused { is_idle: bool },
}

/// The memory that holds a block's waiting threads. It is reused from launch to launch. The vectors
/// other than `warps` are indexed by thread rank.
pub(crate) struct Workspace {
    /// The module accesses `block` and `posted` while a thread runs, so no reference to either is
    /// held across a switch.
    block: Box<UnsafeCell<Block>>,
    posted: Box<UnsafeCell<[u64; 64]>>,
    warps: Vec<Warp>,
    frames: SavedFrames,
    operations: Vec<Operation>,
    values: Vec<u64>,
    /// Empty unless the kernel runs in lockstep.
    positions: Vec<Position>,
    /// Empty unless the launch is checked.
    traces: Vec<Trace>,
}

// SAFETY: only the raw pointers in `Block` are not `Send`. Each `BlockRunner` sets them afresh, and
// nothing dereferences them between runners.
unsafe impl Send for Workspace {}

impl Workspace {
    pub(crate) fn new() -> Self {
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

    pub(crate) fn bytes(&self) -> usize {
        self.frames.bytes()
    }
}

/// Runs blocks of one launch, one after another.
pub(crate) struct BlockRunner<'a> {
    launch: &'a LaunchInfo<'a>,
    top: StackTop,
    threads: u32,
    /// How many low bits of a thread's rank are its lane.
    lane_bits: u32,
    lane_mask: u32,
    /// The lowest stack pointer at which a waiting thread can take the fast path, which only saves
    /// its frames. It is `ABOVE_ALL` until an uninstrumented thread has taken the slow path, which
    /// allocates the room.
    fast_path_limit: StackPointer,
    space: Workspace,
    checker: Option<Box<UnsafeCell<Checker<'a>>>>,
    progress: Progress,
    outcome: Result<Stop, Fault>,
}

/// How far the current block has got.
#[derive(Default)]
struct Progress {
    /// The current warp, the rank of its first lane, and the mask of its lanes that resume next.
    warp: usize,
    first: u32,
    ready: u64,
    /// The rank after that of the current warp's last lane.
    end: u32,
    operations_done: u32,
    barriers_passed: u32,
    /// How many threads passed a true predicate to the current barrier, and to the previous one.
    yes_votes: u64,
    last_yes_votes: u64,
    /// Whether the current barrier is a grid sync, and its round once the block has arrived.
    is_at_grid: bool,
    grid_round: Option<u64>,
    /// Whether a thread has paused in this pass, and whether any such thread had changed memory.
    has_paused: bool,
    was_busy: bool,
}

/// What the scheduler does next: start new threads, resume a waiting one, or stop the block.
enum Next {
    Start,
    Resume,
    Stop(Stop),
}

impl<'a> BlockRunner<'a> {
    /// Creates a runner for one launch. Pass a checker only if the module is checked.
    pub(crate) fn new(
        launch: &'a LaunchInfo<'a>,
        stack: &Stack,
        mut space: Workspace,
        checker: Option<Checker<'a>>,
    ) -> Self {
        let threads: u32 = launch.geometry.block.iter().product();
        let checker = checker.map(|checker| Box::new(UnsafeCell::new(checker)));
        space.frames.reset(threads as usize);
        (space.operations).resize(threads as usize, Operation::default());
        space.values.resize(threads as usize, 0);
        space.positions.clear();
        let traced = checker.as_ref().map_or(0, |_| threads as usize);
        space.traces.resize(traced, Trace::default());
        let block = space.block.get_mut();
        (block.size, block.grid) = (launch.geometry.block, launch.geometry.grid);
        (block.fiber, block.posted) = (stack.top().fiber(), space.posted.get().cast());
        block.checker = (checker.as_ref()).map_or(null_mut(), |checker| checker.get().cast());
        (block.is_lockstep, block.request) = (0, Request::default());
        Self {
            launch,
            top: stack.top(),
            threads,
            lane_bits: launch.wavefront_size.ilog2(),
            lane_mask: launch.wavefront_size - 1,
            fast_path_limit: StackPointer::ABOVE_ALL,
            space,
            checker,
            progress: Progress::default(),
            outcome: Ok(Stop::Ended(0)),
        }
    }

    pub(crate) fn into_workspace(self) -> Workspace {
        self.space
    }

    /// Prepares to run the block at `index`. The module may run up to `offered` consecutive blocks
    /// along x in its place.
    pub(crate) fn begin(&mut self, index: [u32; 3], offered: u32) {
        let block = self.block();
        (block.index, block.offered) = (index, offered);
        (block.taken, block.started, block.is_checking) = (0, 0, 0);
        let warps = self.threads.div_ceil(self.launch.wavefront_size);
        self.space.warps.clear();
        self.space.warps.resize(warps as usize, Warp::default());
        (self.progress, self.fast_path_limit) = (Progress::default(), StackPointer::ABOVE_ALL);
        if let Some(checker) = &mut self.checker {
            checker.get_mut().begin_block(index);
        }
    }

    /// Runs the block, from its start or its last pause, until it pauses, ends or faults.
    ///
    /// # Safety
    ///
    /// The launch's entry must be loaded, and sound to run with its geometry and arguments. `stack`
    /// must be the one given to `new`. `storage` must be a copy of the module's thread-local
    /// variables that only this block uses until it ends.
    pub(crate) unsafe fn run(
        &mut self,
        stack: &mut Stack,
        storage: Range<usize>,
    ) -> Result<Stop, Fault> {
        (self.block().storage_start, self.block().storage_bytes) = (storage.start, storage.len());
        // SAFETY: `switch` makes every pointer that it returns from `self.top`, which is this
        // stack's. They lead only into the entry, which the caller guarantees is sound to run with
        // this storage.
        unsafe { stack.run(self, storage.start) };
        let outcome = std::mem::replace(&mut self.outcome, Ok(Stop::Ended(0)));
        outcome.map_err(|fault| fault.in_block(self.block().index))
    }

    #[inline(always)]
    fn block(&mut self) -> &mut Block {
        // SAFETY: the only other user is the module, and none of its threads can run while `self`
        // is borrowed.
        unsafe { &mut *self.space.block.get() }
    }

    /// Calls `run` with the checker, if the launch has one.
    #[inline]
    fn check(
        &mut self,
        run: impl FnOnce(&mut Checker<'_>, &Workspace) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        // SAFETY: no thread of the block is running, so nothing else is using the checker.
        let checker = (self.checker.as_ref()).map(|checker| unsafe { &mut *checker.get() });
        checker.map_or(Ok(()), |checker| run(checker, &self.space))
    }

    /// Records that the running thread waits at a barrier or in a warp operation.
    #[inline(always)]
    fn note_wait(&mut self, thread: u32, request: &Request) {
        let warp = &mut self.space.warps[(thread >> self.lane_bits) as usize];
        let lane = 1 << (thread & self.lane_mask);
        if matches!(request.reason, Reason::AtBarrier | Reason::AtGrid) {
            warp.at_barrier |= lane;
            self.progress.yes_votes += request.value;
        } else {
            warp.join(lane, request);
            self.space.values[thread as usize] = request.value;
            self.space.operations[thread as usize] = Operation::of(request);
        }
    }

    /// Records what the running thread waits for, and saves its frames.
    fn park(&mut self, request: &Request, pointer: StackPointer) -> Result<(), Fault> {
        let (thread, size) = (self.block().thread, self.launch.wavefront_size);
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
        let fast_path_limit = (self.space.frames.make_room(self.top, pointer))
            .map_err(|_| Fault::new(thread, "found no memory for a thread's local variables"))?;
        // SAFETY: the thread has just stopped at `pointer`, and `make_room` has made its slot large
        // enough.
        unsafe { self.space.frames.save(thread as usize, self.top, pointer) };
        match request.frames.innermost {
            0 => self.fast_path_limit = fast_path_limit,
            _ => self.note_position(thread as usize, request)?,
        }
        Ok(())
    }

    /// Records where in the code the thread waits. Only instrumented code reports its frames.
    fn note_position(&mut self, thread: usize, request: &Request) -> Result<(), Fault> {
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
        self.check(|checker, _| checker.check_last_write())
    }

    /// Returns the fault of a thread that has trapped.
    #[cold]
    fn fail(&mut self, thread: u32, request: &Request) -> Result<(), Fault> {
        // SAFETY: the request is a trap's, and the thread's frames are still on the stack.
        let fault = unsafe { Fault::of_trap(thread, request) };
        // The checker stops a thread by making it trap.
        self.check(|checker, _| checker.take_fault())?;
        Err(fault)
    }

    /// Restores the frames of the lowest ready lane, and returns its stack pointer.
    #[inline(always)]
    fn resume_next(&mut self) -> StackPointer {
        let Progress { first, ready, .. } = self.progress;
        self.progress.ready = ready & (ready - 1);
        let thread = first + ready.trailing_zeros();
        self.block().thread = thread;
        // SAFETY: a lane is ready only after `park` has saved it, and the last thread has left the
        // stack.
        unsafe { self.space.frames.restore(thread as usize, self.top) }
    }

    /// Decides what runs next when no lane of the current warp is ready.
    fn advance(&mut self) -> Result<Next, Fault> {
        let size = self.launch.wavefront_size;
        loop {
            while self.progress.warp < self.space.warps.len() {
                self.progress.end = self.threads.min(self.progress.first + size);
                if self.block().started < self.progress.end {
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

    /// Returns the lanes of the current warp that can resume, and writes the result of the
    /// operation that they waited for into the block.
    #[inline]
    fn release_lanes(&mut self) -> Result<u64, Fault> {
        let (progress, space) = (&mut self.progress, &mut self.space);
        let (warp, first) = (&mut space.warps[progress.warp], progress.first as usize);
        if warp.runnable != 0 {
            let runnable = std::mem::take(&mut warp.runnable);
            self.block().yes_votes = self.progress.last_yes_votes;
            return Ok(runnable);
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
        let Some((Group { lanes, absent }, yes_votes)) = warp.take_group(operations, positions)
        else {
            return Ok(0);
        };
        let Operation {
            mask,
            is_lockstep_stop,
            ..
        } = operations[lanes.trailing_zeros() as usize];
        if is_lockstep_stop {
            return Ok(lanes);
        }
        let values = &space.values[first..progress.end as usize];
        // SAFETY: the only other user is the module, and none of its threads is running.
        let posted = unsafe { &mut *space.posted.get() };
        posted[..values.len()].copy_from_slice(values);
        (self.block().present, self.block().yes_votes) = (lanes, yes_votes);
        self.check(|checker, space| {
            checker.pass_warp(first as u32, mask, lanes, absent, &space.traces)
        })?;
        Ok(lanes)
    }

    /// Ends a pass, and returns why the block stops, if it does.
    ///
    /// Every thread has paused, is at a barrier or has returned. A barrier does not wait for
    /// threads that have returned.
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
        // Every remaining thread is at the barrier. Check that only once, though a grid sync comes
        // here at each poll.
        if progress.grid_round.is_none() {
            let size = self.launch.wavefront_size as usize;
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
            let barrier = self.launch.grid_barrier.ok_or_else(|| {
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
        progress.last_yes_votes = std::mem::take(&mut progress.yes_votes);
        for warp in &mut self.space.warps {
            warp.runnable = std::mem::take(&mut warp.at_barrier);
        }
        progress.barriers_passed = (progress.barriers_passed + 1) % TIME_SLICE;
        Ok((progress.barriers_passed == 0).then_some(Stop::Paused { is_idle: false }))
    }

    /// Chooses the next thread: a ready lane of the current warp, else a lane of it that has not
    /// started, else whatever `switch_warps` finds.
    #[inline(always)]
    fn next_thread(&mut self) -> StackPointer {
        if self.progress.ready != 0 {
            self.resume_next()
        } else if self.block().started < self.progress.end {
            self.start_threads()
        } else {
            self.switch_warps()
        }
    }

    /// Returns the stack pointer for whatever `advance` decides. It is out of line to keep `switch`
    /// small.
    #[inline(never)]
    extern "C" fn switch_warps(&mut self) -> StackPointer {
        match self.advance() {
            Ok(Next::Resume) => self.resume_next(),
            Ok(Next::Start) => self.start_threads(),
            Ok(Next::Stop(stop)) => self.leave(Ok(stop)),
            Err(fault) => self.leave(Err(fault)),
        }
    }

    /// Prepares a call of the kernel's entry, which runs the threads that have not started.
    #[inline(always)]
    fn start_threads(&mut self) -> StackPointer {
        let (block, packed) = (self.space.block.get(), self.launch.arguments.as_ptr());
        // SAFETY: this is reached only from `switch`, so `self` is the running scheduler and no
        // thread is using the stack.
        unsafe { (self.top).start::<Self>(self.launch.entry as usize, [block as _, packed as _]) }
    }

    /// Handles a switch while the module runs a row of blocks as one loop, in which no thread can
    /// be suspended.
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

    /// Handles every switch that the fast path in `switch` does not.
    ///
    /// # Safety
    ///
    /// `request` must be null, or the request of the thread that has just stopped at `pointer`.
    #[inline(never)]
    unsafe extern "C" fn switch_slowly(
        &mut self,
        request: *const Request,
        pointer: StackPointer,
    ) -> StackPointer {
        // SAFETY: a request that is not null is valid until another thread's frames are restored,
        // and it is copied before that.
        let request = unsafe { request.as_ref() }.copied();
        if self.block().taken > 0 {
            return self.switch_in_rows(request.as_ref().map(|request| (request, pointer)));
        }
        match request.map_or(Ok(()), |request| self.park(&request, pointer)) {
            Ok(()) => self.next_thread(),
            Err(fault) => self.leave(Err(fault)),
        }
    }

    /// Stores the outcome, and returns the stack pointer that makes `run` return it.
    #[cold]
    fn leave(&mut self, outcome: Result<Stop, Fault>) -> StackPointer {
        self.outcome = outcome;
        // SAFETY: this is reached only from `switch`, so `self` is the running scheduler and no
        // thread is using the stack.
        unsafe { self.top.leave() }
    }
}

impl Scheduler for BlockRunner<'_> {
    /// Handles barriers and warp operations without a call, so that they need not save registers.
    unsafe extern "C" fn switch(
        &mut self,
        request: *const Request,
        pointer: StackPointer,
    ) -> StackPointer {
        let thread = self.block().thread;
        // SAFETY: a request that is not null is valid until `next_thread` restores another thread.
        // It may lie in the `Block`, which is not borrowed again while the request is in use.
        match unsafe { request.as_ref() } {
            Some(
                request @ Request {
                    reason: Reason::AtBarrier | Reason::AtWarp,
                    ..
                },
            ) if pointer >= self.fast_path_limit => {
                self.note_wait(thread, request);
                // SAFETY: the thread has just stopped at `pointer`, and every slot has room for
                // frames down to `fast_path_limit`.
                unsafe { self.space.frames.save(thread as usize, self.top, pointer) };
            }
            None if self.block().taken == 0 => {}
            // SAFETY: `request` and `pointer` still describe the thread that has just stopped,
            // since no other has been restored.
            _ => return unsafe { self.switch_slowly(request, pointer) },
        }
        self.next_thread()
    }
}
