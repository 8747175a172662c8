//! The numbers that a type is made of, and which may stand for which.

use std::any::type_name;
use std::fmt;

use super::signature::Class;

/// A known number, alone or as each part of an array or a vector. Its width is in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number(pub Class, pub u8);

impl Number {
    /// What `T` is, or is an array of. Only its name can tell, for any length and depth of array.
    /// The name is a constant, so an optimised build works this out as it compiles.
    #[inline(always)]
    pub fn of<T>() -> Option<Self> {
        let mut name = type_name::<T>().as_bytes();
        while let [b'[', inner @ ..] = name {
            name = inner;
        }
        let is = |own: &str| matches!(name.strip_prefix(own.as_bytes()), Some([] | [b';', ..]));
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
        // A program can use these as elements without our feature for them.
        match () {
            () if is("half::binary16::f16") => Some(Self(Class::Float, 2)),
            () if is("half::bfloat::bf16") => Some(Self(Class::BrainFloat, 2)),
            () => None,
        }
    }

    /// The inverse of `Display`.
    pub fn named(name: &str) -> Option<Self> {
        use Class::*;
        let classes = [Bool, Char, Signed, Unsigned, Float, BrainFloat].into_iter();
        let mut all = classes.flat_map(|class| [1, 2, 4, 8, 16].map(|bytes| Self(class, bytes)));
        all.find(|number| number.to_string() == name)
    }

    /// Whether a C++ type of `size` bytes that is made of these numbers can be taken as Rust's `given`.
    #[inline]
    pub fn accepts(self, given: Self, size: usize) -> bool {
        use Class::*;
        match (self, given) {
            _ if self == given => true,
            // One of Rust's numbers would span several elements of an array.
            (_, Self(_, bytes)) if usize::from(bytes) > size => false,
            (Self(Char, _), Self(Signed | Unsigned, 1)) | (Self(Bool, _), Self(Unsigned, 1)) => {
                true
            }
            // Either language may lack a small float, and then keeps its bits in unsigned integers.
            (Self(Float | BrainFloat, ..=2), Self(Unsigned, _))
            | (Self(Unsigned, _), Self(Float | BrainFloat, ..=2)) => true,
            // Raw bits are bytes, or one integer for many numbers. One for each is more likely a mistake.
            (Self(_, own), Self(Unsigned, 1)) => own > 1,
            (Self(_, own), Self(Unsigned, bytes)) => bytes > own && usize::from(bytes) == size,
            _ => false,
        }
    }
}

/// As Rust would name it. Precompiled files hold these names.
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
