//! Arrays, textures and surfaces.

use std::ptr::null;

use super::sys::{self, hipResourceType};
use super::{Hip, distrusted};
use crate::backend::{
    ArrayCalls, ArrayHandle, MipmapHandle, ObjectHandle, RawArray, TextureStorage,
};
use crate::error::Result;
use crate::status::{blaming_input, output};
use crate::types::{Addressing, ArrayShape, ChannelKind, Filter, Format, Sampling};

impl ArrayCalls for Hip {
    fn create_array(
        &self,
        shape: ArrayShape,
        format: Format,
        for_surfaces: bool,
    ) -> Result<RawArray> {
        let (runtime, format, [width, height, depth]) =
            (self.runtime, channels_of(format), shape.vendor_extent());
        let extent = sys::hipExtent {
            width,
            height,
            depth,
        };
        let mut flags = shape.layer_count().map_or(0, |_| sys::hipArrayLayered);
        if for_surfaces {
            flags |= sys::hipArraySurfaceLoadStore;
        }
        let array = output(|array| {
            // SAFETY: the pointers are to live values.
            self.check(unsafe { runtime.hipMalloc3DArray(array, &format, extent, flags) })
        });
        let array = blaming_input(array, sys::hipError_t::hipErrorInvalidValue)?;
        Ok(RawArray::Plain(ArrayHandle::from_ptr(array)))
    }

    unsafe fn destroy_array(&self, array: RawArray) -> Result<()> {
        self.check(self.runtime.hipFreeArray(plain(array)?.as_ptr()))
    }

    unsafe fn mipmap_level(&self, _: MipmapHandle, _: usize) -> Result<ArrayHandle> {
        distrusted("mipmaps")
    }

    unsafe fn create_texture(
        &self,
        storage: TextureStorage,
        format: Format,
        sampling: &Sampling,
    ) -> Result<ObjectHandle> {
        let (resource, description) = (resource_of(storage, format)?, description_of(sampling));
        let texture = output(|texture| {
            self.check(self.runtime.hipCreateTextureObject(
                texture,
                &resource,
                &description,
                null(),
            ))
        })?;
        Ok(ObjectHandle::from_ptr(texture))
    }

    unsafe fn destroy_texture(&self, texture: ObjectHandle) -> Result<()> {
        self.check(self.runtime.hipDestroyTextureObject(texture.as_ptr()))
    }

    unsafe fn create_surface(&self, array: ArrayHandle) -> Result<ObjectHandle> {
        let resource = resource_of_array(array);
        let surface =
            output(|surface| self.check(self.runtime.hipCreateSurfaceObject(surface, &resource)))?;
        Ok(ObjectHandle::from_ptr(surface))
    }

    unsafe fn destroy_surface(&self, surface: ObjectHandle) -> Result<()> {
        self.check(self.runtime.hipDestroySurfaceObject(surface.as_ptr()))
    }
}

fn plain(array: RawArray) -> Result<ArrayHandle> {
    match array {
        RawArray::Plain(array) => Ok(array),
        RawArray::Mipmap(_) => distrusted("mipmaps"),
    }
}

fn channels_of(format: Format) -> sys::hipChannelFormatDesc {
    use sys::hipChannelFormatKind as K;
    let [x, y, z, w] = format.channel_bits();
    let f = match format.kind {
        ChannelKind::Signed => K::hipChannelFormatKindSigned,
        ChannelKind::Unsigned => K::hipChannelFormatKindUnsigned,
        ChannelKind::Float => K::hipChannelFormatKindFloat,
    };
    sys::hipChannelFormatDesc { x, y, z, w, f }
}

fn resource_of_array(array: ArrayHandle) -> sys::hipResourceDesc {
    let mut resource = sys::hipResourceDesc {
        resType: hipResourceType::hipResourceTypeArray,
        ..Default::default()
    };
    resource.res.array.array = array.as_ptr();
    resource
}

fn resource_of(storage: TextureStorage, format: Format) -> Result<sys::hipResourceDesc> {
    let (mut resource, desc) = (sys::hipResourceDesc::default(), channels_of(format));
    match storage {
        TextureStorage::Array { array, .. } => resource = resource_of_array(plain(array)?),
        TextureStorage::Linear { address, len } => {
            resource.resType = hipResourceType::hipResourceTypeLinear;
            resource.res.linear = sys::hipResourceDesc_res_linear {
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
            resource.resType = hipResourceType::hipResourceTypePitch2D;
            resource.res.pitch2D = sys::hipResourceDesc_res_pitch2D {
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

fn description_of(sampling: &Sampling) -> sys::hipTextureDesc {
    use sys::{hipTextureAddressMode as A, hipTextureFilterMode as F, hipTextureReadMode as R};
    sys::hipTextureDesc {
        addressMode: sampling.addressing.map(|addressing| match addressing {
            Addressing::Clamp => A::hipAddressModeClamp,
            Addressing::Border => A::hipAddressModeBorder,
            Addressing::Wrap => A::hipAddressModeWrap,
            Addressing::Mirror => A::hipAddressModeMirror,
        }),
        filterMode: match sampling.filter {
            Filter::Nearest => F::hipFilterModePoint,
            Filter::Linear => F::hipFilterModeLinear,
        },
        readMode: if sampling.normalized_reads {
            R::hipReadModeNormalizedFloat
        } else {
            R::hipReadModeElementType
        },
        normalizedCoords: sampling.normalized_coordinates.into(),
        ..Default::default()
    }
}
