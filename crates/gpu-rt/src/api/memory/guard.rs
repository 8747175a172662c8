//! The guards through which the host sees memory that devices can reach.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;
use gpu_rt_hal::Result;

use super::View;
use crate::runtime::alloc::Allocation;
use crate::runtime::graph;

impl<T: Pod> View<'_, T> {
    /// The elements, where the host sees them if it can. They may be in a device's hands.
    pub(crate) fn on_host(self) -> *mut [T] {
        let region = self.region();
        let address = region.allocation.place().1 + region.offset;
        let start = NonNull::new(address as *mut T).unwrap_or(NonNull::dangling());
        std::ptr::slice_from_raw_parts_mut(start.as_ptr(), self.len())
    }
}

pub(super) struct Guard<'a, T> {
    view: View<'a, T>,
    allocation: &'a Allocation,
    write: bool,
    /// A guard may cross threads only as references to its elements may.
    elements: PhantomData<(&'a T, &'a mut T)>,
}

impl<'a, T: Pod> Guard<'a, T> {
    /// # Safety
    ///
    /// The host can see the memory. For a write, its only buffer is borrowed exclusively.
    pub(super) unsafe fn take(view: View<'a, T>, write: bool) -> Result<Self> {
        let region = view.region();
        region.allocation.context().check()?;
        let access = region.access(write);
        graph::check_host_access(&access)?;
        // Work is refused from here on, so what is pending now is all that there will be.
        access.take_guard(|| Self {
            view,
            allocation: region.allocation,
            write,
            elements: PhantomData,
        })
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.allocation.remove_guard(self.write);
    }
}

/// The elements of a pinned, registered or managed buffer, as a slice.
pub struct ReadGuard<'a, T>(pub(super) Guard<'a, T>);

/// The elements of a pinned, registered or managed buffer, as a mutable slice.
pub struct WriteGuard<'a, T>(pub(super) Guard<'a, T>);

impl<T: Pod> Deref for ReadGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: earlier writes are complete, and later ones are refused while this guard lives.
        unsafe { &*self.0.view.on_host() }
    }
}

impl<T: Pod> Deref for WriteGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: earlier work is complete, and later work is refused while this guard lives.
        unsafe { &*self.0.view.on_host() }
    }
}

impl<T: Pod> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the guard borrows the buffer exclusively.
        unsafe { &mut *self.0.view.on_host() }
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

/// For a buffer that the host can see, and that is its allocation's only one.
macro_rules! host_visible {
    ($name:ident) => {
        impl<T: Pod> $name<T> {
            /// Waits for queued work that writes this memory, then lets the host read it.
            ///
            /// While the guard lives, work that would write the memory is refused. It is an error if
            /// [failed work](crate::Outcome) has left its mark there.
            pub fn read(&self) -> Result<$crate::ReadGuard<'_, T>> {
                // SAFETY: the host can see this kind of memory.
                let take = || unsafe { super::guard::Guard::take(self.view(), false) };
                during(concat!(stringify!($name), "::read"), take).map(super::guard::ReadGuard)
            }

            /// Waits for all queued work on this memory, then lets the host change it.
            ///
            /// While the guard lives, all work on the memory is refused, a graph's replay included.
            /// It can read too, so it fails as [`read`](Self::read) does.
            pub fn write(&mut self) -> Result<$crate::WriteGuard<'_, T>> {
                // SAFETY: the host can see this kind of memory, and the buffer is borrowed exclusively.
                let take = || unsafe { super::guard::Guard::take(self.view(), true) };
                during(concat!(stringify!($name), "::write"), take).map(super::guard::WriteGuard)
            }
        }
    };
}
pub(super) use host_visible;

/// Gives new memory its first contents: these values, or else zeros.
///
/// # Safety
///
/// The host can see the memory, nothing else is using it, and any values are as many as it holds.
pub(super) unsafe fn initialise<T: Pod>(view: View<'_, T>, values: Option<&[T]>) {
    let start = view.on_host().cast::<T>();
    // SAFETY: the caller's promise is the one needed.
    unsafe {
        match values {
            Some(values) => start.copy_from_nonoverlapping(values.as_ptr(), view.len()),
            None => start.write_bytes(0, view.len()),
        }
    }
}
