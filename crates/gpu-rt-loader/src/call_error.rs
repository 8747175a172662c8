//! Why a call through a function table failed.

use std::path::{Path, PathBuf};

use thiserror::Error;

/// The failure of a function that returns its library's status, `S`.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallError<S> {
    /// The function ran, and reported a failure.
    #[error("{function} failed: {status}")]
    Failed {
        /// The C function's name.
        function: &'static str,
        /// What it returned.
        status: S,
    },
    /// The library lacks the function, so nothing ran.
    #[error(transparent)]
    Missing(#[from] MissingSymbol),
}

/// The loaded library lacks a function that the bindings have, usually because it is older.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("{} has no function {symbol}", library.display())]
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
