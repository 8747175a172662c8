//! The types of elements, and their descriptions for kernels and vendors' libraries.

use std::fmt::{self, Debug, Display};

use bytemuck::Pod;
use num_complex::Complex;

/// An element's type. It displays as its name in C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Holds the size in bytes.
    Unsigned(u8),
    /// Holds the size in bytes.
    Signed(u8),
    F16,
    Bf16,
    F32,
    F64,
    ComplexF32,
    ComplexF64,
}

impl Type {
    pub(crate) const BYTE: Self = Self::Unsigned(1);
    pub(crate) const WORD: Self = Self::Unsigned(8);

    pub(crate) fn size(self) -> usize {
        match self {
            Self::Unsigned(size) | Self::Signed(size) => size.into(),
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 | Self::ComplexF32 => 8,
            Self::ComplexF64 => 16,
        }
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::ComplexF32 | Self::ComplexF64)
    }

    /// Returns the type that arithmetic on this one is done in.
    pub(crate) fn computed(self) -> Self {
        match self {
            Self::F16 | Self::Bf16 => Self::F32,
            _ => self,
        }
    }

    /// Returns the largest value of an integer type.
    pub(crate) fn greatest(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size() + usize::from(matches!(self, Self::Signed(_))))
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unsigned(1) => "unsigned char",
            Self::Unsigned(2) => "unsigned short",
            Self::Unsigned(4) => "unsigned",
            Self::Unsigned(_) => "unsigned long long",
            Self::Signed(1) => "signed char",
            Self::Signed(2) => "short",
            Self::Signed(4) => "int",
            Self::Signed(_) => "long long",
            Self::F16 => "__half",
            Self::Bf16 => "__nv_bfloat16",
            Self::F32 => "float",
            Self::F64 => "double",
            Self::ComplexF32 => "thrust::complex<float>",
            Self::ComplexF64 => "thrust::complex<double>",
        })
    }
}

pub(crate) mod sealed {
    pub trait Typed {
        const TYPE: super::Type;
    }

    pub trait Float {
        fn from_f64(value: f64) -> Self;
        fn below(self) -> Self;
    }

    pub trait Integer {
        fn to_i128(self) -> i128;
    }
}

/// A [`Number`], or a [`Complex`] of `f32` or `f64`. This trait is sealed.
pub trait Element: Pod + Debug + Send + Sync + sealed::Typed {}

/// An [`Integer`], a [`Float`], or with the feature `half` an `f16` or `bf16`. This trait is sealed.
pub trait Number: Element {}

/// A signed or unsigned integer of 8 to 64 bits. This trait is sealed.
pub trait Integer: Number + sealed::Integer {}

/// `f32` or `f64`. This trait is sealed.
pub trait Float: Number + Into<f64> + sealed::Float {}

macro_rules! element {
    ($rust:ty, $description:expr $(, $marker:ident)*) => {
        impl sealed::Typed for $rust {
            const TYPE: Type = $description;
        }
        impl Element for $rust {}
        $(impl $marker for $rust {})*
    };
}

macro_rules! integers {
    ($kind:ident: $($rust:ty),*) => {$(
        element!($rust, Type::$kind(size_of::<$rust>() as u8), Number, Integer);
        impl sealed::Integer for $rust {
            fn to_i128(self) -> i128 {
                self as i128
            }
        }
    )*};
}
integers!(Unsigned: u8, u16, u32, u64, usize);
integers!(Signed: i8, i16, i32, i64, isize);

macro_rules! float {
    ($rust:ty, $real:ident, $complex:ident) => {
        element!($rust, Type::$real, Number, Float);
        element!(Complex<$rust>, Type::$complex);
        impl sealed::Float for $rust {
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            fn below(self) -> Self {
                self.next_down()
            }
        }
    };
}
float!(f32, F32, ComplexF32);
float!(f64, F64, ComplexF64);

#[cfg(feature = "half")]
element!(gpu_rt::half::f16, Type::F16, Number);
#[cfg(feature = "half")]
element!(gpu_rt::half::bf16, Type::Bf16, Number);

/// One value of any [`Element`] type, aligned for C.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub(crate) struct Scalar {
    bytes: [u8; 16],
    pub(crate) element: Type,
}

impl Scalar {
    pub(crate) fn new<T: Element>(value: T) -> Self {
        let mut bytes = [0; 16];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        let element = T::TYPE;
        Self { bytes, element }
    }

    /// Returns `value` as one of the types that [`Type::computed`] gives for floats.
    pub(crate) fn of_type(element: Type, value: Complex<f64>) -> Self {
        match element {
            Type::F64 => Self::new(value.re),
            Type::ComplexF64 => Self::new(value),
            Type::ComplexF32 => Self::new(Complex::new(value.re as f32, value.im as f32)),
            _ => Self::new(value.re as f32),
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.element.size()]
    }

    pub(crate) fn as_ptr(&self) -> *const std::ffi::c_void {
        self.bytes.as_ptr().cast()
    }
}
