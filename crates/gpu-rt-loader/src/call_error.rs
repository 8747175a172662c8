//! Why a call through a function table failed.

use std::error::Error;
use std::fmt;
use std::path::{Path, PathBuf};

/// The failure of a function that returns its library's status, `S`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallError<S> {
    /// The function ran, and reported a failure.
    Failed {
        /// The C function's name.
        function: &'static str,
        /// What it returned.
        status: S,
    },
    /// The library lacks the function, so nothing ran.
    Missing(MissingSymbol),
}

/// The loaded library lacks a function that the bindings have, usually because it is older.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MissingSymbol {
    // Thin references keep every call's `Result` small.
    pub(crate) symbol: &'static &'static str,
    pub(crate) library: &'static PathBuf,
}

impl MissingSymbol {
    /// The C function's name.
    pub fn symbol(&self) -> &'static str {
        self.symbol
    }

    /// The library that lacks it.
    pub fn library(&self) -> &'static Path {
        self.library
    }
}

// Written out, since deriving them would put a macro's build ahead of every crate that loads a library.

impl<S: fmt::Display> fmt::Display for CallError<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed { function, status } => write!(f, "{function} failed: {status}"),
            Self::Missing(missing) => missing.fmt(f),
        }
    }
}

impl<S: fmt::Debug + fmt::Display> Error for CallError<S> {}

impl<S> From<MissingSymbol> for CallError<S> {
    fn from(missing: MissingSymbol) -> Self {
        Self::Missing(missing)
    }
}

impl fmt::Display for MissingSymbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} has no function {}",
            self.library.display(),
            self.symbol
        )
    }
}

impl Error for MissingSymbol {}
