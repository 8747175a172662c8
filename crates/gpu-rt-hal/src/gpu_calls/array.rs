//! Arrays, textures and surfaces.

use std::ptr::null;

use super::vendor::array as vendor;
use super::{GpuBackend, names};
use crate::backend::{
    ArrayCalls, ArrayHandle, MipmapHandle, ObjectHandle, RawArray, TextureStorage,
};
use crate::error::Result;
use crate::status::{invalid_argument_if, output};
use crate::types::{ArrayShape, Format, Sampling};

impl ArrayCalls for GpuBackend {
    fn create_array(
        &self,
        shape: ArrayShape,
        format: Format,
        for_surfaces: bool,
    ) -> Result<RawArray> {
        let (format, [width, height, depth]) = (channels_of(format), shape.vendor_extent());
        let extent = names::Extent {
            width,
            height,
            depth,
        };
        let mut flags = shape.layer_count().map_or(0, |_| names::ARRAY_LAYERED);
        if for_surfaces {
            flags |= names::ARRAY_SURFACE;
        }
        let array = match shape.level_count() as u32 {
            // SAFETY: both pointers are to live values, and the runtime checks the extent.
            1 => output(|array| unsafe {
                call!(self.(cudaMalloc3DArray | hipMalloc3DArray)(array, &format, extent, flags))
            })
            .map(|array| RawArray::Plain(ArrayHandle::from_ptr(array))),
            // SAFETY: both pointers are to live values, and the runtime checks the extent.
            levels => cuda_only!("mipmaps", unsafe {
                let runtime = &self.runtime;
                let mipmap = output(|new| {
                    self.check(
                        runtime.cudaMallocMipmappedArray(new, &format, extent, levels, flags),
                    )
                });
                mipmap.map(|mipmap| RawArray::Mipmap(MipmapHandle::from_ptr(mipmap)))
            }),
        };
        // The shape is valid, so this status means that it is past the device's limits.
        invalid_argument_if(array, names::INVALID_VALUE)
    }

    unsafe fn destroy_array(&self, array: RawArray) -> Result<()> {
        // SAFETY: the caller passes a live array that no work, texture or surface uses.
        unsafe {
            match array {
                RawArray::Plain(array) => {
                    call!(self.(cudaFreeArray | hipFreeArray)(array.as_ptr()))
                }
                RawArray::Mipmap(mipmap) => cuda_only!(
                    "mipmaps",
                    self.check(self.runtime.cudaFreeMipmappedArray(mipmap.as_ptr()))
                ),
            }
        }
    }

    unsafe fn mipmap_level(&self, mipmap: MipmapHandle, level: usize) -> Result<ArrayHandle> {
        // SAFETY: the caller passes a live mipmap, and the other pointer is to a live value.
        cuda_only!("mipmaps", unsafe {
            let (runtime, mipmap, level) = (&self.runtime, mipmap.as_ptr(), level as u32);
            output(|array| self.check(runtime.cudaGetMipmappedArrayLevel(array, mipmap, level)))
                .map(|array| ArrayHandle::from_ptr(array))
        })
    }

    unsafe fn create_texture(
        &self,
        storage: TextureStorage,
        format: Format,
        sampling: &Sampling,
    ) -> Result<ObjectHandle> {
        let resource = resource_of(storage, format)?;
        let description = names::TextureDescription {
            addressMode: sampling.addressing.map(names::address_mode),
            filterMode: names::filter_mode(sampling.filter),
            readMode: match sampling.normalized_reads {
                true => names::READ_NORMALIZED,
                false => names::READ_ELEMENTS,
            },
            normalizedCoords: sampling.normalized_coordinates.into(),
            ..vendor::border_and_mipmap_sampling(storage, sampling)
        };
        // SAFETY: the caller keeps the storage for as long as the texture. The view may be null,
        // and the other pointers are to live values.
        let texture = output(|texture| unsafe {
            call!(self.(cudaCreateTextureObject | hipCreateTextureObject)(
                texture, &resource, &description, null()
            ))
        })?;
        Ok(vendor::texture_handle(texture))
    }

    unsafe fn destroy_texture(&self, texture: ObjectHandle) -> Result<()> {
        let texture = vendor::raw_texture(texture);
        // SAFETY: the caller passes a live texture that no work uses.
        unsafe { call!(self.(cudaDestroyTextureObject | hipDestroyTextureObject)(texture)) }
    }

    unsafe fn create_surface(&self, array: ArrayHandle) -> Result<ObjectHandle> {
        let resource = array_resource(array);
        // SAFETY: the caller keeps the array for as long as the surface, and both pointers are to
        // live values.
        let surface = output(|surface| unsafe {
            call!(self.(cudaCreateSurfaceObject | hipCreateSurfaceObject)(surface, &resource))
        })?;
        Ok(vendor::surface_handle(surface))
    }

    unsafe fn destroy_surface(&self, surface: ObjectHandle) -> Result<()> {
        let surface = vendor::raw_surface(surface);
        // SAFETY: the caller passes a live surface that no work uses.
        unsafe { call!(self.(cudaDestroySurfaceObject | hipDestroySurfaceObject)(surface)) }
    }
}

fn channels_of(format: Format) -> names::ChannelFormat {
    let ([x, y, z, w], f) = (format.channel_bits(), names::channel_kind(format.kind));
    names::ChannelFormat { x, y, z, w, f }
}

fn array_resource(array: ArrayHandle) -> names::Resource {
    let mut resource = names::Resource {
        resType: names::RESOURCE_ARRAY,
        ..Default::default()
    };
    resource.res.array.array = array.as_ptr();
    resource
}

fn resource_of(storage: TextureStorage, format: Format) -> Result<names::Resource> {
    let (mut resource, desc) = (names::Resource::default(), channels_of(format));
    match storage {
        TextureStorage::Array { array, .. } => match array {
            RawArray::Plain(array) => resource = array_resource(array),
            RawArray::Mipmap(mipmap) => {
                return cuda_only!("mipmaps", Ok(vendor::mipmap_resource(mipmap)));
            }
        },
        TextureStorage::Linear { address, len } => {
            resource.resType = names::RESOURCE_LINEAR;
            resource.res.linear = names::LinearResource {
                devPtr: address as _,
                desc,
                sizeInBytes: len * format.bytes(),
            };
        }
        TextureStorage::Pitched {
            address,
            width,
            height,
            pitch_bytes,
        } => {
            resource.resType = names::RESOURCE_PITCHED;
            resource.res.pitch2D = names::PitchedResource {
                devPtr: address as _,
                desc,
                width,
                height,
                pitchInBytes: pitch_bytes,
            };
        }
    }
    Ok(resource)
}
