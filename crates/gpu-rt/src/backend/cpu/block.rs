//! Running one block's threads on one system thread, with barriers and warp operations.
//!
//! The threads start one after another, in a loop inside the module. When one has to wait, its
//! fiber is set aside and the loop goes on in a new one. A kernel that never waits takes one fiber.

use std::ffi::c_void;

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::abi::{Block, Entry, Reason, Request};
use super::check::{self, Checker};
use super::fault::Fault;
use super::lanes::each_lane;
use super::stack::{self, FiberStack};
use crate::backend::driver::Geometry;

type Fiber = Coroutine<(), *const Request, (), FiberStack>;

/// # Safety
///
/// `fiber` is the running fiber's yielder, and the request is live until the fiber is resumed.
unsafe extern "C" fn suspend(fiber: *const c_void, request: *const Request) {
    // SAFETY: the module passes back the yielder of the running fiber.
    unsafe { (*fiber.cast::<Yielder<(), *const Request>>()).suspend(request) }
}

/// What all blocks of a launch have in common.
pub(super) struct Task<'a> {
    pub(super) entry: Entry,
    pub(super) geometry: &'a Geometry,
    pub(super) arguments: &'a [u8],
    /// Here a warp is a whole wavefront. A module with narrower warps keeps each mask to one half.
    pub(super) wavefront_size: u32,
    /// Waits for the other blocks.
    pub(super) meet_grid: &'a (dyn Fn() -> Result<(), &'static str> + Sync),
}

/// A bit for each lane that is waiting.
#[derive(Clone, Copy, Default)]
struct Warp {
    at_warp: u64,
    at_barrier: u64,
}

/// A system thread's fibers, kept from block to block.
#[derive(Default)]
pub(super) struct Runner {
    stacks: Vec<FiberStack>,
    /// By rank, for each thread that is waiting.
    fibers: Vec<Option<Fiber>>,
    requests: Vec<Request>,
    warps: Vec<Warp>,
}

struct Running<'a> {
    runner: &'a mut Runner,
    task: &'a Task<'a>,
    /// The module uses these two while a fiber runs, so no reference to either is kept.
    block: *mut Block,
    posted: *mut u64,
    threads: u32,
    /// Of the threads at the barrier: how many there are, and how many posted true.
    waiting: u32,
    ayes: u64,
    is_at_grid: bool,
}

impl Runner {
    /// Runs the block, and perhaps more of the `offered` that follow along x. Returns how many.
    ///
    /// # Safety
    ///
    /// The task's entry is loaded, and its kernel may run with that geometry and those arguments. A
    /// checker is given only if the module was compiled for one.
    pub(super) unsafe fn run(
        &mut self,
        task: &Task<'_>,
        index: [u32; 3],
        offered: u32,
        mut checker: Option<&mut Checker<'_>>,
    ) -> Result<u32, Fault> {
        let threads: u32 = task.geometry.block.iter().product();
        if self.fibers.len() < threads as usize {
            self.fibers.resize_with(threads as usize, || None);
            self.requests.resize(threads as usize, Request::default());
        }
        self.warps.clear();
        self.warps.resize(
            threads.div_ceil(task.wavefront_size) as usize,
            Warp::default(),
        );
        if let Some(checker) = &mut checker {
            checker.begin_block();
        }
        let mut posted = [0; 64];
        let posted = posted.as_mut_ptr();
        let mut block = Block {
            index,
            size: task.geometry.block,
            grid: task.geometry.grid,
            offered,
            taken: 0,
            started: 0,
            thread: 0,
            is_checking: 0,
            present: 0,
            ayes: 0,
            posted,
            fiber: std::ptr::null(),
            outermost_frame: 0,
            storage: 0,
            suspend,
            checker: checker.map_or(std::ptr::null_mut(), |checker| {
                std::ptr::from_mut(checker).cast()
            }),
            observe: check::observe,
        };
        let mut running = Running {
            runner: self,
            task,
            block: &raw mut block,
            posted,
            threads,
            waiting: 0,
            ayes: 0,
            is_at_grid: false,
        };
        let result = running.run();
        if result.is_err() {
            for mut fiber in self.fibers.iter_mut().filter_map(Option::take) {
                // SAFETY: a suspended fiber holds only a kernel's frames, to which nothing else points.
                unsafe { fiber.force_reset() };
            }
        }
        match result {
            Ok(()) => Ok(block.taken.max(1)),
            Err(fault) => Err(fault.in_block(block.index)),
        }
    }
}

