//! Texture and surface objects: the handles through which kernels sample arrays and buffers.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, ObjectHandle, TextureStorage};
use gpu_rt_hal::{
    ArrayShape, Attribute, Error, Extent, Feature, Filter, Format, Result, Sampling, during,
    process,
};

use super::array::check_shape;
use super::{Array, Texel, sampling};
use crate::api::device::Device;
use crate::api::memory::{PitchedBuffer, View};
use crate::runtime::access::{Access, Owner, Region};
use crate::runtime::alloc::Allocation;
use crate::runtime::order::{Release, release_after};
use crate::runtime::reaper::Kind;

/// The memory that a texture or surface refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource {
    /// An [`Array`], with all of its levels.
    Array(ArrayShape),
    /// One level of an [`Array`], by its number.
    Level(ArrayShape, usize),
    /// A 2D [`PitchedBuffer`].
    Pitched {
        /// The address of the first element.
        address: u64,
        /// The size in elements along each axis.
        extent: Extent,
        /// The number of elements from the start of one row to the start of the next.
        pitch: usize,
    },
    /// A flat buffer or view.
    Linear {
        /// The address of the first element.
        address: u64,
        /// The number of elements.
        len: usize,
    },
}

/// What a texture and a surface have in common.
#[derive(Clone)]
struct Object {
    handle: ObjectHandle,
    /// The handle's `Destroyer`, shared with clones and with graphs that use the handle.
    owner: Owner,
    allocation: Arc<Allocation>,
    range: Range<usize>,
    resource: Resource,
    format: Format,
}

/// A `cudaTextureObject_t`, through which kernels read memory with filtering and addressing modes.
///
/// Write `Texture` in a kernel's signature, and pass `&texture` as the argument. A texture keeps
/// its memory alive, and a launch that takes it counts as a read of that memory. The memory may be
/// changed between launches.
///
/// ```
/// # use gpu_rt::{Device, Filter, Launch, Sampling, Texture};
/// # let device = Device::open("cpu")?;
/// # let stream = device.stream()?;
/// let source = "__global__ void sample(cudaTextureObject_t t, float *out) { *out = tex1D<float>(t, 1.0f); }";
/// let sample = device.compile(source)?.kernel::<(Texture, *mut f32)>("sample")?;
/// let (mut array, mut out) = (stream.zeroed_array::<f32>(2)?, stream.zeroed(1)?);
/// stream.copy(&[10.0, 20.0], &mut array)?;
/// let texture = array.texture(Sampling::new().filter(Filter::Linear))?;
/// // SAFETY: the kernel reads a 1D texture of floats, and writes one element.
/// unsafe { stream.launch(&sample, Launch::new(1, 1), (&texture, &mut out))? };
/// assert_eq!(stream.download(&out)?, [15.0]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
#[derive(Clone)]
pub struct Texture(Object, Sampling);

/// A `cudaSurfaceObject_t`, through which kernels read and write one mipmap level of an array.
///
/// Write `Surface` in a kernel's signature, and pass `&surface` as the argument. A surface keeps
/// its array alive, and a launch that takes it counts as a write of that level.
#[derive(Clone)]
pub struct Surface(Object);

fn no_elements() -> Error {
    Error::invalid("it has no elements for a kernel to sample")
}

/// At its drop, has the device's background thread destroy a handle after the pending work on its
/// storage. The storage is released only after that is arranged, so the handle is destroyed first.
struct Destroyer {
    storage: Arc<Allocation>,
    destroy: Option<Release>,
}

impl Drop for Destroyer {
    fn drop(&mut self) {
        match self.destroy.take() {
            Some(destroy) if !process::is_forked() => {
                let mut usage = self.storage.usage();
                self.storage.revoke_readers(&mut usage);
                let uses = usage.history.pending();
                drop(usage);
                release_after(self.storage.context(), Kind::Handle, uses, destroy);
            }
            leaked => std::mem::forget(leaked),
        }
    }
}

