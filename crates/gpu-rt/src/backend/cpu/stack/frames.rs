//! The frames of a block's waiting threads, while other threads have the stack.

use std::collections::TryReserveError;

use super::{StackPointer, Top};

/// The unit of copying. A stack's top is aligned to it.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

#[derive(Default)]
pub(in crate::backend::cpu) struct SavedFrames {
    /// A slot for each thread, as long as the deepest that has waited needed.
    lines: Vec<Line>,
    slot_lines: usize,
    /// By rank.
    pointers: Vec<usize>,
}

impl SavedFrames {
    /// Forgets all frames, and prepares for a block of this size.
    pub(in crate::backend::cpu) fn reset(&mut self, threads: usize) {
        self.slot_lines = 0;
        self.pointers.resize(threads, 0);
    }

    pub(in crate::backend::cpu) fn bytes(&self) -> usize {
        self.lines.len() * size_of::<Line>()
    }

    /// # Safety
    ///
    /// The thread has just stopped at `pointer`, on the stack with that top.
    #[inline(always)]
    pub(in crate::backend::cpu) unsafe fn save(
        &mut self,
        thread: usize,
        top: Top,
        StackPointer(pointer): StackPointer,
    ) -> Result<(), TryReserveError> {
        let (start, count) = lines_above(pointer, top);
        if count > self.slot_lines {
            self.widen(count)?;
        }
        self.pointers[thread] = pointer;
        // SAFETY: the lines are on the stack, and the thread's slot has room for them.
        unsafe { copy(start, self.slot(thread), count) };
        Ok(())
    }

    /// # Safety
    ///
    /// The thread was saved from the stack with that top, which no thread is using now.
    #[inline(always)]
    pub(in crate::backend::cpu) unsafe fn restore(
        &mut self,
        thread: usize,
        top: Top,
    ) -> StackPointer {
        let pointer = self.pointers[thread];
        let (start, count) = lines_above(pointer, top);
        // SAFETY: these are the lines that `save` copied.
        unsafe { copy(self.slot(thread), start, count) };
        StackPointer(pointer)
    }

    #[inline(always)]
    fn slot(&mut self, thread: usize) -> *mut Line {
        (self.lines.as_mut_ptr()).wrapping_add(thread * self.slot_lines)
    }

    #[cold]
    fn widen(&mut self, needed: usize) -> Result<(), TryReserveError> {
        let (old, threads) = (self.slot_lines, self.pointers.len());
        // Growing by half keeps a recursion that waits at every level from moving the slots each time.
        let new = needed.max(old + old / 2);
        let missing = (threads * new).saturating_sub(self.lines.len());
        self.lines.try_reserve_exact(missing)?;
        self.lines
            .extend(std::iter::repeat_n(Line([0; 64]), missing));
        for thread in (1..threads).rev().filter(|_| old > 0) {
            (self.lines).copy_within(thread * old..(thread + 1) * old, thread * new);
        }
        self.slot_lines = new;
        Ok(())
    }
}

#[inline(always)]
fn lines_above(pointer: usize, Top(top): Top) -> (*mut Line, usize) {
    let start = pointer & !(size_of::<Line>() - 1);
    (start as *mut Line, (top - start) / size_of::<Line>())
}

/// # Safety
///
/// Both have `count` lines, and they do not overlap.
#[inline(always)]
unsafe fn copy(from: *const Line, to: *mut Line, count: usize) {
    // SAFETY: the caller vouches for both.
    unsafe { std::ptr::copy_nonoverlapping(from, to, count) }
}
