//! How elements are combined, and which can be.

use gpu_rt::bytemuck::Pod;

/// How the ranks' elements at one index become one.
///
/// The order is the vendor's choice, so floating-point results can differ from a loop's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// Their product.
    Product,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Their sum, divided by the number of ranks. Integers lose the fraction.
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
    const NUMBER: Number;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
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
    ($($element:ty => $number:ident),*) => {$(
        impl Sealed for $element {
            const NUMBER: Number = Number::$number;
        }

        impl Reducible for $element {}
    )*};
}
reducible!(i8 => I8, u8 => U8, i32 => I32, u32 => U32, i64 => I64, u64 => U64, f32 => F32, f64 => F64);
#[cfg(feature = "half")]
reducible!(half::f16 => F16, half::bf16 => Bf16);
