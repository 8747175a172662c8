//! Holds the stack frames of a block's waiting threads while other threads use the stack.

use std::collections::TryReserveError;

#[cfg(target_arch = "x86_64")]
use super::arch::Copier;
use super::{StackPointer, StackTop};

/// The unit of copying. A stack's top is aligned to it.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Line([u8; LINE_BYTES]);
const LINE_BYTES: usize = 32;

/// One slot of saved frames for each thread. Every slot is large enough for the deepest thread that
/// has waited.
#[derive(Default)]
pub(crate) struct SavedFrames {
    lines: Vec<Line>,
    slot_bytes: usize,
    /// Each thread's saved stack pointer, by rank.
    pointers: Vec<usize>,
    copier: Copier,
}

impl SavedFrames {
    /// Forgets all frames, and prepares for a block of this size.
    pub(crate) fn reset(&mut self, threads: usize) {
        self.slot_bytes = 0;
        self.pointers.resize(threads, 0);
    }

    pub(crate) fn bytes(&self) -> usize {
        self.lines.len() * LINE_BYTES
    }

    /// Grows the slots to hold frames down to `pointer`, and returns the lowest pointer that now
    /// fits.
    pub(crate) fn make_room(
        &mut self,
        StackTop(top): StackTop,
        pointer: StackPointer,
    ) -> Result<StackPointer, TryReserveError> {
        let old = self.slot_bytes / LINE_BYTES;
        let needed = (top - pointer.0).div_ceil(LINE_BYTES);
        if needed > old {
            // Growing by half keeps a recursion that waits at every level from moving the slots
            // each time.
            let (new, threads) = (needed.max(old + old / 2), self.pointers.len());
            let missing = (threads * new).saturating_sub(self.lines.len());
            self.lines.try_reserve_exact(missing)?;
            (self.lines).extend(std::iter::repeat_n(Line([0; LINE_BYTES]), missing));
            for thread in (1..threads).rev().filter(|_| old > 0) {
                (self.lines).copy_within(thread * old..(thread + 1) * old, thread * new);
            }
            self.slot_bytes = new * LINE_BYTES;
        }
        Ok(StackPointer(top - self.slot_bytes))
    }

    /// Copies a thread's frames from the stack to its slot.
    ///
    /// # Safety
    ///
    /// The thread must have just stopped at `pointer` on the stack with this top, and `make_room`
    /// must have made room for that pointer.
    #[inline(always)]
    pub(crate) unsafe fn save(
        &mut self,
        thread: usize,
        StackTop(top): StackTop,
        pointer: StackPointer,
    ) {
        self.pointers[thread] = pointer.0;
        let start = pointer.0 & !(LINE_BYTES - 1);
        // SAFETY: the lines are on the stack, and the thread's slot has room for them.
        unsafe { self.copier.copy(start as _, self.slot(thread), top - start) };
    }

    /// Copies a thread's frames back to the stack, and returns its stack pointer.
    ///
    /// # Safety
    ///
    /// The thread must have been saved from the stack with this top, and no thread may be using
    /// that stack.
    #[inline(always)]
    pub(crate) unsafe fn restore(
        &mut self,
        thread: usize,
        StackTop(top): StackTop,
    ) -> StackPointer {
        let pointer = self.pointers[thread];
        let start = pointer & !(LINE_BYTES - 1);
        // SAFETY: `save` copied these same lines into the slot, and no thread is using the stack.
        unsafe { self.copier.copy(self.slot(thread), start as _, top - start) };
        StackPointer(pointer)
    }

    #[inline(always)]
    fn slot(&mut self, thread: usize) -> *mut u8 {
        (self.lines.as_mut_ptr().cast::<u8>()).wrapping_add(thread * self.slot_bytes)
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[derive(Clone, Copy, Default)]
struct Copier {}

#[cfg(not(target_arch = "x86_64"))]
impl Copier {
    /// # Safety
    ///
    /// Both pointers must be valid for `bytes`, and the ranges must not overlap.
    unsafe fn copy(self, from: *const u8, to: *mut u8, bytes: usize) {
        // SAFETY: both ranges are valid and do not overlap, and bytes need no alignment.
        unsafe { std::ptr::copy_nonoverlapping(from, to, bytes) }
    }
}
