//! The description of a tensor for the tensor memory accelerator (TMA).

/// What the hardware needs to know about an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorElement {
    /// An unsigned integer, or any other value, of this many bytes: 1, 2, 4 or 8.
    Unsigned(usize),
    /// A signed integer of this many bytes: 1, 2, 4 or 8.
    Signed(usize),
    /// An IEEE float of this many bytes: 2, 4 or 8.
    Float(usize),
    /// A `bfloat16`.
    BrainFloat,
}

/// A tiled tensor map that has been checked. Each list starts at the innermost axis.
pub struct RawTensorMap<'a> {
    /// The device address of the first element.
    pub address: usize,
    /// The type of the elements.
    pub element: TensorElement,
    /// The elements along each axis.
    pub shape: &'a [u64],
    /// The bytes between neighbours along each axis but the first.
    pub strides: &'a [u64],
    /// The elements of one tile along each axis.
    pub tile: &'a [u32],
    /// The span of the swizzle in shared memory: 0, 32, 64 or 128 bytes.
    pub swizzle_bytes: usize,
    /// The size of the requests that fill the level 2 cache: 0, 64, 128 or 256 bytes.
    pub promotion_bytes: usize,
    /// Whether elements outside the tensor load as NaN, and not as zero.
    pub fills_with_nan: bool,
}
