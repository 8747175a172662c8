//! A kernel's parameters, as its compiler saw them, and whether Rust's side agrees.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `void`, an incomplete type, or bytes of which nothing is known.
    Unknown,
    Bool,
    Signed,
    Unsigned,
    Float,
    /// Plain `char`, whose sign depends on the platform.
    Char,
    /// A struct, enum, array or pointer, known by its size alone.
    Opaque,
    /// On Rust's side only: a texture or a surface.
    Handle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Value,
    ConstPointer,
    MutPointer,
}

/// A parameter's type. For a pointer, the class and size are those of what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub(crate) passing: Passing,
    pub(crate) class: Class,
    pub(crate) size: usize,
}

/// The numbers that `probe.h` gives to classes and to ways of passing.
const CLASSES: [Class; 7] = [
    Class::Unknown,
    Class::Bool,
    Class::Signed,
    Class::Unsigned,
    Class::Float,
    Class::Char,
    Class::Opaque,
];
const PASSINGS: [Passing; 3] = [Passing::Value, Passing::ConstPointer, Passing::MutPointer];

impl Type {
    fn from_code(code: u64) -> Option<Self> {
        let size = usize::try_from(code >> 8).ok()?;
        Some(Self {
            passing: *PASSINGS.get((code >> 4 & 15) as usize)?,
            class: if size == 0 {
                Class::Unknown
            } else {
                *CLASSES.get((code & 15) as usize)?
            },
            size,
        })
    }

    /// Rust's name for it, or for what it points to, if that is a number.
    pub(crate) fn number_name(self) -> Option<String> {
        let letter = match self.class {
            Class::Bool => return (self.passing == Passing::Value).then(|| "bool".into()),
            Class::Signed => 'i',
            Class::Unsigned => 'u',
            Class::Float => 'f',
            _ => return None,
        };
        Some(format!("{letter}{}", 8 * self.size.min(16)))
    }

    /// The bytes that the parameter itself takes.
    pub(crate) fn passed_size(self) -> usize {
        match self.passing {
            Passing::Value => self.size,
            _ => size_of::<usize>(),
        }
    }

    /// Whether this C parameter can be given a Rust value of type `given`.
    pub(crate) fn accepts(&self, given: &Self) -> bool {
        let is_passable = self.passing == given.passing
            || (self.passing, given.passing) == (Passing::ConstPointer, Passing::MutPointer);
        (is_passable && self.class == given.class && self.size == given.size)
            || self.accepts_unlike(given)
    }

    #[inline(never)]
    fn accepts_unlike(&self, given: &Self) -> bool {
        use {Class::*, Passing::*};
        if (given.passing, given.class) == (Value, Unknown) {
            return given.size == self.passed_size();
        }
        if given.class == Handle {
            // It is an integer to CUDA, and a pointer to a struct to HIP.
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
            (Opaque, _) | (_, Opaque) | (Char, Signed | Unsigned) => true,
            // Rust's `bool` cannot be an element, since a kernel could store any byte in it.
            (Bool, Unsigned) => self.passing != Value,
            (declared, given) => declared == given,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Signature {
    /// The parameter list as C++ spells it.
    pub(crate) spelling: String,
    pub(crate) parameters: Vec<Type>,
}

impl Signature {
    /// Reads an instance of `gpu_rt_signature<index, gpu_rt_codes<...>, F>`.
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
        // Otherwise the list was cut short.
        codes.strip_prefix("EE")?;
        let name = super::probe::source_name(mangled);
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
