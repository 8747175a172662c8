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

/// A range of a buffer, for reading. Work on ranges that do not overlap can run at the same time.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    allocation: &'a Arc<Allocation>,
    offset: usize,
    len: usize,
    element: PhantomData<fn() -> T>,
}

/// A range of a buffer, for writing.
///
/// Its methods consume it, so that their results last as long as it would have. To keep it, call
/// them on [`view_mut`](Self::view_mut), or pass `&mut view`.
pub struct ViewMut<'a, T>(pub(super) View<'a, T>);

/// An exclusive borrow that can be copied, for kernels that work in place.
///
/// It suits both `*const T` and `*mut T`, and always counts as a write.
#[derive(Clone, Copy)]
pub struct Alias<'a, T>(pub(crate) View<'a, T>);

/// A shared borrow that suits a `*mut T` parameter, for kernels that omit `const`.
///
/// It counts as a read. That the kernel does not write it is part of the launch's contract.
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

    /// The region is `len` aligned elements.
    pub(crate) fn at(region: Region<'a>, len: usize) -> Self {
        Self {
            offset: region.offset,
            ..Self::of(region.allocation, len)
        }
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

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the device on which the memory was allocated, registered or imported.
    ///
    /// This fails only where no device may be used: in a callback, in a forked child, or while the
    /// process exits.
    pub fn device(&self) -> Result<Device> {
        during("device", || Device::of(self.allocation.context()))
    }

    /// The address that kernels see, for pointer tables and structs. An empty buffer's is zero.
    ///
    /// Work that reaches memory this way must declare an [`Access`](crate::Access) to it.
    pub fn address(&self) -> u64 {
        self.region().address() as u64
    }

    /// A range of elements. One that is reversed or out of bounds is an error.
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

    /// The elements before `middle`, and the rest.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        during("split_at", || {
            Ok((self.slice(..middle)?, self.slice(middle..)?))
        })
    }

    /// The same bytes as another type. They must be a whole number of `U`, and aligned for it.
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

    /// For a kernel that omits `const`; see [`ReadOnly`].
    pub fn read_only(self) -> ReadOnly<'a, T> {
        ReadOnly(self)
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    #[inline]
    pub(crate) fn of(view: View<'a, T>) -> Self {
        Self(view)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the device that the memory belongs to. See [`View::device`].
    pub fn device(&self) -> Result<Device> {
        self.0.device()
    }

    /// The address that kernels see; see [`View::address`].
    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// The same range, for reading.
    pub fn view(&self) -> View<'_, T> {
        self.0
    }

    /// The same range, borrowed for a shorter time.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0)
    }

    /// A range of elements; see [`View::slice`].
    pub fn slice_mut(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// Two parts that different streams can write at the same time.
    pub fn split_at_mut(self, middle: usize) -> Result<(Self, Self)> {
        let (before, rest) = self.0.split_at(middle)?;
        Ok((Self(before), Self(rest)))
    }

    /// The same bytes as another type; see [`View::cast`].
    pub fn cast_mut<U: Pod>(self) -> Result<ViewMut<'a, U>> {
        self.0.cast().map(ViewMut)
    }

    /// For passing it to one launch several times; see [`Alias`].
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
