//! Windows: borrowed 1D, 2D or 3D regions of any kind of memory, for copies and fills.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use gpu_rt_hal::backend::{Cuboid, Home};
use gpu_rt_hal::{Error, Extent, Origin, Result, during};

use super::{View, ViewMut};
use crate::runtime::access::Region;

/// A 1D, 2D or 3D region for a copy to read, in a slice, a flat or pitched buffer, or an array.
///
/// ```
/// # use gpu_rt::{Device, Window};
/// # let stream = Device::any()?.stream()?;
/// let picture: Vec<u8> = (0..12).collect();
/// let mut tile = stream.zeroed_pitched::<u8>((2, 2))?;
/// stream.copy(Window::from_slice(&picture, (4, 3))?.window((1, 1), (2, 2))?, &mut tile)?;
/// stream.fill(tile.window_mut((0, 1), (1, 1))?, 0)?;
/// assert_eq!(stream.download(&tile)?, [5, 6, 0, 10]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Window<'a, T> {
    pub(crate) cuboid: Cuboid,
    /// The range that work on the window declares as its access, from its first byte to its last.
    /// It is `None` for a slice.
    pub(crate) memory: Option<Region<'a>>,
    extent: Extent,
    /// Whether the window was never given a shape. In a copy, it then takes the other side's shape.
    pub(crate) is_flat: bool,
    elements: PhantomData<&'a [T]>,
}

/// A [`Window`] for a copy or a fill to write.
///
/// [`window_mut`](Self::window_mut) and copies consume it. To keep it, use
/// [`reborrow`](Self::reborrow), or pass `&mut window`.
pub struct WindowMut<'a, T>(pub(crate) Window<'a, T>, PhantomData<&'a mut [T]>);

impl<'a, T: Pod> Window<'a, T> {
    /// Creates a window over a cuboid of `extent` elements, which must stay valid for `'a`.
    #[inline]
    pub(crate) fn new(cuboid: Cuboid, memory: Option<Region<'a>>, extent: Extent) -> Self {
        Self {
            cuboid,
            memory,
            extent,
            is_flat: false,
            elements: PhantomData,
        }
    }

    #[inline]
    fn flat(cuboid: Cuboid, memory: Option<Region<'a>>, len: usize) -> Self {
        Self {
            is_flat: true,
            ..Self::new(cuboid, memory, len.into())
        }
    }

    #[inline]
    pub(crate) fn of_region(region: Region<'a>, len: usize) -> Self {
        Self::flat(region.cuboid(), Some(region), len)
    }

    /// Creates a flat window over host memory, which must stay valid for `'a`.
    #[inline]
    pub(crate) fn over_host(values: *const [T]) -> Self {
        let size = [values.len() * size_of::<T>(), 1, 1];
        Self::flat(
            Cuboid::packed(Home::Host, values.cast::<T>() as usize, size),
            None,
            values.len(),
        )
    }

    /// Views a host slice as a region of size `extent`, with no gaps between rows. Fails unless the
    /// slice has exactly that many elements.
    pub fn from_slice(values: &'a [T], extent: impl Into<Extent>) -> Result<Self> {
        during("Window::from_slice", || {
            Self::over_host(values).shaped(extent.into())
        })
    }

    /// Gives a shape to a flat window.
    pub(crate) fn shaped(self, extent: Extent) -> Result<Self> {
        let (len, count) = (self.len(), extent.count::<T>()?);
        if len != count {
            return Err(Error::invalid(format!(
                "{extent} is {count} elements, and there are {len}"
            )));
        }
        let address = self.cuboid.contiguous().unwrap_or_default();
        Ok(Self::new(
            Cuboid::packed(self.cuboid.home, address, in_bytes::<T>(extent.0)),
            self.memory,
            extent,
        ))
    }

    /// Returns the size in elements along each axis.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.extent.0.iter().product()
    }

    /// Returns the part of size `extent` that starts at `origin`. The part may be empty. Fails
    /// unless it lies wholly inside this window.
    pub fn window(self, origin: impl Into<Origin>, extent: impl Into<Extent>) -> Result<Self> {
        let (origin, extent): (Origin, Extent) = (origin.into(), extent.into());
        let whole = self.extent;
        let fits = |axis: usize| {
            whole.0[axis]
                .checked_sub(origin.0[axis])
                .is_some_and(|room| extent.0[axis] <= room)
        };
        if !(0..3).all(fits) {
            return during("window", || {
                Err(Error::invalid(format!(
                    "{extent} elements at {origin:?} are not inside {whole}"
                )))
            });
        }
        let cuboid = self
            .cuboid
            .part(in_bytes::<T>(origin.0), in_bytes::<T>(extent.0));
        let memory = self
            .memory
            .map(|region| match self.cuboid.span().zip(cuboid.span()) {
                Some(((whole, _), (part, bytes))) => Region {
                    offset: region.offset + (part - whole),
                    bytes,
                    ..region
                },
                // Work on an array is ordered by whole mipmap levels.
                None => region,
            });
        Ok(Self::new(cuboid, memory, extent))
    }

    fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{name}<{}>({} elements ", type_name::<T>(), self.extent)?;
        match self.memory {
            Some(region) => write!(f, "on {})", region.allocation.context()),
            None => f.write_str("of a slice)"),
        }
    }
}

fn in_bytes<T>([x, y, z]: [usize; 3]) -> [usize; 3] {
    [x * size_of::<T>(), y, z]
}

impl<'a, T: Pod> WindowMut<'a, T> {
    /// Makes a window writable. If the window is over a slice, its address must come from an
    /// exclusive borrow for `'a`.
    #[inline]
    pub(crate) fn of(window: Window<'a, T>) -> Self {
        Self(window, PhantomData)
    }

    /// Like [`Window::from_slice`], for writing.
    pub fn from_slice(values: &'a mut [T], extent: impl Into<Extent>) -> Result<Self> {
        during("WindowMut::from_slice", || {
            Window::over_host(&raw mut *values)
                .shaped(extent.into())
                .map(Self::of)
        })
    }

    /// Returns the size in elements along each axis.
    pub fn extent(&self) -> Extent {
        self.0.extent
    }

    /// Returns a part of the window. See [`Window::window`].
    pub fn window_mut(self, origin: impl Into<Origin>, extent: impl Into<Extent>) -> Result<Self> {
        self.0.window(origin, extent).map(Self::of)
    }

    /// Reborrows the window, so that it can be used again after a call that consumes the result.
    pub fn reborrow(&mut self) -> WindowMut<'_, T> {
        WindowMut::of(self.0)
    }
}

impl<'a, T: Pod> View<'a, T> {
    #[inline]
    pub(crate) fn window(self) -> Window<'a, T> {
        Window::of_region(self.region(), self.len())
    }

    /// Views the elements as a region of size `extent`, with no gaps between rows. Fails unless
    /// there are exactly that many elements.
    ///
    /// For rows with a pitch, give the pitch as the width, and then take a [part](Window::window).
    pub fn shaped(self, extent: impl Into<Extent>) -> Result<Window<'a, T>> {
        during("shaped", || self.window().shaped(extent.into()))
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// Like [`View::shaped`], for writing.
    pub fn shaped_mut(self, extent: impl Into<Extent>) -> Result<WindowMut<'a, T>> {
        self.0.shaped(extent).map(WindowMut::of)
    }
}

impl<T: Pod> fmt::Debug for Window<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("Window", f)
    }
}

impl<T: Pod> fmt::Debug for WindowMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("WindowMut", f)
    }
}
