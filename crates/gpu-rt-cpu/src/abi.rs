//! The types that this crate shares with compiled kernels. Each mirrors the `gpu_rt_` type of the
//! same name in the compiler's `block.h`.
//!
//! A module exports one [`Entry`] for each kernel. The entry reads its [`Block`], and calls back
//! with a [`Request`] whenever a thread has to wait. A checked module also reports each [`Event`].
//! The [crate's documentation](crate#terms) defines *rank*, *storage*, *pause* and *lockstep*.
//!
//! Precompiled files depend on these layouts. A change needs a new ABI version in
//! `gpu-rt-compiler`, and code of the old versions must still run.

use std::ffi::{c_char, c_void};

/// A kernel's entry point, which takes the block and the packed arguments. It runs the block's
/// threads until one waits or none is left.
pub(crate) type Entry = unsafe extern "C" fn(*mut Block, *const u8);

/// Why a thread has stopped.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "only the module makes these")]
pub(crate) enum Reason {
    #[default]
    AtBarrier,
    /// The thread waits at a grid sync.
    AtGrid,
    /// The thread waits in a warp operation, such as a shuffle or a vote.
    AtWarp,
    Trapped,
    /// The thread may be in a spin loop, so it yields to let other threads run. The request's value
    /// is a [`Pause`].
    Paused,
    /// The thread runs in lockstep, and continues with the lanes that reach the same instruction.
    /// The request's value is the address of that instruction.
    AtTurn,
}

/// What a thread has been doing since its block last paused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pause {
    /// The thread has changed memory.
    Busy,
    /// The thread has polled memory, and changed none.
    Idle,
    /// The thread has polled the same addresses many times in a row.
    Stuck,
}

impl Pause {
    pub(crate) fn of(request: &Request) -> Self {
        match request.value {
            0 => Self::Busy,
            1 => Self::Idle,
            _ => Self::Stuck,
        }
    }
}

/// What a thread of a checked module is about to do.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "only the module makes these")]
pub(crate) enum Event {
    Read,
    Write,
    AtomicRead,
    AtomicUpdate,
    /// An exchange or a compare-and-swap, as in a loop that updates a value.
    AtomicSwap,
    Fence,
    /// A `return;`, in any function.
    Return,
    /// The thread has left the kernel.
    End,
    Allocate,
    Free,
    /// A misaligned access. The event's size is the alignment that was needed.
    Misalign,
    DivideByZero,
    VolatileRead,
    VolatileWrite,
    /// The most negative integer, divided by -1.
    DivisionOverflow,
    /// An access that has left a local array.
    Overrun,
    /// The thread is about to enter the kernel.
    Begin,
}

/// The two ends of a thread's chain of frame pointers. Both are zero in a module that is not
/// instrumented.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Frames {
    pub(crate) innermost: usize,
    pub(crate) outermost: usize,
}

/// The text and source location of a failed check.
#[repr(C)]
pub(crate) struct Assertion {
    pub(crate) text: *const c_char,
    pub(crate) file: *const c_char,
    pub(crate) line: u32,
}

/// A trap's [`Request::line`] when a cast was out of range. The assertion's text is then the
/// integer type.
pub(crate) const CAST_OUT_OF_RANGE: u32 = 1;
/// A trap's [`Request::line`] when a shift count was too large. The assertion's text is then the
/// shifted type.
pub(crate) const SHIFT_OUT_OF_RANGE: u32 = 2;

/// What a stopped thread asks of the scheduler.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Request {
    pub(crate) reason: Reason,
    /// If not 0, the warp operation involves whichever lanes reach this source line together, as
    /// for `__activemask`.
    pub(crate) line: u32,
    pub(crate) mask: u64,
    /// A predicate, a value for other lanes, or the address of the [`Assertion`] that trapped.
    pub(crate) value: u64,
    pub(crate) frames: Frames,
}

/// The state of a running block, which both the scheduler and the module read and write.
#[repr(C)]
pub(crate) struct Block {
    pub(crate) index: [u32; 3],
    pub(crate) size: [u32; 3],
    pub(crate) grid: [u32; 3],
    /// How many consecutive blocks along x, starting with this one, the module may run as one loop.
    pub(crate) offered: u32,
    /// How many blocks the module took, or 0 if it runs this block thread by thread.
    pub(crate) taken: u32,
    /// How many of the block's threads have started.
    pub(crate) started: u32,
    /// The rank of the thread that is running.
    pub(crate) thread: u32,
    /// The module sets this while its instrumentation hooks are active.
    pub(crate) is_checking: u32,
    /// After a warp operation, the lanes that took part.
    pub(crate) present: u64,
    /// After a warp operation, the lanes that posted a value other than 0. After a barrier, the
    /// number of threads that did.
    pub(crate) yes_votes: u64,
    /// After a warp operation, the value that each lane posted for the others.
    pub(crate) posted: *const u64,
    /// The first argument of `suspend`.
    pub(crate) fiber: *const c_void,
    pub(crate) outermost_frame: usize,
    /// The address of `gpu_rt_this_block`, which shows where the block's storage is.
    pub(crate) storage: usize,
    pub(crate) suspend: Suspend,
    pub(crate) checker: *mut c_void,
    pub(crate) observe: Observe,
    /// The module sets this if the lanes of the kernel's warps run in lockstep.
    pub(crate) is_lockstep: u32,
    /// The packed `threadIdx` of the next thread to start. Only the module uses it.
    next_index: u32,
    /// Where a thread may put its request, which then need not be copied with its frames.
    pub(crate) request: Request,
    /// The block's copy of the module's thread-local variables.
    pub(crate) storage_start: usize,
    pub(crate) storage_bytes: usize,
}

/// Stops the calling thread. It takes [`Block::fiber`] and a request. A null request means that the
/// entry has no threads left, and the call then never returns.
pub(crate) type Suspend = unsafe extern "C" fn(*const c_void, *const Request);
/// Reports an event, with its address, its size and the innermost frame. Returns whether the thread
/// may continue.
pub(crate) type Observe = unsafe extern "C" fn(*mut Block, Event, usize, usize, usize) -> bool;

impl Block {
    pub(crate) fn new(suspend: Suspend, observe: Observe) -> Self {
        Self {
            index: [0; 3],
            size: [0; 3],
            grid: [0; 3],
            offered: 0,
            taken: 0,
            started: 0,
            thread: 0,
            is_checking: 0,
            present: 0,
            yes_votes: 0,
            posted: std::ptr::null(),
            fiber: std::ptr::null(),
            outermost_frame: 0,
            storage: 0,
            suspend,
            checker: std::ptr::null_mut(),
            observe,
            is_lockstep: 0,
            next_index: 0,
            storage_start: 0,
            storage_bytes: 0,
            request: Request::default(),
        }
    }
}
