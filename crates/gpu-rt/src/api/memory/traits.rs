//! The traits by which calls accept any flat buffer or view, and declaring access to one.

use bytemuck::Pod;

use super::view::{View, ViewMut};
use crate::runtime::access::{Access, Region};

pub(crate) mod sealed {
    use super::Region;

    pub trait Sealed {
        /// The bytes, and the number of elements in them.
        fn extent(&self) -> (Region<'_>, usize);
    }
}

/// Memory that a device can read: a flat buffer of any kind, a view, or a reference to one.
///
/// This trait is sealed.
pub trait Memory: sealed::Sealed {
    /// The type of its elements.
    type Element: Pod;

    /// All of it, for generic code that needs its length, its address or a part of it.
    fn as_view(&self) -> View<'_, Self::Element> {
        let (region, len) = self.extent();
        View::at(region, len)
    }
}

/// Memory that is handed over for writing: `&mut` of a buffer, or a [`ViewMut`].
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
    /// The work only reads `memory`.
    pub fn read(memory: &'a impl Memory) -> Self {
        memory.extent().0.read()
    }

    /// The work may write `memory`.
    ///
    /// A shared reference will do, since ordering depends on what is declared, not on borrows.
    pub fn write(memory: &'a impl Memory) -> Self {
        memory.extent().0.written()
    }

    /// The work writes all of `memory`, and reads none of it. As a copy or a fill does, that makes
    /// memory good again which [failed work](crate::Outcome) was to write.
    pub fn overwrite(memory: &'a impl Memory) -> Self {
        memory.extent().0.overwritten()
    }
}
