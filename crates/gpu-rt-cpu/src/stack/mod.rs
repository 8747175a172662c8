//! The stack on which kernels run, and the switch between it and the system thread's own stack.
//!
//! All threads of all blocks on a core share one stack. When a thread waits, its few live frames
//! are copied out, and they are copied back to the same addresses when it resumes. A local variable
//! therefore has the same address in every thread, as on a GPU, and a block needs only the memory
//! that its threads are using.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "other.rs"
)]
mod arch;
mod context;
pub(crate) mod frames;

use std::ffi::c_void;

use gpu_rt_hal::Result;

use crate::memory::pages::{Mapping, Protection};
#[cfg(target_arch = "x86_64")]
pub(crate) use arch::inline_tls_calls;
pub(crate) use arch::{resolve_tls_descriptor, suspend, tls_get_addr};
use context::{Header, STACK_BYTES};
pub(crate) use context::{Scheduler, StackPointer};

/// The inaccessible bottom of a stack, which catches overflows. The rest has room for CUDA's limit
/// on a thread's local memory, 512 KiB, and for the C library.
const GUARD_BYTES: usize = 256 << 10;

pub(crate) struct Stack {
    _mapping: Mapping,
    top: StackTop,
}

/// The address of a stack's header, from which a scheduler makes the stack pointers that it
/// returns.
#[derive(Clone, Copy, Default)]
pub(crate) struct StackTop(usize);

impl Stack {
    pub(crate) fn new() -> Result<Self> {
        let mut mapping = Mapping::reserve(2 * STACK_BYTES)?;
        let start = mapping.address().next_multiple_of(STACK_BYTES);
        let offset = start - mapping.address();
        mapping.protect(offset + GUARD_BYTES..offset + STACK_BYTES, Protection::Data)?;
        Ok(Self {
            _mapping: mapping,
            top: StackTop(start + STACK_BYTES - size_of::<Header>()),
        })
    }

    pub(crate) fn top(&self) -> StackTop {
        self.top
    }

    /// Runs whatever the scheduler chooses, until it chooses [`StackTop::leave`].
    ///
    /// # Safety
    ///
    /// The scheduler must return only pointers that it has just made from this stack's top. The
    /// code that they lead to must be sound to run with its module's thread-local variables at
    /// `storage`.
    pub(crate) unsafe fn run<S: Scheduler>(&mut self, scheduler: &mut S, storage: usize) {
        let header = self.top.0 as *mut Header;
        // SAFETY: the header lies in this stack's writable memory, and holds a scheduler of type
        // `S` that outlives the call. The caller guarantees that what it chooses is sound to run.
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

impl StackTop {
    /// Returns the value that a module passes to [`suspend`].
    pub(crate) fn fiber(self) -> *const c_void {
        self.0 as _
    }

    /// Prepares a call of `function(first, second, second)` as a new thread.
    ///
    /// # Safety
    ///
    /// The caller must be the scheduler that this stack is running, inside [`Scheduler::switch`].
    #[inline]
    pub(crate) unsafe fn start<S: Scheduler>(
        self,
        function: usize,
        [first, second]: [usize; 2],
    ) -> StackPointer {
        let registers = arch::starting::<S>([function, first, second, self.0]);
        let pointer = self.0 - size_of_val(&registers);
        // SAFETY: the registers lie just below the header, and no thread is using the stack during
        // a switch.
        unsafe { std::ptr::write(pointer as *mut _, registers) };
        StackPointer(pointer)
    }

    /// Returns the stack pointer that makes [`Stack::run`] return.
    ///
    /// # Safety
    ///
    /// The caller must be the scheduler that this stack is running.
    pub(crate) unsafe fn leave(self) -> StackPointer {
        // SAFETY: `Stack::run` has written the header.
        StackPointer(unsafe { (*(self.0 as *const Header)).host })
    }
}
