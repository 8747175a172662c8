//! Stacks for fibers.
//!
//! A block can need a thousand, on every core. A mapping with a guard page for each would pass the
//! system's limit on mappings, so on Linux they are cut from larger ones.

#[cfg(not(target_os = "linux"))]
pub(super) use corosensei::stack::DefaultStack as FiberStack;
#[cfg(target_os = "linux")]
pub(super) use slab::{FiberStack, allocate};

/// CUDA's limit on a thread's local memory, and room for the C library.
const STACK_BYTES: usize = (512 + 128) << 10;

#[cfg(not(target_os = "linux"))]
pub(super) fn allocate() -> std::io::Result<Vec<FiberStack>> {
    Ok(vec![FiberStack::new(STACK_BYTES)?])
}

#[cfg(target_os = "linux")]
mod slab {
    use std::num::NonZeroUsize;
    use std::rc::Rc;

    use corosensei::stack::{Stack, StackPointer};

    use super::STACK_BYTES;

    const STACKS_PER_SLAB: usize = 32;
    const SLAB_BYTES: usize = STACKS_PER_SLAB * STACK_BYTES;
    const GUARD_BYTES: usize = 64 << 10;
    /// Since Linux 6.13: makes pages fault without splitting their mapping.
    const MADV_GUARD_INSTALL: libc::c_int = 102;
    /// Stacks that all started at one offset would compete for the same few cache sets.
    const STAGGER_BYTES: usize = 448;

    struct Slab(NonZeroUsize);

    impl Drop for Slab {
        fn drop(&mut self) {
            // SAFETY: this is the mapping that `allocate` made, and its last stack is gone.
            unsafe { libc::munmap(self.0.get() as _, SLAB_BYTES) };
        }
    }

    pub(in crate::backend::cpu) struct FiberStack {
        slab: Rc<Slab>,
        index: usize,
    }

    // SAFETY: each stack is its own aligned part of a live mapping. Older systems install no guard;
    // only kernel code can overflow a stack, and staying within it is the launcher's duty.
    unsafe impl Stack for FiberStack {
        fn base(&self) -> StackPointer {
            self.limit()
                .saturating_add(STACK_BYTES - self.index * STAGGER_BYTES)
        }

        fn limit(&self) -> StackPointer {
            self.slab.0.saturating_add(self.index * STACK_BYTES)
        }
    }

    pub(in crate::backend::cpu) fn allocate() -> std::io::Result<Vec<FiberStack>> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: a new mapping, at an address of the system's choosing, affects no other memory.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), SLAB_BYTES, protection, flags, -1, 0) };
        let mapped = NonZeroUsize::new(start as usize).filter(|_| start != libc::MAP_FAILED);
        let slab = Rc::new(Slab(mapped.ok_or_else(std::io::Error::last_os_error)?));
        // SAFETY: the advice covers parts of the new mapping, and may be refused without harm.
        unsafe {
            libc::madvise(start, SLAB_BYTES, libc::MADV_NOHUGEPAGE);
            for index in 0..STACKS_PER_SLAB {
                libc::madvise(
                    start.add(index * STACK_BYTES),
                    GUARD_BYTES,
                    MADV_GUARD_INSTALL,
                );
            }
        }
        Ok((0..STACKS_PER_SLAB)
            .map(|index| FiberStack {
                slab: Rc::clone(&slab),
                index,
            })
            .collect())
    }
}
