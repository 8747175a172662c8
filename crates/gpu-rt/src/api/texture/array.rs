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

/// A 1D, 2D or 3D array, perhaps layered or mipmapped, in a layout that only the device knows.
///
/// Make one with [`Stream::zeroed_array`](crate::Stream::zeroed_array). Copies, fills and downloads take it or its windows, and
/// kernels take a [`texture`](Self::texture) or a [`surface`](Self::surface) of it. Where no level
/// is named, the first is meant.
pub struct Array<T> {
    pub(super) device: Device,
    /// Its history counts levels, where a buffer's counts bytes.
    pub(super) allocation: Arc<Allocation>,
    shape: ArrayShape,
    /// None if it is empty.
    pub(super) raw: Option<RawArray>,
    pub(super) levels: Vec<ArrayHandle>,
    pub(super) suits_surfaces: bool,
    element: PhantomData<fn() -> T>,
}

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
            // Surfaces have lower limits than textures, and few arrays need one.
            Err(error) if error.kind() == ErrorKind::InvalidArgument => {
                array.suits_surfaces = false;
                create(false)
            }
            created => created,
        };
        let raw =
            raw.map_err(|error| error.prefixed(format_args!("cannot make an array of {extent}")))?;
        // SAFETY: it runs once the allocation is dropped and no work uses it.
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

    /// Its dimensions, layers and levels.
    pub fn shape(&self) -> ArrayShape {
        self.shape
    }

    /// The size of its first level, with the layers as the depth.
    pub fn extent(&self) -> Extent {
        self.shape.extent()
    }

    /// What each element holds.
    pub fn format(&self) -> Format {
        T::FORMAT
    }

    /// Zero if it is empty.
    pub(crate) fn level_count(&self) -> usize {
        self.levels.len()
    }

    /// The shape has this level.
    pub(crate) fn whole(&self, level: usize) -> Window<'_, T> {
        let extent = self.shape.extent_of_level(level);
        let array = self.levels.get(level).copied().unwrap_or(ArrayHandle(0));
        let cuboid = Cuboid {
            home: Home::Device(self.device.ordinal()),
            start: Start::Array {
                array,
                texel_bytes: size_of::<T>(),
                // No device makes an array with a side that does not fit.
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

    /// All of one level.
    pub fn level(&self, level: usize) -> Result<Window<'_, T>> {
        let count = self.shape.level_count();
        during("Array::level", || match level < count {
            true => Ok(self.whole(level)),
            false => Err(Error::invalid(format!(
                "there is no level {level} among {count}"
            ))),
        })
    }

    /// All of one level, for writing.
    pub fn level_mut(&mut self, level: usize) -> Result<WindowMut<'_, T>> {
        self.level(level).map(WindowMut::of)
    }

    /// A part of it; see [`Window::window`].
    pub fn window(
        &self,
        origin: impl Into<Origin>,
        extent: impl Into<Extent>,
    ) -> Result<Window<'_, T>> {
        self.whole(0).window(origin, extent)
    }

    /// A part of it, for writing.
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
