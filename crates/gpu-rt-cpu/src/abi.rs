//! What the runtime shares with a module. Each type mirrors its namesake in block.h.

use std::ffi::{c_char, c_void};

/// Runs threads of the block until one waits or none is left. It also takes the packed arguments.
pub(super) type Entry = unsafe extern "C" fn(*mut Block, *const u8);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "only the module makes these")]
pub(super) enum Reason {
    #[default]
    AtBarrier,
    AtGrid,
    AtWarp,
    Trapped,
    /// It may be waiting for another thread, which must get a turn. The request's value is a [`Pause`].
    Paused,
    /// It goes on with the lanes that reach the same place. The request's value is an address there.
    AtTurn,
}

/// What a thread has been doing since its block last paused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    Busy,
    /// It has looked at memory, and changed none.
    Idle,
    /// It has done so again and again, at the same addresses.
    Stuck,
}

impl Pause {
    pub(super) fn of(request: &Request) -> Self {
        match request.value {
            0 => Self::Busy,
            1 => Self::Idle,
            _ => Self::Stuck,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "only the module makes these")]
pub(super) enum Event {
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
    /// Its size is the alignment that was needed.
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

/// The ends of a chain of frame pointers. Both are zero in a module that is not instrumented.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Frames {
    pub(super) innermost: usize,
    pub(super) outermost: usize,
}

#[repr(C)]
pub(super) struct Assertion {
    pub(super) text: *const c_char,
    pub(super) file: *const c_char,
    pub(super) line: u32,
}

/// As a trap's `line`, it says that the assertion's text is the type that a number did not fit.
pub(super) const CAST_OUT_OF_RANGE: u32 = 1;
/// The same, for the type that was shifted too far.
pub(super) const SHIFT_OUT_OF_RANGE: u32 = 2;

/// Why a thread has stopped.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Request {
    pub(super) reason: Reason,
    /// Where not 0, the warp operation is for whichever lanes reach this line together.
    pub(super) line: u32,
    pub(super) mask: u64,
    /// A predicate, a value for other lanes, or the address of the [`Assertion`] that trapped.
    pub(super) value: u64,
    pub(super) frames: Frames,
}

#[repr(C)]
pub(super) struct Block {
    pub(super) index: [u32; 3],
    pub(super) size: [u32; 3],
    pub(super) grid: [u32; 3],
    /// How many blocks in a row, from this one along x, the module may run at once.
    pub(super) offered: u32,
    /// How many it did take, or 0 if it is running this one thread by thread.
    pub(super) taken: u32,
    pub(super) started: u32,
    /// The rank of the thread that is running.
    pub(super) thread: u32,
    pub(super) is_checking: u32,
    /// After a warp operation, the lanes that took part.
    pub(super) present: u64,
    /// Those of them that posted anything but 0. After a barrier, how many threads did.
    pub(super) ayes: u64,
    /// What each lane posted.
    pub(super) posted: *const u64,
    pub(super) fiber: *const c_void,
    pub(super) outermost_frame: usize,
    /// The address of `gpu_rt_this_block`, which shows where the block's storage is.
    pub(super) storage: usize,
    pub(super) suspend: Suspend,
    pub(super) checker: *mut c_void,
    pub(super) observe: Observe,
    /// The module sets it if the kernel's warps take turns at volatile accesses.
    pub(super) is_lockstep: u32,
    /// The module's own note of the next thread to start.
    next_index: u32,
    /// Where a thread may put its request, which then need not be copied with its frames.
    pub(super) request: Request,
    /// All of the block's storage.
    pub(super) storage_start: usize,
    pub(super) storage_bytes: usize,
}

/// It takes the block's `fiber`. A null request says that the entry has no more to do, and does not return.
pub(super) type Suspend = unsafe extern "C" fn(*const c_void, *const Request);
/// It takes an address, a size and the innermost frame, and tells whether the thread may go on.
pub(super) type Observe = unsafe extern "C" fn(*mut Block, Event, usize, usize, usize) -> bool;

impl Block {
    pub(super) fn new(suspend: Suspend, observe: Observe) -> Self {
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
            ayes: 0,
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