impl Object {
    /// Takes ownership of a handle. `destroy` runs after every launch that was given it.
    fn new(
        region: Region<'_>,
        handle: ObjectHandle,
        destroy: impl FnOnce(&dyn Backend) -> Result<()> + Send + Sync + 'static,
        resource: Resource,
        format: Format,
    ) -> Self {
        Self {
            handle,
            owner: Arc::new(Destroyer {
                storage: Arc::clone(region.allocation),
                destroy: Some(Box::new(destroy)),
            }),
            allocation: Arc::clone(region.allocation),
            range: region.range(),
            resource,
            format,
        }
    }

    #[inline]
    fn access(&self, write: bool) -> Access<'_> {
        let region = Region {
            allocation: &self.allocation,
            offset: self.range.start,
            bytes: self.range.len(),
        };
        Access {
            owner: Some(&self.owner),
            ..region.access(write)
        }
    }
}

impl Texture {
    /// Checks the sampling and the alignment against the device, and creates the vendor's texture.
    fn new<T: Texel>(
        region: Region<'_>,
        storage: TextureStorage,
        resource: Resource,
        sampling: Sampling,
    ) -> Result<Self> {
        let context = region.allocation.context();
        context.require(Feature::Textures)?;
        let (dimensions, levels) = match resource {
            Resource::Array(shape) | Resource::Level(shape, _) => {
                (shape.dimensions(), shape.level_count())
            }
            Resource::Pitched { .. } => (2, 1),
            Resource::Linear { .. } => (0, 1),
        };
        let resolved = sampling::resolve(sampling, T::FORMAT, dimensions, levels)?;
        if sampling.border != [0.0; 4] {
            context.require(Feature::BorderColors)?;
        }
        if (sampling.addressing[..dimensions].iter()).any(|&mode| mode != sampling.addressing[0]) {
            context.require(Feature::MixedAddressing)?;
        }
        let has_layers =
            matches!(resource, Resource::Array(shape) if shape.layer_count().is_some());
        if sampling.filter == Filter::Linear && (dimensions == 3 || has_layers) {
            context.require(Feature::VolumeFiltering)?;
        }
        if region.bytes == 0 {
            return Err(no_elements());
        }
        let alignment =
            context.call(|driver| driver.query(context.ordinal, Attribute::TextureAlignment))?;
        if !region.address().is_multiple_of(alignment as usize) {
            let address = region.address();
            return Err(Error::invalid(format!(
                "a texture must start at a multiple of {alignment} bytes, not at {address:#x}"
            )));
        }
        // SAFETY: `storage` describes the region, whose allocation the object keeps alive. The
        // alignment was checked above.
        let handle =
            context.call(|driver| unsafe { driver.create_texture(storage, T::FORMAT, &resolved) });
        let handle = handle.map_err(|error| {
            error.prefixed(format_args!("cannot make a texture of {resource:?}"))
        })?;
        // SAFETY: `Destroyer` runs the closure once, after all work that uses the handle.
        let destroy = move |driver: &dyn Backend| unsafe { driver.destroy_texture(handle) };
        Ok(Self(
            Object::new(region, handle, destroy, resource, T::FORMAT),
            sampling,
        ))
    }

    /// Returns the texture's filtering and addressing settings.
    pub fn sampling(&self) -> Sampling {
        self.1
    }
}

macro_rules! object_methods {
    ($($name:ident),*) => {$(
        impl $name {
            /// Returns a description of the memory that this refers to.
            pub fn resource(&self) -> Resource {
                self.0.resource
            }

            /// Returns the format of each element.
            pub fn format(&self) -> Format {
                self.0.format
            }

            /// Returns the handle that kernels see, for use in tables and structs. Work that gets
            /// the handle this way must declare an [`Access`] through this object.
            pub fn handle(&self) -> u64 {
                self.0.handle.0 as u64
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:?} on {})", stringify!($name), self.0.resource, self.0.allocation.context())
            }
        }
    )*};
}
object_methods!(Texture, Surface);

