//! The numeric types of generated kernels, which print as `common.cuh` names them.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Signed(u32),
    Unsigned(u32),
    Real(u32),
}

pub const I32: Type = Type::Signed(32);
pub const U32: Type = Type::Unsigned(32);
pub const I64: Type = Type::Signed(64);
pub const U64: Type = Type::Unsigned(64);
pub const F32: Type = Type::Real(32);
pub const F64: Type = Type::Real(64);

pub const NARROW: [Type; 4] = [
    Type::Signed(8),
    Type::Unsigned(8),
    Type::Signed(16),
    Type::Unsigned(16),
];
/// The types that C++ arithmetic does not promote.
pub const WIDE: [Type; 6] = [I32, U32, I64, U64, F32, F64];

impl Type {
    pub fn bits(self) -> u32 {
        let (Self::Signed(bits) | Self::Unsigned(bits) | Self::Real(bits)) = self;
        bits
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::Real(_))
    }

    /// Returns the type in which this type's arithmetic wraps, and so is never undefined.
    pub fn wrapping(self) -> Self {
        Self::Unsigned(self.bits().max(32))
    }

    /// The ends of a range of reals that convert to this integer type, even once rounded to floats.
    pub fn range(self) -> (f64, f64) {
        let is_signed = matches!(self, Self::Signed(_));
        let end = (1_u128 << (self.bits() - u32::from(is_signed))) as f64;
        let most = f64::from((end as f32).next_down());
        (if is_signed { -end } else { -0.75 }, most)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(bits) => write!(f, "i{bits}"),
            Self::Unsigned(bits) => write!(f, "u{bits}"),
            Self::Real(bits) => write!(f, "f{bits}"),
        }
    }
}
