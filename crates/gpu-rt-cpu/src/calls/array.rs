//! Arrays, textures and surfaces.

use gpu_rt_hal::backend::{
    ArrayCalls, ArrayHandle, MipmapHandle, ObjectHandle, RawArray, TextureStorage,
};
use gpu_rt_hal::{ArrayShape, Error, Format, Result, Sampling};

use super::Cpu;
use crate::MAX_LAYERS;
use crate::array::{Array, Level, Object};

// Either kind of handle leads to an `Array`, and a level's to one of its own.
fn pointer_to(array: RawArray) -> *mut Array {
    match array {
        RawArray::Plain(array) => array.as_ptr(),
        RawArray::Mipmap(mipmap) => mipmap.as_ptr(),
    }
}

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
        if let Some(layers) = shape.layer_count().filter(|&layers| layers > MAX_LAYERS) {
            return Err(Error::invalid(format!(
                "{layers} layers are past the limit of {MAX_LAYERS}"
            )));
        }
        let array = Box::into_raw(Box::new(Array::new(self.current(), shape, format)?));
        Ok(match shape.level_count() {
            1 => RawArray::Plain(ArrayHandle::from_ptr(array)),
            _ => RawArray::Mipmap(MipmapHandle::from_ptr(array)),
        })
    }

    unsafe fn destroy_array(&self, array: RawArray) -> Result<()> {
        drop(Box::from_raw(pointer_to(array)));
        Ok(())
    }

    unsafe fn mipmap_level(&self, mipmap: MipmapHandle, level: usize) -> Result<ArrayHandle> {
        let array = (*mipmap.as_ptr::<Array>()).and_smaller().nth(level);
        Ok(ArrayHandle::from_ptr(
            array.map_or(std::ptr::null(), std::ptr::from_ref),
        ))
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
            TextureStorage::Array { array, .. } => (*pointer_to(array))
                .and_smaller()
                .map(|array| array.level)
                .collect(),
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
        drop(Box::<Object>::from_raw(texture.as_ptr()));
        Ok(())
    }

    unsafe fn create_surface(&self, array: ArrayHandle) -> Result<ObjectHandle> {
        let array = &*array.as_ptr::<Array>();
        Ok(handle_of(Object::new(
            &[array.level],
            array.format,
            &Sampling::new(),
        )))
    }

    unsafe fn destroy_surface(&self, surface: ObjectHandle) -> Result<()> {
        self.destroy_texture(surface)
    }
}
