//! The methods that every flat, owning buffer type has.

/// What flat buffers of every kind have in common. Each has an `allocation` and a `len`.
macro_rules! owned_memory {
    ($name:ident) => {
        impl<T: Pod> $name<T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }

            /// Returns the device that the memory belongs to. See [`View::device`].
            pub fn device(&self) -> Result<$crate::Device> {
                self.view().device()
            }

            /// The address that kernels see; see [`View::address`].
            pub fn address(&self) -> u64 {
                self.view().address()
            }

            /// All of it, for reading.
            #[inline]
            pub fn view(&self) -> View<'_, T> {
                View::of(&self.allocation, self.len)
            }

            /// All of it, for writing.
            #[inline]
            pub fn view_mut(&mut self) -> ViewMut<'_, T> {
                ViewMut::of(self.view())
            }

            /// A range of elements; see [`View::slice`].
            pub fn slice(&self, range: impl std::ops::RangeBounds<usize>) -> Result<View<'_, T>> {
                self.view().slice(range)
            }

            /// A range of elements, for writing.
            pub fn slice_mut(
                &mut self,
                range: impl std::ops::RangeBounds<usize>,
            ) -> Result<ViewMut<'_, T>> {
                self.view_mut().slice_mut(range)
            }

            /// The elements before `middle`, and the rest.
            pub fn split_at(&self, middle: usize) -> Result<(View<'_, T>, View<'_, T>)> {
                self.view().split_at(middle)
            }

            /// Two parts that different streams can write at the same time.
            pub fn split_at_mut(
                &mut self,
                middle: usize,
            ) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
                self.view_mut().split_at_mut(middle)
            }

            /// The same bytes as another type; see [`View::cast`].
            pub fn cast<U: Pod>(&self) -> Result<View<'_, U>> {
                self.view().cast()
            }

            /// The same bytes as another type, for writing.
            pub fn cast_mut<U: Pod>(&mut self) -> Result<ViewMut<'_, U>> {
                self.view_mut().cast_mut()
            }

            /// The same elements as rows and slices; see [`View::shaped`].
            pub fn shaped(
                &self,
                extent: impl Into<$crate::Extent>,
            ) -> Result<$crate::Window<'_, T>> {
                self.view().shaped(extent)
            }

            /// The same elements as rows and slices, for writing.
            pub fn shaped_mut(
                &mut self,
                extent: impl Into<$crate::Extent>,
            ) -> Result<$crate::WindowMut<'_, T>> {
                self.view_mut().shaped_mut(extent)
            }

            /// For a kernel that omits `const`; see [`ReadOnly`](crate::ReadOnly).
            pub fn read_only(&self) -> $crate::ReadOnly<'_, T> {
                self.view().read_only()
            }

            /// For passing it to one launch several times; see [`Alias`](crate::Alias).
            pub fn alias(&mut self) -> $crate::Alias<'_, T> {
                self.view_mut().alias()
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

        impl<T: Pod> $crate::MemoryMut for $name<T> {}

        impl<T: Pod> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.view().describe(stringify!($name), f)
            }
        }
    };
}
pub(crate) use owned_memory;
