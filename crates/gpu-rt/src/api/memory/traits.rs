//! The traits that let a call accept any flat buffer or view, and the constructors of [`Access`].

use bytemuck::Pod;

use super::view::{View, ViewMut};
use crate::runtime::access::{Access, Region};

pub(crate) mod sealed {
    use super::Region;

    pub trait Sealed {
        /// Returns the region of the allocation that this covers, and its number of elements.
        fn extent(&self) -> (Region<'_>, usize);
    }
}

/// Memory that a device can read: a flat buffer of any kind, a view, or a reference to one.
///
/// This trait is sealed.
pub trait Memory: sealed::Sealed {
    /// The type of the elements.
    type Element: Pod;

    /// Returns a view of all of the memory, from which generic code can get its length, its address
    /// or a part of it.
    fn as_view(&self) -> View<'_, Self::Element> {
        let (region, len) = self.extent();
        View::at(region, len)
    }
}

/// Memory that a device may write: a `&mut` reference to a buffer, or a [`ViewMut`].
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not allow writing",
    note = "pass `&mut buffer`, or `buffer.read_only()` if the kernel only omits `const`"
)]
pub trait MemoryMut: Memory {}

impl<M: Memory> sealed::Sealed for &M {
    #[inline]
    fn extent(&self) -> (Region<'_>, usize) {
        M::extent(self)
    }
}

impl<M: Memory> sealed::Sealed for &mut M {
    #[inline]
    fn extent(&self) -> (Region<'_>, usize) {
        M::extent(self)
    }
}

impl<M: Memory> Memory for &M {
    type Element = M::Element;
}

impl<M: Memory> Memory for &mut M {
    type Element = M::Element;
}

impl<M: MemoryMut> MemoryMut for &mut M {}

impl<T: Pod> sealed::Sealed for View<'_, T> {
    #[inline]
    fn extent(&self) -> (Region<'_>, usize) {
        (self.region(), self.len())
    }
}

impl<T: Pod> sealed::Sealed for ViewMut<'_, T> {
    #[inline]
    fn extent(&self) -> (Region<'_>, usize) {
        self.0.extent()
    }
}

impl<T: Pod> Memory for View<'_, T> {
    type Element = T;
}

impl<T: Pod> Memory for ViewMut<'_, T> {
    type Element = T;
}

impl<T: Pod> MemoryMut for ViewMut<'_, T> {}

impl<'a> Access<'a> {
    /// Declares that the work only reads `memory`.
    pub fn read(memory: &'a impl Memory) -> Self {
        memory.extent().0.read()
    }

    /// Declares that the work may write `memory`.
    ///
    /// A shared reference is enough, since ordering depends on what is declared and not on borrows.
    pub fn write(memory: &'a impl Memory) -> Self {
        memory.extent().0.written()
    }

    /// Declares that the work writes all of `memory` and reads none of it.
    ///
    /// Like a copy or a fill, such work makes memory readable again after [failed
    /// work](crate::Outcome) was meant to write it.
    pub fn overwrite(memory: &'a impl Memory) -> Self {
        memory.extent().0.overwritten()
    }
}
