//! The shape of an array, and the format of its elements.

use super::Extent;

/// The shape of an `Array`. Convert a `usize` for 1D, or a tuple for 2D or 3D.
///
/// ```
/// # use gpu_rt::ArrayShape;
/// let shape = ArrayShape::from((640, 480)).layers(3).levels(2);
/// assert_eq!(shape.extent_of_level(1), (320, 240, 3).into());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct ArrayShape {
    /// The size of one layer.
    size: Extent,
    dimensions: usize,
    layers: Option<usize>,
    levels: usize,
}

macro_rules! from_size {
    ($($size:ty => $dimensions:literal),*) => {$(
        impl From<$size> for ArrayShape {
            fn from(size: $size) -> Self {
                Self { size: size.into(), dimensions: $dimensions, layers: None, levels: 1 }
            }
        }
    )*};
}
from_size!(usize => 1, (usize, usize) => 2, (usize, usize, usize) => 3);

impl ArrayShape {
    /// Makes the shape a stack of this many 1D or 2D layers. In a window of the array, z selects
    /// the layer.
    pub fn layers(self, layers: usize) -> Self {
        Self {
            layers: Some(layers),
            ..self
        }
    }

    /// Makes the shape a mipmap of this many levels. Each is half the size of the one before,
    /// rounded down to at least 1.
    pub fn levels(self, levels: usize) -> Self {
        Self { levels, ..self }
    }

    /// Returns 1, 2 or 3. Layers do not count as a dimension.
    pub fn dimensions(self) -> usize {
        self.dimensions
    }

    /// Returns the number of layers, if the shape is layered.
    pub fn layer_count(self) -> Option<usize> {
        self.layers
    }

    /// Returns the number of levels, which is 1 unless the shape is a mipmap.
    pub fn level_count(self) -> usize {
        self.levels
    }

    /// Returns the size of the first level. The depth of a layered shape is its number of layers.
    pub fn extent(self) -> Extent {
        self.extent_of_level(0)
    }

    /// Returns the size of a level. The depth of a layered shape is its number of layers.
    pub fn extent_of_level(self, level: usize) -> Extent {
        let halved = |side: usize| (side >> level.min(usize::BITS as usize - 1)).max(side.min(1));
        let [width, height, depth] = self.size.0.map(halved);
        Extent([width, height, self.layers.unwrap_or(depth)])
    }

    /// Returns the largest number of levels that a mipmap of this size can have.
    #[doc(hidden)]
    pub fn most_levels(self) -> usize {
        self.size.0.into_iter().fold(1, usize::max).ilog2() as usize + 1
    }

    /// Returns the size as a `cudaExtent` gives it, with 0 for a dimension that the shape lacks.
    #[doc(hidden)]
    pub fn vendor_extent(self) -> [usize; 3] {
        let side = |axis| {
            if axis < self.dimensions {
                self.size.0[axis]
            } else {
                0
            }
        };
        [side(0), side(1), self.layers.unwrap_or(side(2))]
    }
}

/// What kind of number a channel holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChannelKind {
    /// A signed integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// A floating-point number.
    Float,
}

/// What one element of an array or texture holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Format {
    /// The kind of each channel.
    pub kind: ChannelKind,
    /// The number of bits in each channel.
    pub bits: usize,
    /// The number of channels: 1, 2 or 4.
    pub channels: usize,
}

impl Format {
    /// Describes an element of `channels` channels, each of this kind and number of bits.
    #[doc(hidden)]
    pub const fn new(kind: ChannelKind, bits: usize, channels: usize) -> Self {
        Self {
            kind,
            bits,
            channels,
        }
    }

    /// Returns the size of one element.
    #[doc(hidden)]
    pub fn bytes(self) -> usize {
        self.bits / 8 * self.channels
    }

    /// Returns the bits of x, y, z and w, with 0 for a channel that the format lacks.
    #[doc(hidden)]
    pub fn channel_bits(self) -> [i32; 4] {
        std::array::from_fn(|channel| {
            if channel < self.channels {
                self.bits as i32
            } else {
                0
            }
        })
    }
}
