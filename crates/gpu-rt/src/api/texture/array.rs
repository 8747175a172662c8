//! Memory in the layout that a GPU's texture units prefer.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use gpu_rt_hal::backend::{ArrayHandle, Backend, Cuboid, Home, RawArray, Start};
use gpu_rt_hal::{
    ArrayShape, Attribute, Error, ErrorKind, Extent, Feature, Format, MemoryKind, Origin, Result,
    during,
};

use super::Texel;
use crate::api::device::Device;
use crate::api::memory::{Window, WindowMut};
use crate::runtime::access::Region;
use crate::runtime::alloc::Allocation;

/// A 1D, 2D or 3D array in a layout that only the device knows, like a `cudaArray_t`. It may have
/// layers or mipmap levels.
///
/// Create one with [`Stream::zeroed_array`](crate::Stream::zeroed_array). Copies, fills and
/// downloads take the array or a window of it. Kernels take a [`texture`](Self::texture) or a
/// [`surface`](Self::surface) of it. A call that names no mipmap level uses level 0.
pub struct Array<T> {
    pub(super) device: Device,
    /// Its ranges are in mipmap levels, where a buffer's are in bytes.
    pub(super) allocation: Arc<Allocation>,
    shape: ArrayShape,
    /// `None` if the array is empty.
    pub(super) raw: Option<RawArray>,
    pub(super) levels: Vec<ArrayHandle>,
    pub(super) suits_surfaces: bool,
    element: PhantomData<fn() -> T>,
}

/// Fails unless the device supports textures of this shape.
pub(super) fn check_shape(device: &Device, shape: ArrayShape) -> Result<()> {
    use Attribute::*;
    let (extent, levels, most_levels) = (shape.extent(), shape.level_count(), shape.most_levels());
    device.context().require(Feature::Textures)?;
    if !(1..=most_levels).contains(&levels) {
        return Err(Error::invalid(format!(
            "an array of {extent} has from 1 to {most_levels} levels, not {levels}"
        )));
    }
    if levels > 1 {
        device.context().require(Feature::Mipmaps)?;
    }
    let limits: &[Attribute] = match (shape.dimensions(), shape.layer_count()) {
        (1, _) => &[MaxTexture1DWidth],
        (2, _) => &[MaxTexture2DWidth, MaxTexture2DHeight],
        (_, None) => &[MaxTexture3DWidth, MaxTexture3DHeight, MaxTexture3DDepth],
        _ => return Err(Error::invalid("a 3D array cannot have layers")),
    };
    for (&limit, side) in limits.iter().zip(extent.0) {
        let most = device.attribute(limit)?;
        if side > most as usize {
            return Err(Error::invalid(format!(
                "{extent} elements are past the device's {limit:?} of {most}"
            )));
        }
    }
    Ok(())
}

impl<T: Texel> Array<T> {
    /// Allocates an array. The caller must initialise it before safe code can read it.
    pub(crate) fn uninit(device: &Device, shape: ArrayShape) -> Result<Self> {
        check_shape(device, shape)?;
        let (context, extent) = (device.context(), shape.extent());
        let mut array = Self {
            device: device.clone(),
            allocation: Allocation::empty(context, MemoryKind::Device).into(),
            shape,
            raw: None,
            levels: Vec::new(),
            suits_surfaces: true,
            element: PhantomData,
        };
        if extent.count::<T>()? == 0 {
            return Ok(array);
        }
        let create = |for_surfaces| {
            device
                .0
                .call_allocating(|driver| driver.create_array(shape, T::FORMAT, for_surfaces))
        };
        let raw = match create(true) {
            // Surfaces have lower size limits than textures, and few arrays need a surface.
            Err(error) if error.kind() == ErrorKind::InvalidArgument => {
                array.suits_surfaces = false;
                create(false)
            }
            created => created,
        };
        let raw =
            raw.map_err(|error| error.prefixed(format_args!("cannot make an array of {extent}")))?;
        // SAFETY: the closure runs once, after the allocation is dropped and its work is complete.
        // Textures and surfaces of the array hold the allocation.
        let destroy = move |driver: &dyn Backend| unsafe { driver.destroy_array(raw) };
        array.allocation = Allocation::new(context, MemoryKind::Device, (0, shape.level_count()))
            .freed_by(destroy);
        array.raw = Some(raw);
        array.levels = match raw {
            RawArray::Plain(level) => vec![level],
            RawArray::Mipmap(mipmap) => (0..shape.level_count())
                // SAFETY: the mipmap is live, and has this level.
                .map(|level| context.call(|driver| unsafe { driver.mipmap_level(mipmap, level) }))
                .collect::<Result<_>>()?,
        };
        Ok(array)
    }

    /// Returns the device that the array belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns the array's dimensions, layers and mipmap levels.
    pub fn shape(&self) -> ArrayShape {
        self.shape
    }

    /// Returns the size of level 0. For a layered array, the depth is the number of layers.
    pub fn extent(&self) -> Extent {
        self.shape.extent()
    }

    /// Returns the format of each element.
    pub fn format(&self) -> Format {
        T::FORMAT
    }

    /// Returns the number of mipmap levels, or zero if the array is empty.
    pub(crate) fn level_count(&self) -> usize {
        self.levels.len()
    }

    /// Returns all of one level, which must be in the array's shape.
    pub(crate) fn whole(&self, level: usize) -> Window<'_, T> {
        let extent = self.shape.extent_of_level(level);
        let array = self.levels.get(level).copied().unwrap_or(ArrayHandle(0));
        let cuboid = Cuboid {
            home: Home::Device(self.device.ordinal()),
            start: Start::Array {
                array,
                texel_bytes: size_of::<T>(),
                // No device can create an array with a side that overflows `u32`.
                extent: self.shape.vendor_extent().map(|side| side as u32),
                origin: [0; 3],
                is_whole: true,
            },
            size: [
                extent.width() * size_of::<T>(),
                extent.height(),
                extent.depth(),
            ],
        };
        Window::new(
            cuboid,
            Some(Region {
                allocation: &self.allocation,
                offset: level,
                bytes: 1,
            }),
            extent,
        )
    }

    /// Returns a window of a whole mipmap level. Fails if there is no such level.
    pub fn level(&self, level: usize) -> Result<Window<'_, T>> {
        let count = self.shape.level_count();
        during("Array::level", || match level < count {
            true => Ok(self.whole(level)),
            false => Err(Error::invalid(format!(
                "there is no level {level} among {count}"
            ))),
        })
    }

    /// Like [`level`](Self::level), for writing.
    pub fn level_mut(&mut self, level: usize) -> Result<WindowMut<'_, T>> {
        self.level(level).map(WindowMut::of)
    }

    /// Returns a part of level 0. See [`Window::window`].
    pub fn window(
        &self,
        origin: impl Into<Origin>,
        extent: impl Into<Extent>,
    ) -> Result<Window<'_, T>> {
        self.whole(0).window(origin, extent)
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

impl<T: Texel> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Array<{}>({} elements on {})",
            type_name::<T>(),
            self.extent(),
            self.device
        )
    }
}
