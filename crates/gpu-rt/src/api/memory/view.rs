//! Borrowed ranges of a buffer.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::{Error, Result, during};

use crate::api::device::Device;
use crate::runtime::access::Region;
use crate::runtime::alloc::{Allocation, ELEMENT_ALIGNMENT};

/// A borrowed range of a buffer, for reading.
///
/// Work on ranges that do not overlap can run at the same time.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    allocation: &'a Arc<Allocation>,
    offset: usize,
    len: usize,
    element: PhantomData<fn() -> T>,
}

/// A borrowed range of a buffer, for writing.
///
/// Most methods consume the view, so that their results can borrow the buffer for just as long. To
/// keep the view, call them on [`view_mut`](Self::view_mut), or pass `&mut view`.
pub struct ViewMut<'a, T>(pub(super) View<'a, T>);

/// A writable view that can be copied, so that one launch can take the same memory as both input
/// and output.
///
/// It matches both `*const T` and `*mut T` parameters, and always counts as a write.
#[derive(Clone, Copy)]
pub struct Alias<'a, T>(pub(crate) View<'a, T>);

/// A read-only view that matches a `*mut T` parameter, for kernels that omit `const`.
///
/// It counts as a read. The launch's safety contract requires that the kernel does not write it.
#[derive(Clone, Copy)]
pub struct ReadOnly<'a, T>(pub(crate) View<'a, T>);

impl<'a, T: Pod> View<'a, T> {
    #[inline]
    pub(crate) fn of(allocation: &'a Arc<Allocation>, len: usize) -> Self {
        Self {
            allocation,
            offset: 0,
            len,
            element: PhantomData,
        }
    }

    /// Views a region that holds `len` aligned elements.
    pub(crate) fn at(region: Region<'a>, len: usize) -> Self {
        Self::of(region.allocation, len).starting_at(region.offset)
    }

    /// Moves the view to `offset` bytes into its allocation.
    #[inline]
    pub(super) fn starting_at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    #[inline]
    pub(crate) fn region(self) -> Region<'a> {
        Region {
            allocation: self.allocation,
            offset: self.offset,
            bytes: self.len * size_of::<T>(),
        }
    }

    pub(crate) fn describe(self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.allocation.context();
        write!(
            f,
            "{name}<{}>({} elements on {device})",
            type_name::<T>(),
            self.len
        )
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the device on which the memory was allocated, registered or imported.
    pub fn device(&self) -> &'static Device {
        Device::of(self.allocation.context())
    }

    /// Returns the address that kernels see, for use in pointer tables and structs. A buffer that
    /// was allocated empty has the address zero.
    ///
    /// Work that reaches the memory through this address must declare an [`Access`](crate::Access)
    /// to it.
    pub fn address(&self) -> u64 {
        self.region().address() as u64
    }

    /// Returns a view of a range of elements. Fails if the range is reversed or out of bounds.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        // Wider than `usize`, so that no bound can overflow.
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        during("slice", || {
            if start > end || end > self.len as u128 {
                let len = self.len;
                return Err(Error::invalid(format!(
                    "{start}..{end} is not a range of {len} elements"
                )));
            }
            let offset = self.offset + start as usize * size_of::<T>();
            Ok(Self {
                offset,
                len: (end - start) as usize,
                ..self
            })
        })
    }

    /// Returns views of the elements before `middle` and of the rest. Fails if `middle` is past the
    /// end.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        during("split_at", || {
            Ok((self.slice(..middle)?, self.slice(middle..)?))
        })
    }

    /// Views the same bytes as elements of type `U`. Fails unless the bytes are a whole number of
    /// `U` and are aligned for it.
    pub fn cast<U: Pod>(self) -> Result<View<'a, U>> {
        let Region {
            allocation,
            offset,
            bytes,
        } = self.region();
        let (size, alignment) = (size_of::<U>(), align_of::<U>());
        during("cast", || {
            let problem = if size == 0 || bytes % size != 0 {
                format!("{bytes} bytes are not a whole number of {size}-byte elements")
            } else if !self.region().address().is_multiple_of(alignment)
                || alignment > ELEMENT_ALIGNMENT
            {
                format!("the view, {offset} bytes into its buffer, is not aligned to {alignment}")
            } else {
                return Ok(View {
                    allocation,
                    offset,
                    len: bytes / size,
                    element: PhantomData,
                });
            };
            Err(Error::invalid(format!(
                "cannot see {} as {}: {problem}",
                type_name::<T>(),
                type_name::<U>()
            )))
        })
    }

    /// Returns an argument for a kernel that only reads this memory, but does not declare its
    /// pointer `const`. See [`ReadOnly`].
    pub fn read_only(self) -> ReadOnly<'a, T> {
        ReadOnly(self)
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    #[inline]
    pub(crate) fn of(view: View<'a, T>) -> Self {
        Self(view)
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Returns whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the device that the memory belongs to. See [`View::device`].
    pub fn device(&self) -> &'static Device {
        self.0.device()
    }

    /// Returns the address that kernels see. See [`View::address`].
    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// Returns a read-only view of the same range.
    pub fn view(&self) -> View<'_, T> {
        self.0
    }

    /// Reborrows the view, so that it can be used again after a call that consumes the result.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0)
    }

    /// Returns a writable view of a range of elements. See [`View::slice`].
    pub fn slice_mut(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// Splits at `middle` into two views that different streams can write at the same time.
    pub fn split_at_mut(self, middle: usize) -> Result<(Self, Self)> {
        let (before, rest) = self.0.split_at(middle)?;
        Ok((Self(before), Self(rest)))
    }

    /// Views the same bytes as elements of another type. See [`View::cast`].
    pub fn cast_mut<U: Pod>(self) -> Result<ViewMut<'a, U>> {
        self.0.cast().map(ViewMut)
    }

    /// Returns an argument that can be passed to one launch several times. See [`Alias`].
    pub fn alias(self) -> Alias<'a, T> {
        Alias(self.0)
    }
}

impl<T: Pod> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("View", f)
    }
}

macro_rules! debug_as_view {
    ($($name:ident),*) => {$(
        impl<T: Pod> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.describe(stringify!($name), f)
            }
        }
    )*};
}
debug_as_view!(ViewMut, Alias, ReadOnly);
