//! The stack on which modules' code runs, and switching between it and the system thread's own.
//!
//! All threads of all blocks on a core take turns on one stack. A thread that waits has its few live
//! frames copied out, and copied back to the same addresses when it goes on. So a local variable has
//! one address in every thread, as on a GPU, and a block needs no more memory than its threads are using.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "other.rs"
)]
mod arch;
mod frames;

use std::ffi::c_void;

use gpu_rt_hal::Result;

use super::abi::Request;
use super::pages::{Mapping, Protection};
#[cfg(target_arch = "x86_64")]
pub(super) use arch::inline_tls_calls;
pub(super) use arch::{resolve_tls_descriptor, suspend, tls_get_addr};
pub(super) use frames::SavedFrames;

/// A stack is aligned to its size, so that code on it can find the header from its stack pointer.
const STACK_BYTES: usize = 1 << 20;
/// What is left has room for CUDA's limit on a thread's local memory, 512 KiB, and for the C library.
const GUARD_BYTES: usize = 256 << 10;

/// It lies at the top of a stack.
#[repr(C, align(64))]
struct Header {
    /// The system thread's stack pointer, on which the scheduler runs.
    host: usize,
    scheduler: *mut c_void,
    /// The running block's copy of the module's thread-local variables.
    storage: usize,
}

/// Added to a stack pointer whose low bits are all set, it gives the address of `Header::storage`.
const STORAGE_OFFSET: isize =
    1 + std::mem::offset_of!(Header, storage) as isize - size_of::<Header>() as isize;

/// Where a thread that is not running has its registers, and above them its frames.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[repr(transparent)]
pub(super) struct StackPointer(usize);

impl StackPointer {
    pub(super) const ABOVE_ALL: Self = Self(usize::MAX);
}

/// Chooses what runs on a stack.
pub(super) trait Scheduler {
    /// Called at first, and whenever a thread stops. The request is null unless that thread waits.
    ///
    /// # Safety
    ///
    /// Any other request is that of the thread that has just stopped at `pointer`. It may lie in that
    /// thread's frames, and then lasts only until another's are put on the stack.
    unsafe extern "C" fn switch(
        &mut self,
        request: *const Request,
        pointer: StackPointer,
    ) -> StackPointer;
}

pub(super) struct Stack {
    _mapping: Mapping,
    top: Top,
}

/// The end of a stack, from which a scheduler makes the stack pointers that it returns.
#[derive(Clone, Copy, Default)]
pub(super) struct Top(usize);

impl Stack {
    pub(super) fn new() -> Result<Self> {
        let mut mapping = Mapping::reserve(2 * STACK_BYTES)?;
        let start = mapping.address().next_multiple_of(STACK_BYTES);
        let offset = start - mapping.address();
        mapping.protect(offset + GUARD_BYTES..offset + STACK_BYTES, Protection::Data)?;
        Ok(Self {
            _mapping: mapping,
            top: Top(start + STACK_BYTES - size_of::<Header>()),
        })
    }

    pub(super) fn top(&self) -> Top {
        self.top
    }

    /// Runs whatever the scheduler chooses, until it chooses [`Top::leave`].
    ///
    /// # Safety
    ///
    /// The scheduler returns only pointers that it has just made from this stack's top. The code that
    /// they lead to may run, with its module's thread-local variables at `storage`.
    pub(super) unsafe fn run<S: Scheduler>(&mut self, scheduler: &mut S, storage: usize) {
        let header = self.top.0 as *mut Header;
        // SAFETY: the header lies in this stack's memory. The caller vouches for what runs.
        unsafe {
            header.write(Header {
                host: 0,
                scheduler: std::ptr::from_mut(scheduler).cast(),
                storage,
            });
            arch::enter::<S>(header);
        }
    }
}

impl Top {
    /// What a module passes to [`suspend`].
    pub(super) fn fiber(self) -> *const c_void {
        self.0 as _
    }

    /// Prepares a call of `function(first, second, second)` as a new thread.
    ///
    /// # Safety
    ///
    /// The caller is the scheduler that the stack is running.
    #[inline]
    pub(super) unsafe fn start<S: Scheduler>(
        self,
        function: usize,
        [first, second]: [usize; 2],
    ) -> StackPointer {
        let registers = arch::starting::<S>([function, first, second, self.0]);
        let pointer = self.0 - size_of_val(&registers);
        // SAFETY: it lies on the stack, which no thread is using.
        unsafe { std::ptr::write(pointer as *mut _, registers) };
        StackPointer(pointer)
    }

    /// Makes [`Stack::run`] return.
    ///
    /// # Safety
    ///
    /// As for `start`.
    pub(super) unsafe fn leave(self) -> StackPointer {
        // SAFETY: `Stack::run` has written the header.
        StackPointer(unsafe { (*(self.0 as *const Header)).host })
    }
}
