//! Arrays, and the textures and surfaces through which kernels see them.

mod array;
mod object;
mod sampling;
mod texel;

pub use array::Array;
pub use object::{Resource, Surface, Texture};
pub use texel::Texel;
