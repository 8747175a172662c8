//! Arrays, and the textures and surfaces through which kernels see them.

use super::{ArrayHandle, MipmapHandle, ObjectHandle};
use crate::error::Result;
use crate::types::{ArrayShape, Format, Sampling};

/// An array of one level, or a mipmap.
#[derive(Clone, Copy)]
pub enum RawArray {
    /// An array with one level.
    Plain(ArrayHandle),
    /// An array with several levels.
    Mipmap(MipmapHandle),
}

/// The memory that a texture reads. It is never empty, and an address is a multiple of the device's
/// texture alignment.
#[derive(Clone, Copy)]
pub enum TextureStorage {
    /// An array or a mipmap.
    Array {
        /// The array.
        array: RawArray,
        /// Its number of levels.
        levels: usize,
    },
    /// A plain buffer, which is read by index.
    Linear {
        /// The address of the first element.
        address: usize,
        /// The number of elements.
        len: usize,
    },
    /// A 2D buffer whose rows may be padded.
    Pitched {
        /// The address of the first element.
        address: usize,
        /// The number of elements in a row.
        width: usize,
        /// The number of rows.
        height: usize,
        /// The distance from one row to the next.
        pitch_bytes: usize,
    },
}

/// The part of [`Backend`](super::Backend) for arrays, textures and surfaces.
pub trait ArrayCalls {
    /// Allocates an array with uninitialised elements. The shape is valid and not empty. If it is
    /// too large for the device, the error is an `InvalidArgument`.
    fn create_array(
        &self,
        shape: ArrayShape,
        format: Format,
        for_surfaces: bool,
    ) -> Result<RawArray>;
    /// Frees an array.
    ///
    /// # Safety
    ///
    /// The array must be live, and no work, texture or surface may use it.
    unsafe fn destroy_array(&self, array: RawArray) -> Result<()>;
    /// Returns one level of a mipmap. The handle lives as long as the mipmap.
    ///
    /// # Safety
    ///
    /// The mipmap must be live, and must have this level.
    unsafe fn mipmap_level(&self, mipmap: MipmapHandle, level: usize) -> Result<ArrayHandle>;

    /// Creates a texture object.
    ///
    /// # Safety
    ///
    /// The storage must outlive the texture.
    unsafe fn create_texture(
        &self,
        storage: TextureStorage,
        format: Format,
        sampling: &Sampling,
    ) -> Result<ObjectHandle>;
    /// Destroys a texture object.
    ///
    /// # Safety
    ///
    /// The texture must be live, and no work may use it.
    unsafe fn destroy_texture(&self, texture: ObjectHandle) -> Result<()>;
    /// Creates a surface object.
    ///
    /// # Safety
    ///
    /// The array must outlive the surface.
    unsafe fn create_surface(&self, array: ArrayHandle) -> Result<ObjectHandle>;
    /// Destroys a surface object.
    ///
    /// # Safety
    ///
    /// The surface must be live, and no work may use it.
    unsafe fn destroy_surface(&self, surface: ObjectHandle) -> Result<()>;
}
