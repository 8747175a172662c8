//! A kernel's parameter types as its compiler saw them, and the rules for which Rust types match.

use std::fmt;

pub use crate::number::{Class, Number};
use crate::symbol::source_name;

/// How a parameter is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// By value.
    Value,
    /// As `const T *`.
    ConstPointer,
    /// As `T *`.
    MutPointer,
}

/// A parameter's type. For a pointer, every field but `passing` describes what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// Whether it is a value or a pointer.
    pub passing: Passing,
    /// The kind of the type.
    pub class: Class,
    /// The size in bytes, or 0 if it is unknown.
    pub size: usize,
    /// The number type that it is made of, if known. Without this, an opaque type is checked by
    /// size alone.
    pub number: Option<Number>,
    /// The alignment in bytes, a power of two. It is 1 if unknown, and for a Rust type.
    pub alignment: u32,
}

/// The classes, indexed by the codes that `probe.h` gives them. `PASSINGS` is indexed likewise.
const CLASSES: [Class; 8] = [
    Class::Unknown,
    Class::Bool,
    Class::Signed,
    Class::Unsigned,
    Class::Float,
    Class::Char,
    Class::Opaque,
    Class::BrainFloat,
];
const PASSINGS: [Passing; 3] = [Passing::Value, Passing::ConstPointer, Passing::MutPointer];

impl Type {
    /// Creates a type whose number type and alignment are unknown.
    #[inline]
    pub const fn new(passing: Passing, class: Class, size: usize) -> Self {
        Self {
            passing,
            class,
            size,
            number: None,
            alignment: 1,
        }
    }

    /// Decodes a parameter's code, whose layout `probe.h` gives.
    fn from_code(code: u64) -> Option<Self> {
        let class_at = |shift: u32| CLASSES.get((code >> shift & 15) as usize).copied();
        let passing = *PASSINGS.get((code >> 4 & 15) as usize)?;
        let size = usize::try_from(code >> 24).ok()?;
        Some(Self {
            passing,
            // A pointer to an empty struct stands for a pointer to whatever follows the struct.
            class: match (passing, size) {
                (Passing::ConstPointer | Passing::MutPointer, 0) => Class::Unknown,
                _ => class_at(0)?,
            },
            size,
            number: match (code >> 12 & 63) as u8 {
                0 => None,
                bytes => Some(Number(class_at(8)?, bytes)),
            },
            alignment: 1_u32.checked_shl((code >> 18 & 63) as u32)?,
        })
    }

    /// Returns the Rust spelling of the type, or of what it points to, such as `[f32; 4]`. Returns
    /// `None` if it is not made of known numbers.
    pub fn rust_name(self) -> Option<String> {
        let number = match self.class {
            Class::Bool if self.passing != Passing::Value => return None,
            Class::Bool | Class::Signed | Class::Unsigned | Class::Float => {
                Number(self.class, self.size.try_into().ok()?)
            }
            _ => self.number?,
        };
        Some(match self.size.checked_div(number.1.into())? {
            1 => number.to_string(),
            count => format!("[{number}; {count}]"),
        })
    }

    /// Returns the bits that must be zero in an argument for it to be aligned.
    pub fn alignment_mask(self) -> u64 {
        match self.passing {
            Passing::Value => 0,
            _ => u64::from(self.alignment) - 1,
        }
    }

    /// Returns the size of the parameter itself, which for a pointer is that of an address.
    pub fn passed_size(self) -> usize {
        match self.passing {
            Passing::Value => self.size,
            _ => size_of::<usize>(),
        }
    }

    /// Returns a summary of the type for quick comparison. It is never zero.
    ///
    /// A parameter accepts any value or `*mut` pointer that has the same key. If the keys differ,
    /// [`accepts`](Self::accepts) decides.
    #[inline(always)]
    pub fn key(&self) -> u64 {
        let number = (self.number).map_or(0, |Number(class, width)| {
            (class as u64) << 8 | u64::from(width)
        });
        let is_value = u64::from(self.passing == Passing::Value);
        (self.size as u64) << 24 | number << 8 | (self.class as u64) << 2 | is_value << 1 | 1
    }

    /// Returns whether this C++ parameter can be given a Rust value of type `given`.
    pub fn accepts(&self, given: &Self) -> bool {
        let is_passable = self.passing == given.passing
            || (self.passing, given.passing) == (Passing::ConstPointer, Passing::MutPointer);
        let is_same =
            (self.class, self.size, self.number) == (given.class, given.size, given.number);
        (is_passable && is_same) || self.accepts_different(given)
    }

    /// The slow path of [`accepts`](Self::accepts), for types that are not identical.
    #[inline(never)]
    fn accepts_different(&self, given: &Self) -> bool {
        use {Class::*, Passing::*};
        if (given.passing, given.class) == (Value, Unknown) {
            return given.size == self.passed_size();
        }
        if given.class == Handle {
            // A texture or a surface is an integer in CUDA, and a pointer to a struct in HIP.
            return matches!(
                (self.passing, self.class, self.size),
                (Value, Unsigned, 8) | (MutPointer, Unknown | Opaque, _)
            );
        }
        match (self.passing, given.passing) {
            (Value, Value)
            | (ConstPointer, ConstPointer)
            | (ConstPointer | MutPointer, MutPointer) => {}
            _ => return false,
        }
        match (self.class, given.class) {
            (Unknown, _) | (_, Unknown) => true,
            _ if self.size != given.size => false,
            (Opaque, _) | (_, Opaque) => (self.number.zip(given.number))
                .is_none_or(|(wanted, number)| wanted.accepts(number, given.size)),
            (Char, Signed | Unsigned) => true,
            // A `bool *` takes `u8` elements. Rust's `bool` cannot be an element, since a kernel
            // could store any byte in it.
            (Bool, Unsigned) => self.passing != Value,
            (declared, given) => declared == given,
        }
    }
}

/// The parameter list of a kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// The parameter list as C++ spells it.
    pub spelling: String,
    /// The type of each parameter.
    pub parameters: Vec<Type>,
}

impl Signature {
    /// Parses the symbol of an instance of `gpu_rt_signature<index, gpu_rt_codes<...>, F>` (see
    /// `probe.h`). Returns the index and the signature.
    pub(crate) fn from_mangled(mangled: &str) -> Option<(usize, Self)> {
        let (index, rest) = mangled
            .strip_prefix("_Z16gpu_rt_signatureILi")?
            .split_once('E')?;
        let mut codes = rest
            .strip_prefix("12gpu_rt_codesI")?
            .strip_prefix(['J', 'I'])?;
        let mut parameters = Vec::new();
        while let Some((code, rest)) = codes.strip_prefix("Ly").and_then(|c| c.split_once('E')) {
            parameters.push(Type::from_code(code.parse().ok()?)?);
            codes = rest;
        }
        // Without this ending, the list was cut short.
        codes.strip_prefix("EE")?;
        let name = source_name(mangled);
        let list = name
            .split_once("void (*)")
            .map(|(_, list)| list.trim_end_matches(['>', ' ']));
        Some((
            index.parse().ok()?,
            Self {
                spelling: list.unwrap_or(mangled).to_owned(),
                parameters,
            },
        ))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}
