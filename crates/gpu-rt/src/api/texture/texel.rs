//! The element types that arrays and textures can hold.

use bytemuck::Pod;
use gpu_rt_hal::{ChannelKind, Format};

mod sealed {
    pub trait Sealed {}
}

/// An element of an array or a texture: an integer of up to 32 bits, an `f32`, or an array of 2 or
/// 4 of one of those.
///
/// With the feature `half`, a channel may also be `f16`, which textures read as `float`. This trait
/// is sealed.
pub trait Texel: Pod + sealed::Sealed {
    /// The kind, size and number of the element's channels.
    const FORMAT: Format;
}

macro_rules! texels {
    ($($channel:ty: $kind:ident),*) => {$(
        texels!(@one $channel, $channel, $kind, 1);
        texels!(@one [$channel; 2], $channel, $kind, 2);
        texels!(@one [$channel; 4], $channel, $kind, 4);
    )*};
    (@one $texel:ty, $channel:ty, $kind:ident, $channels:literal) => {
        impl sealed::Sealed for $texel {}

        impl Texel for $texel {
            const FORMAT: Format = Format::new(ChannelKind::$kind, 8 * size_of::<$channel>(), $channels);
        }
    };
}
texels!(u8: Unsigned, u16: Unsigned, u32: Unsigned, i8: Signed, i16: Signed, i32: Signed, f32: Float);
#[cfg(feature = "half")]
texels!(half::f16: Float);
