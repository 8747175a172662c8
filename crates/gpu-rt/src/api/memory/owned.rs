//! The methods that every flat, owning buffer type has.

/// Implements the methods and traits for reading a buffer type with the fields `allocation` and
/// `len`. A type that may start inside its allocation also names the method for that offset in
/// bytes. The caller imports `Pod`, `Result` and `View`.
macro_rules! readable_memory {
    ($name:ident $(, $offset:ident)?) => {
        impl<T: Pod> $name<T> {
            /// Returns the number of elements.
            pub fn len(&self) -> usize {
                self.len
            }

            /// Returns whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }

            /// Returns the device that the memory belongs to. See [`View::device`].
            pub fn device(&self) -> &'static $crate::Device {
                self.view().device()
            }

            /// Returns the address that kernels see. See [`View::address`].
            pub fn address(&self) -> u64 {
                self.view().address()
            }

            /// Returns a view of all of the elements.
            #[inline]
            pub fn view(&self) -> View<'_, T> {
                View::of(&self.allocation, self.len)$(.starting_at(self.$offset()))?
            }

            /// Returns a view of a range of elements. See [`View::slice`].
            pub fn slice(&self, range: impl std::ops::RangeBounds<usize>) -> Result<View<'_, T>> {
                self.view().slice(range)
            }

            /// Returns views of the elements before `middle` and of the rest.
            pub fn split_at(&self, middle: usize) -> Result<(View<'_, T>, View<'_, T>)> {
                self.view().split_at(middle)
            }

            /// Views the same bytes as elements of another type. See [`View::cast`].
            pub fn cast<U: Pod>(&self) -> Result<View<'_, U>> {
                self.view().cast()
            }

            /// Views the elements as a 1D, 2D or 3D region. See [`View::shaped`].
            pub fn shaped(
                &self,
                extent: impl Into<$crate::Extent>,
            ) -> Result<$crate::Window<'_, T>> {
                self.view().shaped(extent)
            }

            /// Returns an argument for a kernel that only reads this memory, but does not declare
            /// its pointer `const`. See [`ReadOnly`](crate::ReadOnly).
            pub fn read_only(&self) -> $crate::ReadOnly<'_, T> {
                self.view().read_only()
            }
        }

        impl<T: Pod> $crate::api::memory::sealed::Sealed for $name<T> {
            #[inline]
            fn extent(&self) -> ($crate::runtime::access::Region<'_>, usize) {
                (self.view().region(), self.len)
            }
        }

        impl<T: Pod> $crate::Memory for $name<T> {
            type Element = T;
        }

        impl<T: Pod> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.view().describe(stringify!($name), f)
            }
        }
    };
}
pub(crate) use readable_memory;

/// Like [`readable_memory`], with the methods and traits for writing too. The caller also imports
/// `ViewMut`.
macro_rules! owned_memory {
    ($name:ident $(, $offset:ident)?) => {
        $crate::api::memory::readable_memory!($name $(, $offset)?);

        impl<T: Pod> $name<T> {
            /// Returns a writable view of all of the elements.
            #[inline]
            pub fn view_mut(&mut self) -> ViewMut<'_, T> {
                ViewMut::of(self.view())
            }

            /// Returns a writable view of a range of elements. See [`View::slice`].
            pub fn slice_mut(
                &mut self,
                range: impl std::ops::RangeBounds<usize>,
            ) -> Result<ViewMut<'_, T>> {
                self.view_mut().slice_mut(range)
            }

            /// Splits at `middle` into two views that different streams can write at the same time.
            pub fn split_at_mut(
                &mut self,
                middle: usize,
            ) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
                self.view_mut().split_at_mut(middle)
            }

            /// Like [`cast`](Self::cast), for writing.
            pub fn cast_mut<U: Pod>(&mut self) -> Result<ViewMut<'_, U>> {
                self.view_mut().cast_mut()
            }

            /// Like [`shaped`](Self::shaped), for writing.
            pub fn shaped_mut(
                &mut self,
                extent: impl Into<$crate::Extent>,
            ) -> Result<$crate::WindowMut<'_, T>> {
                self.view_mut().shaped_mut(extent)
            }

            /// Returns an argument that can be passed to one launch several times. See
            /// [`Alias`](crate::Alias).
            pub fn alias(&mut self) -> $crate::Alias<'_, T> {
                self.view_mut().alias()
            }
        }

        impl<T: Pod> $crate::MemoryMut for $name<T> {}
    };
}
pub(crate) use owned_memory;
