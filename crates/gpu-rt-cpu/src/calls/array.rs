//! Arrays, textures and surfaces.

use gpu_rt_hal::backend::{
    ArrayCalls, ArrayHandle, MipmapHandle, ObjectHandle, RawArray, TextureStorage,
};
use gpu_rt_hal::{ArrayShape, Format, Result, Sampling};

use super::{Cpu, current};
use crate::memory::array::{Array, Level, Object};

// Both kinds of handle point to an `Array`, and so does the handle of one mipmap level.
fn pointer_to(array: RawArray) -> *mut Array {
    match array {
        RawArray::Plain(array) => array.as_ptr(),
        RawArray::Mipmap(mipmap) => mipmap.as_ptr(),
    }
}

/// Leaks a texture or a surface, whose address is then its handle.
fn handle_of(object: Object) -> ObjectHandle {
    ObjectHandle::from_ptr(Box::into_raw(Box::new(object)))
}

impl ArrayCalls for Cpu {
    fn create_array(
        &self,
        shape: ArrayShape,
        format: Format,
        _for_surfaces: bool,
    ) -> Result<RawArray> {
        let array = Box::into_raw(Box::new(Array::new(current(), shape, format)?));
        Ok(match shape.level_count() {
            1 => RawArray::Plain(ArrayHandle::from_ptr(array)),
            _ => RawArray::Mipmap(MipmapHandle::from_ptr(array)),
        })
    }

    unsafe fn destroy_array(&self, array: RawArray) -> Result<()> {
        // SAFETY: a live array's handle is the `Box` that `create_array` leaked, and the trait
        // requires that nothing uses the array any more.
        drop(unsafe { Box::from_raw(pointer_to(array)) });
        Ok(())
    }

    unsafe fn mipmap_level(&self, mipmap: MipmapHandle, level: usize) -> Result<ArrayHandle> {
        // SAFETY: the trait requires a live mipmap, whose handle points to an `Array`.
        let array = unsafe { &*mipmap.as_ptr::<Array>() }.levels().nth(level);
        let pointer = array.map_or(std::ptr::null(), std::ptr::from_ref);
        Ok(ArrayHandle::from_ptr(pointer))
    }

    unsafe fn create_texture(
        &self,
        storage: TextureStorage,
        format: Format,
        sampling: &Sampling,
    ) -> Result<ObjectHandle> {
        let only = |address, size, pitch| {
            vec![Level {
                address,
                size,
                pitch,
            }]
        };
        let levels = match storage {
            TextureStorage::Array { array, .. } => {
                // SAFETY: the trait requires that the array outlives the texture, so it is live.
                let levels = unsafe { &*pointer_to(array) }.levels();
                levels.map(|array| array.level).collect()
            }
            TextureStorage::Linear { address, len } => {
                only(address, [len, 1, 1], len * format.bytes())
            }
            TextureStorage::Pitched {
                address,
                width,
                height,
                pitch_bytes,
            } => only(address, [width, height, 1], pitch_bytes),
        };
        Ok(handle_of(Object::new(&levels, format, sampling)))
    }

    unsafe fn destroy_texture(&self, texture: ObjectHandle) -> Result<()> {
        // SAFETY: a live texture's handle is the `Box` that `handle_of` leaked, and the trait
        // requires that no work uses it.
        drop(unsafe { Box::<Object>::from_raw(texture.as_ptr()) });
        Ok(())
    }

    unsafe fn create_surface(&self, array: ArrayHandle) -> Result<ObjectHandle> {
        // SAFETY: the trait requires that the array outlives the surface, so it is live.
        let array = unsafe { &*array.as_ptr::<Array>() };
        let surface = Object::new(&[array.level], array.format, &Sampling::new());
        Ok(handle_of(surface))
    }

    unsafe fn destroy_surface(&self, surface: ObjectHandle) -> Result<()> {
        // SAFETY: surfaces come from `handle_of`, as textures do, and this one is live and unused.
        unsafe { self.destroy_texture(surface) }
    }
}
