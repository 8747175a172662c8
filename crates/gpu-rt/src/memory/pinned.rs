//! Host memory that devices can reach, and the guards through which the host sees it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::{View, ViewMut, owned_memory};
use crate::alloc::{Allocation, Arena, Want};
use crate::error::{Result, during};
use crate::recording;

/// Page-locked host memory. Copies to and from it are asynchronous and run at the link's full rate.
///
/// Make one with [`Device::pinned_zeroed`](crate::Device::pinned_zeroed). Every device of the same
/// backend can copy it and pass it to kernels. The host sees it through [`read`](Self::read) and
/// [`write`](Self::write).
pub struct PinnedBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

owned_memory!(PinnedBuffer);

impl<T: Pod> PinnedBuffer<T> {
    /// # Safety
    ///
    /// No element is read before it is written.
    pub(crate) unsafe fn uninit(arena: &Arc<Arena>, len: usize) -> Result<Self> {
        let allocation = arena.allocate(Allocation::bytes_for::<T>(len)?, Want::Idle)?;
        // The host will wait for it, and should not then wait for the rest of a stream's queue.
        allocation.usage().is_shared = true;
        Ok(Self {
            allocation,
            len,
            element: PhantomData,
        })
    }

    /// The elements. Without a guard they may be in a device's hands.
    pub(crate) fn elements(&self) -> *mut [T] {
        let start =
            NonNull::new(self.allocation.address() as *mut T).unwrap_or(NonNull::dangling());
        std::ptr::slice_from_raw_parts_mut(start.as_ptr(), self.len)
    }

    /// Waits for queued work that writes this memory, then lets the host read it.
    ///
    /// While the guard lives, work that would write the memory is refused.
    pub fn read(&self) -> Result<ReadGuard<'_, T>> {
        during("PinnedBuffer::read", || self.guard(false).map(ReadGuard))
    }

    /// Waits for all queued work on this memory, then lets the host change it.
    ///
    /// While the guard lives, all work on the memory is refused, a graph's replay included.
    pub fn write(&mut self) -> Result<WriteGuard<'_, T>> {
        during("PinnedBuffer::write", || self.guard(true).map(WriteGuard))
    }

    /// A guard for writing is taken only through `&mut self`.
    fn guard(&self, write: bool) -> Result<Guard<'_, T>> {
        self.allocation.context().check()?;
        let region = self.view().region();
        let access = if write {
            region.written()
        } else {
            region.read()
        };
        recording::check_host_access(&access)?;

        // Work is refused from here on, so what is pending now is all that there will be.
        let pending = access.pending_conflicts(&mut self.allocation.add_guard(write));
        let guard = Guard {
            buffer: self,
            write,
            elements: PhantomData,
        };
        pending.iter().try_for_each(|work| work.wait())?;
        Ok(guard)
    }
}

struct Guard<'a, T> {
    buffer: &'a PinnedBuffer<T>,
    write: bool,
    /// A guard may cross threads only as references to its elements may.
    elements: PhantomData<(&'a T, &'a mut T)>,
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.buffer.allocation.remove_guard(self.write);
    }
}

/// The elements of a [`PinnedBuffer`], as a slice.
pub struct ReadGuard<'a, T>(Guard<'a, T>);

/// The elements of a [`PinnedBuffer`], as a mutable slice.
pub struct WriteGuard<'a, T>(Guard<'a, T>);

impl<T: Pod> Deref for ReadGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: earlier writes are complete, and later ones are refused while this guard lives.
        unsafe { &*self.0.buffer.elements() }
    }
}

impl<T: Pod> Deref for WriteGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: earlier work is complete, and later work is refused while this guard lives.
        unsafe { &*self.0.buffer.elements() }
    }
}

impl<T: Pod> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the guard borrows the buffer exclusively.
        unsafe { &mut *self.0.buffer.elements() }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for ReadGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for WriteGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}
