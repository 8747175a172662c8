//! The traits for the two sides of a copy. Each turns its value into a [`Window`].

use bytemuck::Pod;

use crate::api::memory::{Memory, MemoryMut, PitchedBuffer, Window, WindowMut};
use crate::api::texture::{Array, Texel};

mod sealed {
    use super::{Window, WindowMut};

    pub trait Source<T> {
        fn source(&self) -> Window<'_, T>;
    }

    pub trait Target<T> {
        fn target(&mut self) -> WindowMut<'_, T>;
    }
}

/// A source for [`Stream::copy`](crate::Stream::copy) and for downloads.
///
/// It is implemented for any [`Memory`], for a [`Window`], and for a reference to a [`WindowMut`],
/// a [`PitchedBuffer`], an [`Array`], a slice, a Rust array or a `Vec`.
///
/// This trait is sealed.
pub trait CopySource<T>: sealed::Source<T> {}

/// A destination for [`Stream::copy`](crate::Stream::copy) and
/// [`Stream::fill`](crate::Stream::fill).
///
/// It is implemented for any [`MemoryMut`], for a [`WindowMut`], and for a mutable reference to a
/// `WindowMut`, a [`PitchedBuffer`], an [`Array`], a slice, a Rust array or a `Vec`.
///
/// This trait is sealed.
pub trait CopyTarget<T>: sealed::Target<T> {}

impl<T, S: sealed::Source<T>> CopySource<T> for S {}
impl<T, S: sealed::Target<T>> CopyTarget<T> for S {}

/// Makes each listed type a [`CopySource`]. The closure converts it to a window.
macro_rules! sources {
    ($([$($generics:tt)*] $source:ty => $element:ty, |$value:ident| $window:expr;)*) => {$(
        impl<$($generics)*> sealed::Source<$element> for $source {
            #[inline]
            fn source(&self) -> Window<'_, $element> {
                let $value = self;
                $window
            }
        }
    )*};
}

/// Makes each listed type a [`CopyTarget`]. The closure converts it to a window.
macro_rules! targets {
    ($([$($generics:tt)*] $target:ty => $element:ty, |$value:ident| $window:expr;)*) => {$(
        impl<$($generics)*> sealed::Target<$element> for $target {
            #[inline]
            fn target(&mut self) -> WindowMut<'_, $element> {
                let $value = self;
                WindowMut::of($window)
            }
        }
    )*};
}

#[inline]
fn flat<M: Memory>(memory: &M) -> Window<'_, M::Element> {
    let (region, len) = memory.extent();
    Window::of_region(region, len)
}

sources! {
    [M: Memory] M => M::Element, |memory| flat(memory);
    [T: Pod] Window<'_, T> => T, |window| *window;
    [T: Pod] &WindowMut<'_, T> => T, |window| window.0;
    [T: Pod] &PitchedBuffer<T> => T, |buffer| buffer.whole();
    [T: Texel] &Array<T> => T, |array| array.whole(0);
    [T: Pod] &[T] => T, |slice| Window::over_host(*slice);
    [T: Pod] &Vec<T> => T, |vec| Window::over_host(&vec[..]);
    [T: Pod, const N: usize] &[T; N] => T, |array| Window::over_host(&array[..]);
}

targets! {
    [M: MemoryMut] M => M::Element, |memory| flat(&*memory);
    [T: Pod] WindowMut<'_, T> => T, |window| window.0;
    [T: Pod] &mut WindowMut<'_, T> => T, |window| window.0;
    [T: Pod] &mut PitchedBuffer<T> => T, |buffer| buffer.whole();
    [T: Texel] &mut Array<T> => T, |array| array.whole(0);
    [T: Pod] &mut [T] => T, |slice| Window::over_host(&raw mut **slice);
    [T: Pod] &mut Vec<T> => T, |vec| Window::over_host(&raw mut vec[..]);
    [T: Pod, const N: usize] &mut [T; N] => T, |array| Window::over_host(&raw mut array[..]);
}
