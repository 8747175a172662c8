//! Reduction operators, and the element types that they accept.

use gpu_rt::bytemuck::Pod;

/// The operator that combines the ranks' elements at each index.
///
/// The vendor chooses the order, so floating-point results can differ from those of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The product.
    Product,
    /// The minimum.
    Min,
    /// The maximum.
    Max,
    /// The sum, divided by the number of ranks. Integers lose the fraction.
    Mean,
}

/// An element that can be reduced: an integer of 8, 32 or 64 bits, `f32`, `f64`, and with the
/// feature `half` that crate's `f16` and `bf16`. Operations that only move data take any element.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be reduced",
    note = "integers of 8, 32 and 64 bits, f32 and f64 can be; f16 and bf16 need the feature `half`"
)]
pub trait Reducible: Pod + Sealed {}

pub trait Sealed {
    const TYPE: ElementType;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    I8,
    U8,
    I32,
    U32,
    I64,
    U64,
    #[cfg(feature = "half")]
    F16,
    #[cfg(feature = "half")]
    Bf16,
    F32,
    F64,
}

macro_rules! reducible {
    ($($element:ty => $kind:ident),*) => {$(
        impl Sealed for $element {
            const TYPE: ElementType = ElementType::$kind;
        }

        impl Reducible for $element {}
    )*};
}
reducible!(i8 => I8, u8 => U8, i32 => I32, u32 => U32, i64 => I64, u64 => U64, f32 => F32, f64 => F64);
#[cfg(feature = "half")]
reducible!(half::f16 => F16, half::bf16 => Bf16);