impl Running<'_> {
    fn block(&mut self) -> &mut Block {
        // SAFETY: it outlives `self`, and no fiber can run while this borrow lasts.
        unsafe { &mut *self.block }
    }

    #[inline]
    fn check(
        &mut self,
        look: impl FnOnce(&mut Checker<'_>, &Runner) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        // SAFETY: it is null or the one that `Runner::run` borrows, and no fiber is running.
        let checker = unsafe { self.block().checker.cast::<Checker<'_>>().as_mut() };
        checker.map_or(Ok(()), |checker| look(checker, self.runner))
    }

    fn run(&mut self) -> Result<(), Fault> {
        // Each warp goes as far as it can before the next starts, so that few stacks are in use.
        for warp in 0..self.runner.warps.len() {
            let end = self
                .threads
                .min((warp as u32 + 1) * self.task.wavefront_size);
            while self.block().started < end {
                self.start()?;
                if self.block().taken > 0 {
                    return Ok(());
                }
            }
            self.settle(warp)?;
        }
        // Every thread is now at a barrier or has returned, and one that has returned is not waited for.
        while self.waiting > 0 {
            self.pass_barrier()?;
        }
        Ok(())
    }

    fn start(&mut self) -> Result<(), Fault> {
        let stack = loop {
            match self.runner.stacks.pop() {
                Some(stack) => break stack,
                None => match stack::allocate() {
                    Ok(stacks) => self.runner.stacks = stacks,
                    Err(cause) => {
                        let what = format!("found no memory for a thread's stack ({cause})");
                        return Err(Fault::new(self.block().started, what));
                    }
                },
            }
        };
        let (entry, block, arguments) = (self.task.entry, self.block, self.task.arguments.as_ptr());
        // SAFETY: `Runner::run`'s caller vouches for the kernel, and the block and the arguments
        // outlive every fiber, since each is finished or abandoned.
        self.resume(Fiber::with_stack(stack, move |yielder, ()| unsafe {
            (*block).fiber = std::ptr::from_ref(yielder).cast();
            entry(block, arguments);
        }))
    }

    fn pass_barrier(&mut self) -> Result<(), Fault> {
        let size = self.task.wavefront_size;
        self.check(|checker, runner| {
            let warps = runner.warps.iter().zip((0..).step_by(size as usize));
            let threads = warps
                .flat_map(|(warp, first)| each_lane(warp.at_barrier).map(move |lane| first + lane));
            checker.pass_barrier(threads, &runner.requests)
        })?;
        if std::mem::take(&mut self.is_at_grid) {
            (self.task.meet_grid)().map_err(|what| Fault::new(0, what))?;
        }
        let ayes = std::mem::take(&mut self.ayes);
        self.waiting = 0;
        for warp in 0..self.runner.warps.len() {
            self.block().ayes = ayes;
            let lanes = std::mem::take(&mut self.runner.warps[warp].at_barrier);
            self.release(warp, lanes)?;
            self.settle(warp)?;
        }
        Ok(())
    }

    /// Runs the warp's operations until each of its lanes is at a barrier or has returned.
    #[inline]
    fn settle(&mut self, warp: usize) -> Result<(), Fault> {
        let first = warp * self.task.wavefront_size as usize;
        while self.runner.warps[warp].at_warp != 0 {
            let requests = &self.runner.requests[first..];
            let (group, absent) = self.runner.warps[warp].next_group(requests);
            let mut ayes = 0;
            for lane in each_lane(group) {
                let value = requests[lane as usize].value;
                ayes |= u64::from(value != 0) << lane;
                // SAFETY: there is room for 64 lanes, and no fiber is running.
                unsafe { self.posted.add(lane as usize).write(value) };
            }
            self.check(|checker, runner| {
                checker.pass_warp(first as u32, group, absent, &runner.requests)
            })?;
            (self.block().present, self.block().ayes) = (group, ayes);
            self.runner.warps[warp].at_warp &= !group;
            self.release(warp, group)?;
        }
        Ok(())
    }

    #[inline]
    fn release(&mut self, warp: usize, lanes: u64) -> Result<(), Fault> {
        for lane in each_lane(lanes) {
            let thread = warp as u32 * self.task.wavefront_size + lane;
            if let Some(fiber) = self.runner.fibers[thread as usize].take() {
                self.block().thread = thread;
                self.resume(fiber)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn resume(&mut self, mut fiber: Fiber) -> Result<(), Fault> {
        let CoroutineResult::Yield(request) = fiber.resume(()) else {
            self.runner.stacks.push(fiber.into_stack());
            return Ok(());
        };
        // SAFETY: it is on the stack of the fiber, which is suspended.
        let request = unsafe { *request };
        let (thread, size) = (self.block().thread, self.task.wavefront_size);
        self.runner.fibers[thread as usize] = Some(fiber);
        self.runner.requests[thread as usize] = request;
        if request.reason == Reason::Trapped || self.block().taken > 0 {
            return self.fail(thread, &request);
        }
        let (warp, lane) = (
            &mut self.runner.warps[(thread >> size.trailing_zeros()) as usize],
            thread & (size - 1),
        );
        if request.reason == Reason::AtWarp {
            warp.at_warp |= 1 << lane;
        } else {
            warp.at_barrier |= 1 << lane;
            self.waiting += 1;
            self.ayes += request.value;
            self.is_at_grid |= request.reason == Reason::AtGrid;
        }
        self.check(|checker, _| checker.judge_last_write())
    }

    #[cold]
    fn fail(&mut self, thread: u32, request: &Request) -> Result<(), Fault> {
        if request.reason != Reason::Trapped {
            let what = "reached a barrier or a warp operation through a function pointer from another kernel, \
                        which the cpu backend cannot follow";
            return Err(Fault::new(thread, what));
        }
        // SAFETY: the request is a trap's, and its fiber is suspended.
        let fault = unsafe { Fault::of_trap(thread, request) };
        // The checker stops a thread by making it trap.
        self.check(|checker, _| checker.take_verdict())?;
        Err(fault)
    }
}

impl Warp {
    /// Lanes whose operation can be done, and those that its mask names but are waiting elsewhere.
    ///
    /// There are such lanes only if the masks are wrong. A GPU's results are then undefined, and the
    /// CPU must not hang.
    #[inline]
    fn next_group(self, requests: &[Request]) -> (u64, u64) {
        let mut rest = self.at_warp;
        let mut best = (u32::MAX, 0, 0);
        while rest != 0 {
            let Request { mask, line, .. } = requests[rest.trailing_zeros() as usize];
            let is_alike = |&lane: &u32| {
                (requests[lane as usize].mask, requests[lane as usize].line) == (mask, line)
            };
            let group = each_lane(rest)
                .filter(is_alike)
                .fold(0, |group, lane| group | 1 << lane);
            let absent = mask & (self.at_warp | self.at_barrier) & !group;
            rest &= !group;
            // Lanes at an earlier line go first, since they may be about to join those at a later one.
            best = best.min(match (line, absent) {
                (0, 0) => return (group, 0),
                (0, _) => (u32::MAX - 1, group, absent),
                _ => (line, group, 0),
            });
        }
        (best.1, best.2)
    }
}
