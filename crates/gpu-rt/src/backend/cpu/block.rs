//! Running one block's threads on one system thread, with barriers and warp operations.
//!
//! The threads start one after another, in a loop inside the module. When one has to wait, its
//! fiber is set aside and the loop goes on in a new one. A kernel that never waits takes one fiber.

use std::ffi::c_void;

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::stack::{self, FiberStack};
use super::{MAX_THREADS_PER_BLOCK, WARP_SIZE};
use crate::backend::driver::Geometry;

/// Runs the block's unstarted threads. It takes the block, the fiber, and the packed arguments.
pub(super) type Entry = unsafe extern "C" fn(*mut Block, *const c_void, *const u8);

// These three mirror their namesakes in threads.h.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "only the module makes these")]
enum Reason {
    Barrier,
    Warp,
    Trap,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Request {
    reason: Reason,
    thread: u32,
    mask: u32,
    value: u64,
}

#[repr(C)]
pub(super) struct Block {
    index: [u32; 3],
    size: [u32; 3],
    grid: [u32; 3],
    next_index: [u32; 3],
    unstarted: u32,
    suspend: unsafe extern "C" fn(*const c_void, *const Request) -> u64,
    lanes: *const u64,
}

type Fiber = Coroutine<u64, Request, (), FiberStack>;

const WARPS: usize = (MAX_THREADS_PER_BLOCK / WARP_SIZE) as usize;

unsafe extern "C" fn suspend(fiber: *const c_void, request: *const Request) -> u64 {
    // SAFETY: the module passes back the yielder of the running fiber, and a request on its stack.
    unsafe { (*fiber.cast::<Yielder<u64, Request>>()).suspend(*request) }
}

/// A system thread's fibers, kept from block to block.
#[derive(Default)]
pub(super) struct Runner {
    stacks: Vec<FiberStack>,
    waiting: Vec<(Fiber, Request)>,
    released: Vec<(Fiber, Request)>,
    /// The value that each thread posted to the warp operation that it last left.
    lanes: Vec<u64>,
}

impl Runner {
    /// The error says how the block faulted.
    ///
    /// # Safety
    ///
    /// `entry` is loaded, and its kernel may run with this geometry and these arguments.
    pub(super) unsafe fn run(
        &mut self,
        entry: Entry,
        geometry: &Geometry,
        index: [u32; 3],
        arguments: &[u8],
    ) -> Result<(), String> {
        self.lanes.resize(MAX_THREADS_PER_BLOCK as usize, 0);
        let lanes = self.lanes.as_mut_ptr();
        let mut block = Block {
            index,
            size: geometry.block,
            grid: geometry.grid,
            next_index: [0; 3],
            unstarted: geometry.block.iter().product(),
            suspend,
            lanes,
        };
        // SAFETY: the block and the lanes outlive every fiber, since each is finished or abandoned.
        let result = unsafe {
            self.start(entry, &raw mut block, arguments.as_ptr())
                .and_then(|()| self.finish(lanes))
        };
        for (mut fiber, _) in self.waiting.drain(..).chain(self.released.drain(..)) {
            // SAFETY: a suspended fiber holds only a kernel's frames, to which nothing else points.
            unsafe { fiber.force_reset() };
        }
        result.map_err(|cause| format!("{cause} in block {index:?}"))
    }

    /// # Safety
    ///
    /// As for `run`, and both pointers stay valid until the fibers are done.
    unsafe fn start(
        &mut self,
        entry: Entry,
        block: *mut Block,
        arguments: *const u8,
    ) -> Result<(), String> {
        // SAFETY: it is called between fibers, when nothing else is using the block.
        let has_unstarted = || unsafe { (*block).unstarted } > 0;
        while has_unstarted() {
            let stack = loop {
                match self.stacks.pop() {
                    Some(stack) => break stack,
                    None => {
                        self.stacks = stack::allocate()
                            .map_err(|cause| format!("no memory for a thread's stack ({cause})"))?
                    }
                }
            };
            let fiber = Fiber::with_stack(stack, move |yielder, _| {
                // SAFETY: the caller vouches for the kernel and both pointers.
                unsafe { entry(block, std::ptr::from_ref(yielder).cast(), arguments) }
            });
            self.resume(fiber, 0)?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `lanes` has room for every thread of the block.
    unsafe fn finish(&mut self, lanes: *mut u64) -> Result<(), String> {
        // Every thread is now waiting or has returned, and one that has returned is not waited for.
        while !self.waiting.is_empty() {
            let at_warp = self
                .waiting
                .iter()
                .any(|(_, request)| request.reason == Reason::Warp);
            if at_warp {
                self.release_warps();
            } else {
                std::mem::swap(&mut self.waiting, &mut self.released);
            }
            let mut present = [0_u32; WARPS];
            let mut votes = 0;
            for (_, request) in &self.released {
                present[request.warp()] |= request.lane_bit();
                votes += u64::from(request.value != 0);
                // SAFETY: the thread's number is within the block, and no fiber is running.
                unsafe { lanes.add(request.thread as usize).write(request.value) };
            }
            self.released
                .sort_unstable_by_key(|(_, request)| std::cmp::Reverse(request.thread));
            while let Some((fiber, request)) = self.released.pop() {
                let reply = if at_warp {
                    (present[request.warp()] & request.mask).into()
                } else {
                    votes
                };
                self.resume(fiber, reply)?;
            }
        }
        Ok(())
    }

    /// Releases each group of lanes whose mask names no lane that is waiting somewhere else.
    fn release_warps(&mut self) {
        let mut masks = [[None; WARP_SIZE as usize]; WARPS];
        for (_, request) in &self.waiting {
            let mask = if request.reason == Reason::Warp {
                request.mask
            } else {
                0
            };
            masks[request.warp()][(request.thread % WARP_SIZE) as usize] = Some(mask);
        }
        let is_whole = |request: &Request| {
            let mut lanes = masks[request.warp()].iter().enumerate();
            lanes.all(|(lane, mask)| {
                request.mask >> lane & 1 == 0 || mask.is_none_or(|mask| mask == request.mask)
            })
        };
        let at_warp = |request: &Request| request.reason == Reason::Warp;
        self.released.extend(
            self.waiting
                .extract_if(.., |(_, r)| at_warp(r) && is_whole(r)),
        );
        if self.released.is_empty() {
            // The masks are wrong, which on a GPU gives undefined values. It must not hang here.
            self.released
                .extend(self.waiting.extract_if(.., |(_, r)| at_warp(r)));
        }
    }

    #[inline]
    fn resume(&mut self, mut fiber: Fiber, reply: u64) -> Result<(), String> {
        match fiber.resume(reply) {
            CoroutineResult::Return(()) => self.stacks.push(fiber.into_stack()),
            CoroutineResult::Yield(request) => {
                self.waiting.push((fiber, request));
                if request.reason == Reason::Trap {
                    return Err(format!("a kernel trapped in thread {}", request.thread));
                }
            }
        }
        Ok(())
    }
}

impl Request {
    fn warp(&self) -> usize {
        (self.thread / WARP_SIZE) as usize
    }

    fn lane_bit(&self) -> u32 {
        1 << (self.thread % WARP_SIZE)
    }
}
