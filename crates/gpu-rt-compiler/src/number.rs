//! The number types that parameters and variables are made of, and which ones are compatible.

use std::any::type_name;
use std::fmt;

/// The kind of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `void`, a type that is incomplete or has no size, or bytes of which nothing is known.
    Unknown,
    /// `bool`.
    Bool,
    /// A signed integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// A floating-point number.
    Float,
    /// Plain `char`, whose sign depends on the platform.
    Char,
    /// Any other type, such as a struct, an array or a pointer.
    Opaque,
    /// `bfloat16`. Only a [`Number`] has this class.
    BrainFloat,
    /// A texture or a surface. Only a Rust type has this class.
    Handle,
}

/// A number type: its class, and its width in bytes.
///
/// It describes a scalar, or each element of an array or a vector such as `float4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number(pub Class, pub u8);

impl Number {
    /// Returns the number type that `T` is, or is an array of.
    ///
    /// This reads the type's name, since nothing else works for arrays of any length and depth. The
    /// name is a constant, so an optimised build computes the result at compile time.
    #[inline(always)]
    pub fn of<T>() -> Option<Self> {
        let mut name = type_name::<T>().as_bytes();
        while let [b'[', inner @ ..] = name {
            name = inner;
        }
        let is = |ty: &str| matches!(name.strip_prefix(ty.as_bytes()), Some([] | [b';', ..]));
        macro_rules! find {
            ($($class:ident: $($type:ty),*;)*) => {$($(
                if is(type_name::<$type>()) {
                    return Some(Self(Class::$class, size_of::<$type>() as u8));
                }
            )*)*};
        }
        find! {
            Bool: bool;
            Signed: i8, i16, i32, i64, i128, isize;
            Unsigned: u8, u16, u32, u64, u128, usize;
            Float: f32, f64;
        }
        // These are matched by name, since a program can use them without gpu-rt's feature `half`.
        match () {
            () if is("half::binary16::f16") => Some(Self(Class::Float, 2)),
            () if is("half::bfloat::bf16") => Some(Self(Class::BrainFloat, 2)),
            () => None,
        }
    }

    /// Parses a name that `Display` wrote, such as `f32`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        use Class::*;
        let classes = [Bool, Char, Signed, Unsigned, Float, BrainFloat].into_iter();
        let mut all = classes.flat_map(|class| [1, 2, 4, 8, 16].map(|bytes| Self(class, bytes)));
        all.find(|number| number.to_string() == name)
    }

    /// Returns whether Rust may use elements of type `given` for a C++ type of `size` bytes that is
    /// made of `self`.
    #[inline]
    pub fn accepts(self, given: Self, size: usize) -> bool {
        use Class::*;
        match (self, given) {
            _ if self == given => true,
            // A Rust number that is wider than the C++ type would span several elements of an
            // array.
            (_, Self(_, bytes)) if usize::from(bytes) > size => false,
            (Self(Char, _), Self(Signed | Unsigned, 1)) | (Self(Bool, _), Self(Unsigned, 1)) => {
                true
            }
            // Either language may lack a small float, and then keeps its bits in unsigned integers.
            (Self(Float | BrainFloat, ..=2), Self(Unsigned, _))
            | (Self(Unsigned, _), Self(Float | BrainFloat, ..=2)) => true,
            // Rust may pass raw bits: as bytes, or as one integer that covers a whole vector. One
            // integer for each number is more likely a mistake, and is refused.
            (Self(_, width), Self(Unsigned, 1)) => width > 1,
            (Self(_, width), Self(Unsigned, bytes)) => bytes > width && usize::from(bytes) == size,
            _ => false,
        }
    }
}

/// Writes the name that Rust would use. Precompiled files store these names.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = match self.0 {
            Class::Bool => return f.write_str("bool"),
            Class::Char => return f.write_str("char"),
            Class::Signed => "i",
            Class::Unsigned => "u",
            Class::BrainFloat => "bf",
            _ => "f",
        };
        write!(f, "{letters}{}", 8 * u32::from(self.1))
    }
}
