//! Arrays, and the textures and surfaces through which kernels see them.

use super::{ArrayHandle, MipmapHandle, ObjectHandle};
use crate::error::Result;
use crate::types::{ArrayShape, Format, Sampling};

/// An array of one level, or a mipmap.
#[derive(Clone, Copy)]
pub enum RawArray {
    Plain(ArrayHandle),
    Mipmap(MipmapHandle),
}

/// What a texture reads. It is not empty, and an address suits the device's alignment.
#[derive(Clone, Copy)]
pub enum TextureStorage {
    Array {
        array: RawArray,
        levels: usize,
    },
    Linear {
        address: usize,
        len: usize,
    },
    Pitched {
        address: usize,
        width: usize,
        height: usize,
        pitch_bytes: usize,
    },
}

pub trait ArrayCalls {
    /// The shape is valid and not empty. If it is too large, the error is an `InvalidArgument`. The
    /// elements are uninitialised.
    fn create_array(
        &self,
        shape: ArrayShape,
        format: Format,
        for_surfaces: bool,
    ) -> Result<RawArray>;
    /// # Safety
    ///
    /// The array is live, and no work, texture or surface uses it.
    unsafe fn destroy_array(&self, array: RawArray) -> Result<()>;
    /// The level exists, and lives as long as the mipmap.
    ///
    /// # Safety
    ///
    /// The mipmap is live.
    unsafe fn mipmap_level(&self, mipmap: MipmapHandle, level: usize) -> Result<ArrayHandle>;

    /// # Safety
    ///
    /// The storage outlives the texture.
    unsafe fn create_texture(
        &self,
        storage: TextureStorage,
        format: Format,
        sampling: &Sampling,
    ) -> Result<ObjectHandle>;
    /// # Safety
    ///
    /// The texture is live, and no work uses it.
    unsafe fn destroy_texture(&self, texture: ObjectHandle) -> Result<()>;
    /// # Safety
    ///
    /// The array outlives the surface.
    unsafe fn create_surface(&self, array: ArrayHandle) -> Result<ObjectHandle>;
    /// # Safety
    ///
    /// The surface is live, and no work uses it.
    unsafe fn destroy_surface(&self, surface: ObjectHandle) -> Result<()>;
}