impl<'a> Access<'a> {
    /// Declares that the work reads through `texture`.
    #[inline]
    pub fn texture(texture: &'a Texture) -> Self {
        texture.0.access(false)
    }

    /// Declares that the work may write through `surface`.
    #[inline]
    pub fn surface(surface: &'a Surface) -> Self {
        surface.0.access(true)
    }
}

impl<T: Texel> Array<T> {
    /// Creates a texture of the array, for `tex1D`, `tex2D` or `tex3D`, and their `Layered` and
    /// `Lod` forms.
    pub fn texture(&self, sampling: Sampling) -> Result<Texture> {
        during("Array::texture", || {
            let (array, levels) = (self.raw.ok_or_else(no_elements)?, self.levels.len());
            let storage = TextureStorage::Array { array, levels };
            Texture::new::<T>(
                Region::first(&self.allocation, levels),
                storage,
                Resource::Array(self.shape()),
                sampling,
            )
        })
    }

    /// Creates a surface of one mipmap level, for `surf2Dwrite` and the related functions. For an
    /// array without mipmaps, `level` is 0.
    pub fn surface(&self, level: usize) -> Result<Surface> {
        during("Array::surface", || {
            let region = self.level(level)?.memory.ok_or_else(no_elements)?;
            let &array = self.levels.get(level).ok_or_else(no_elements)?;
            if self.shape().layer_count().is_some() {
                self.device.context().require(Feature::LayeredSurfaces)?;
            }
            if !self.suits_surfaces {
                return Err(Error::invalid(format!(
                    "an array of {} is too large for a surface",
                    self.extent()
                )));
            }
            // SAFETY: the level is live, and the object keeps its allocation alive.
            let handle = self
                .device
                .context()
                .call(|driver| unsafe { driver.create_surface(array) })?;
            // SAFETY: `Destroyer` runs the closure once, after all work that uses the handle.
            let destroy = move |driver: &dyn Backend| unsafe { driver.destroy_surface(handle) };
            let resource = Resource::Level(self.shape(), level);
            let object = Object::new(region, handle, destroy, resource, T::FORMAT);
            Ok(Surface(object))
        })
    }
}

impl<T: Texel> PitchedBuffer<T> {
    /// Creates a texture of the buffer, for `tex2D`. Fails if the buffer is 3D.
    pub fn texture(&self, sampling: Sampling) -> Result<Texture> {
        during("PitchedBuffer::texture", || {
            let (region, extent) = (self.view().region(), self.extent());
            let (address, [width, height, depth]) = (region.address(), extent.0);
            if depth > 1 {
                return Err(Error::invalid(format!(
                    "{extent} is not 2D; a 3D texture needs an Array"
                )));
            }
            check_shape(
                Device::of(region.allocation.context()),
                (width, height).into(),
            )?;
            let storage = TextureStorage::Pitched {
                address,
                width,
                height,
                pitch_bytes: self.pitch_bytes(),
            };
            let resource = Resource::Pitched {
                address: address as u64,
                extent,
                pitch: self.pitch(),
            };
            Texture::new::<T>(region, storage, resource, sampling)
        })
    }
}

impl<T: Texel> View<'_, T> {
    /// Creates a texture of the view, for `tex1Dfetch`, on the device that the memory belongs to.
    ///
    /// The view must start at a multiple of [`Attribute::TextureAlignment`], as every new
    /// [`Buffer`](crate::Buffer) does.
    pub fn texture(self, sampling: Sampling) -> Result<Texture> {
        during("View::texture", || {
            let (address, len) = (self.address(), self.len());
            let storage = TextureStorage::Linear {
                address: address as usize,
                len,
            };
            Texture::new::<T>(
                self.region(),
                storage,
                Resource::Linear { address, len },
                sampling,
            )
        })
    }
}
