//! 2D and 3D device memory with aligned rows.

use std::any::type_name;
use std::fmt;

use bytemuck::Pod;
use gpu_rt_hal::backend::Cuboid;
use gpu_rt_hal::{Error, Extent, Origin, Result};

use super::{Buffer, View, ViewMut, Window, WindowMut};
use crate::api::device::Device;

/// The alignment of each row in bytes. It suits both vendors' textures and their widest loads.
const ROW_ALIGNMENT: usize = 256;

/// A 2D or 3D buffer in a device's memory, with each row padded so that the next is aligned, as
/// from `cudaMallocPitch`.
///
/// Create one with [`Stream::zeroed_pitched`](crate::Stream::zeroed_pitched). Copies, fills and
/// downloads skip the padding. A kernel takes the buffer as a pointer, and finds an element at
/// index `(z * height + y) * pitch + x`.
pub struct PitchedBuffer<T> {
    buffer: Buffer<T>,
    extent: Extent,
    pitch: usize,
}

impl<T: Pod> PitchedBuffer<T> {
    /// Chooses the pitch, and calls `allocate` for a flat buffer of the padded length.
    pub(crate) fn new(
        extent: Extent,
        allocate: impl FnOnce(usize) -> Result<Buffer<T>>,
    ) -> Result<Self> {
        // The fewest elements whose size is a multiple of the alignment.
        let step = ROW_ALIGNMENT >> size_of::<T>().trailing_zeros().min(ROW_ALIGNMENT.ilog2());
        let pitch = extent.width().checked_next_multiple_of(step);
        let pitch = pitch
            .ok_or_else(|| Error::invalid(format!("the pitch of {extent} elements overflows")))?;
        let len = Extent([pitch, extent.height(), extent.depth()]).count::<T>()?;
        Ok(Self {
            buffer: allocate(len)?,
            extent,
            pitch,
        })
    }

    /// Returns the device that the memory belongs to. See [`View::device`].
    pub fn device(&self) -> &'static Device {
        self.buffer.device()
    }

    /// Returns the size in elements along each axis, without the padding.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// Returns the number of elements from the start of one row to the start of the next.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// Returns the pitch in bytes, which is a multiple of 256.
    pub fn pitch_bytes(&self) -> usize {
        self.pitch * size_of::<T>()
    }

    /// Returns a flat view of all of the memory, including the padding.
    pub fn view(&self) -> View<'_, T> {
        self.buffer.view()
    }

    /// Like [`view`](Self::view), for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.buffer.view_mut()
    }

    pub(crate) fn flat(&self) -> &Buffer<T> {
        &self.buffer
    }

    pub(crate) fn whole(&self) -> Window<'_, T> {
        let (region, [width, height, depth]) = (self.view().region(), self.extent.0);
        let (home, address) = region.allocation.place();
        let padded = Cuboid::packed(home, address, [self.pitch_bytes(), height, depth]);
        Window::new(
            padded.part([0; 3], [width * size_of::<T>(), height, depth]),
            Some(region),
            self.extent,
        )
    }

    /// Returns a part of the buffer. See [`Window::window`].
    pub fn window(
        &self,
        origin: impl Into<Origin>,
        extent: impl Into<Extent>,
    ) -> Result<Window<'_, T>> {
        self.whole().window(origin, extent)
    }

    /// Like [`window`](Self::window), for writing.
    pub fn window_mut(
        &mut self,
        origin: impl Into<Origin>,
        extent: impl Into<Extent>,
    ) -> Result<WindowMut<'_, T>> {
        self.window(origin, extent).map(WindowMut::of)
    }
}

impl<T: Pod> fmt::Debug for PitchedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (extent, pitch, device) = (
            self.extent,
            self.pitch,
            self.view().region().allocation.context(),
        );
        write!(
            f,
            "PitchedBuffer<{}>({extent} elements with a pitch of {pitch} on {device})",
            type_name::<T>()
        )
    }
}
