//! Arrays, textures and surfaces.

use std::ptr::null;

use super::Cuda;
use super::sys::{self, cudaResourceType};
use crate::backend::{
    ArrayCalls, ArrayHandle, MipmapHandle, ObjectHandle, RawArray, TextureStorage,
};
use crate::error::Result;
use crate::status::{blaming_input, output};
use crate::types::{Addressing, ArrayShape, ChannelKind, Filter, Format, Sampling};

impl ArrayCalls for Cuda {
    fn create_array(
        &self,
        shape: ArrayShape,
        format: Format,
        for_surfaces: bool,
    ) -> Result<RawArray> {
        let (runtime, format, [width, height, depth]) =
            (&self.runtime, channels_of(format), shape.vendor_extent());
        let extent = sys::cudaExtent {
            width,
            height,
            depth,
        };
        let mut flags = shape.layer_count().map_or(0, |_| sys::cudaArrayLayered);
        if for_surfaces {
            flags |= sys::cudaArraySurfaceLoadStore;
        }
        // SAFETY: the pointers are to live values.
        let array = unsafe {
            match shape.level_count() as u32 {
                1 => output(|array| {
                    self.check(runtime.cudaMalloc3DArray(array, &format, extent, flags))
                })
                .map(|array| RawArray::Plain(ArrayHandle::from_ptr(array))),
                levels => output(|mipmap| {
                    self.check(
                        runtime.cudaMallocMipmappedArray(mipmap, &format, extent, levels, flags),
                    )
                })
                .map(|mipmap| RawArray::Mipmap(MipmapHandle::from_ptr(mipmap))),
            }
        };
        blaming_input(array, sys::cudaError::cudaErrorInvalidValue)
    }

    unsafe fn destroy_array(&self, array: RawArray) -> Result<()> {
        self.check(match array {
            RawArray::Plain(array) => self.runtime.cudaFreeArray(array.as_ptr()),
            RawArray::Mipmap(mipmap) => self.runtime.cudaFreeMipmappedArray(mipmap.as_ptr()),
        })
    }

    unsafe fn mipmap_level(&self, mipmap: MipmapHandle, level: usize) -> Result<ArrayHandle> {
        let array = output(|array| {
            self.check(self.runtime.cudaGetMipmappedArrayLevel(
                array,
                mipmap.as_ptr(),
                level as u32,
            ))
        })?;
        Ok(ArrayHandle::from_ptr(array))
    }

    unsafe fn create_texture(
        &self,
        storage: TextureStorage,
        format: Format,
        sampling: &Sampling,
    ) -> Result<ObjectHandle> {
        let (resource, mut description) = (resource_of(storage, format), description_of(sampling));
        if let TextureStorage::Array { levels, .. } = storage {
            description.maxMipmapLevelClamp = (levels - 1) as f32;
        }
        let texture = output(|texture| {
            self.check(self.runtime.cudaCreateTextureObject(
                texture,
                &resource,
                &description,
                null(),
            ))
        })?;
        Ok(ObjectHandle(texture.0 as usize))
    }

    unsafe fn destroy_texture(&self, texture: ObjectHandle) -> Result<()> {
        self.check(
            self.runtime
                .cudaDestroyTextureObject(sys::cudaTextureObject_t(texture.0 as _)),
        )
    }

    unsafe fn create_surface(&self, array: ArrayHandle) -> Result<ObjectHandle> {
        let resource = resource_of_array(array);
        let surface =
            output(|surface| self.check(self.runtime.cudaCreateSurfaceObject(surface, &resource)))?;
        Ok(ObjectHandle(surface.0 as usize))
    }

    unsafe fn destroy_surface(&self, surface: ObjectHandle) -> Result<()> {
        self.check(
            self.runtime
                .cudaDestroySurfaceObject(sys::cudaSurfaceObject_t(surface.0 as _)),
        )
    }
}

fn channels_of(format: Format) -> sys::cudaChannelFormatDesc {
    use sys::cudaChannelFormatKind as K;
    let [x, y, z, w] = format.channel_bits();
    let f = match format.kind {
        ChannelKind::Signed => K::cudaChannelFormatKindSigned,
        ChannelKind::Unsigned => K::cudaChannelFormatKindUnsigned,
        ChannelKind::Float => K::cudaChannelFormatKindFloat,
    };
    sys::cudaChannelFormatDesc { x, y, z, w, f }
}

fn resource_of_array(array: ArrayHandle) -> sys::cudaResourceDesc {
    let mut resource = sys::cudaResourceDesc {
        resType: cudaResourceType::cudaResourceTypeArray,
        ..Default::default()
    };
    resource.res.array.array = array.as_ptr();
    resource
}

fn resource_of(storage: TextureStorage, format: Format) -> sys::cudaResourceDesc {
    let (mut resource, desc) = (sys::cudaResourceDesc::default(), channels_of(format));
    match storage {
        TextureStorage::Array {
            array: RawArray::Plain(array),
            ..
        } => resource = resource_of_array(array),
        TextureStorage::Array {
            array: RawArray::Mipmap(mipmap),
            ..
        } => {
            resource.resType = cudaResourceType::cudaResourceTypeMipmappedArray;
            resource.res.mipmap.mipmap = mipmap.as_ptr();
        }
        TextureStorage::Linear { address, len } => {
            resource.resType = cudaResourceType::cudaResourceTypeLinear;
            resource.res.linear = sys::cudaResourceDesc_res_linear {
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
            resource.resType = cudaResourceType::cudaResourceTypePitch2D;
            resource.res.pitch2D = sys::cudaResourceDesc_res_pitch2D {
                devPtr: address as _,
                desc,
                width,
                height,
                pitchInBytes: pitch_bytes,
            };
        }
    }
    resource
}

fn description_of(sampling: &Sampling) -> sys::cudaTextureDesc {
    use sys::{cudaTextureAddressMode as A, cudaTextureFilterMode as F, cudaTextureReadMode as R};
    let filter = |filter| match filter {
        Filter::Nearest => F::cudaFilterModePoint,
        Filter::Linear => F::cudaFilterModeLinear,
    };
    sys::cudaTextureDesc {
        addressMode: sampling.addressing.map(|addressing| match addressing {
            Addressing::Clamp => A::cudaAddressModeClamp,
            Addressing::Border => A::cudaAddressModeBorder,
            Addressing::Wrap => A::cudaAddressModeWrap,
            Addressing::Mirror => A::cudaAddressModeMirror,
        }),
        filterMode: filter(sampling.filter),
        readMode: if sampling.normalized_reads {
            R::cudaReadModeNormalizedFloat
        } else {
            R::cudaReadModeElementType
        },
        borderColor: sampling.border,
        normalizedCoords: sampling.normalized_coordinates.into(),
        mipmapFilterMode: filter(sampling.level_filter),
        mipmapLevelBias: sampling.level_bias,
        // It would blend two levels only near the middle between them.
        disableTrilinearOptimization: 1,
        ..Default::default()
    }
}
