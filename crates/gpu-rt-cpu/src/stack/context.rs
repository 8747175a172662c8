//! What the code that switches stacks relies on: the size and header of a stack, and the scheduler
//! that it calls.

use std::ffi::c_void;

use crate::abi::Request;

/// A stack is aligned to its size, so that code on it can find the header from its stack pointer.
pub(super) const STACK_BYTES: usize = 1 << 20;

/// The data at the top of every stack.
#[repr(C, align(64))]
pub(super) struct Header {
    /// The system thread's stack pointer, on which the scheduler runs.
    pub(super) host: usize,
    pub(super) scheduler: *mut c_void,
    /// The running block's copy of the module's thread-local variables.
    pub(super) storage: usize,
}

/// The offset of `Header::storage` from a stack's last byte, whose address is any pointer into the
/// stack with its low bits set.
pub(super) const STORAGE_OFFSET: isize =
    1 + std::mem::offset_of!(Header, storage) as isize - size_of::<Header>() as isize;

/// The address of a stopped thread's saved registers. Its frames lie above them.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[repr(transparent)]
pub(crate) struct StackPointer(pub(super) usize);

impl StackPointer {
    pub(crate) const ABOVE_ALL: Self = Self(usize::MAX);
}

/// Chooses what runs on a stack.
pub(crate) trait Scheduler {
    /// Returns the thread to run next. It is called once at the start, and then whenever a thread
    /// stops. The request is null unless that thread waits.
    ///
    /// # Safety
    ///
    /// Only the stack that is running this scheduler may call it. `request` must be null, or the
    /// request of the thread that has just stopped at `pointer`. It may lie in that thread's
    /// frames, and is then valid only until another thread's frames are restored.
    unsafe extern "C" fn switch(
        &mut self,
        request: *const Request,
        pointer: StackPointer,
    ) -> StackPointer;
}
