//! The results of `check-abi`: the kinds of item that it counts, and the mismatches that it finds.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Record,
    Field,
    Bitfield,
    Enum,
    EnumValue,
    Typedef,
    Constant,
    Method,
    Extern,
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::Record,
        Self::Field,
        Self::Bitfield,
        Self::Enum,
        Self::EnumValue,
        Self::Typedef,
        Self::Constant,
        Self::Method,
        Self::Extern,
    ];

    pub fn plural(self) -> &'static str {
        match self {
            Self::Record => "structs and unions",
            Self::Field => "fields",
            Self::Bitfield => "bitfields",
            Self::Enum => "enums",
            Self::EnumValue => "enum values",
            Self::Typedef => "typedefs and handles",
            Self::Constant => "constants",
            Self::Method => "functions",
            Self::Extern => "extern declarations",
        }
    }
}

pub struct Mismatch {
    item: String,
    aspect: &'static str,
    rust: String,
    c: String,
}

impl Mismatch {
    pub fn new(item: &str, aspect: &'static str, rust: impl ToString, c: impl ToString) -> Self {
        Self {
            item: item.into(),
            aspect,
            rust: rust.to_string(),
            c: c.to_string(),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            item,
            aspect,
            rust,
            c,
        } = self;
        write!(f, "{item}: {aspect}: Rust `{rust}`, C `{c}`")
    }
}

#[derive(Default)]
pub struct Report {
    pub lines: Vec<String>,
    pub mismatches: Vec<String>,
}
