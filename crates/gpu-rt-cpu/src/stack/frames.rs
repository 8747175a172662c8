//! The frames of a block's waiting threads, while other threads have the stack.

use std::collections::TryReserveError;

#[cfg(target_arch = "x86_64")]
use super::arch::Copier;
use super::{StackPointer, Top};

/// The unit of copying. A stack's top is aligned to it.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Line([u8; LINE_BYTES]);
const LINE_BYTES: usize = 32;

/// It has a slot for each thread, as long as the deepest that has waited needed.
#[derive(Default)]
pub(crate) struct SavedFrames {
    lines: Vec<Line>,
    slot_bytes: usize,
    /// By rank.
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

    /// Makes room for frames that reach down to `pointer`, and gives the lowest pointer that there is room for.
    pub(crate) fn make_room(
        &mut self,
        Top(top): Top,
        pointer: StackPointer,
    ) -> Result<StackPointer, TryReserveError> {
        let (old, needed) = (
            self.slot_bytes / LINE_BYTES,
            (top - pointer.0).div_ceil(LINE_BYTES),
        );
        if needed > old {
            // Growing by half keeps a recursion that waits at every level from moving the slots each time.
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

    /// # Safety
    ///
    /// The thread has just stopped at `pointer`, on the stack with that top, and there is room for it.
    #[inline(always)]
    pub(crate) unsafe fn save(&mut self, thread: usize, Top(top): Top, pointer: StackPointer) {
        self.pointers[thread] = pointer.0;
        let start = pointer.0 & !(LINE_BYTES - 1);
        // SAFETY: the lines are on the stack, and the thread's slot has room for them.
        unsafe { self.copier.copy(start as _, self.slot(thread), top - start) };
    }

    /// # Safety
    ///
    /// The thread was saved from the stack with that top, which no thread is using now.
    #[inline(always)]
    pub(crate) unsafe fn restore(&mut self, thread: usize, Top(top): Top) -> StackPointer {
        let pointer = self.pointers[thread];
        let start = pointer & !(LINE_BYTES - 1);
        // SAFETY: these are the lines that `save` copied.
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
    /// Both have `bytes`, and they do not overlap.
    unsafe fn copy(self, from: *const u8, to: *mut u8, bytes: usize) {
        // SAFETY: the caller vouches for both.
        unsafe { std::ptr::copy_nonoverlapping(from, to, bytes) }
    }
}
