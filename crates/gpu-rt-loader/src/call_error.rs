//! The errors of a call through a function table.

use std::path::{Path, PathBuf};

/// The failure of a function that returns its library's status, `S`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError<S> {
    /// The function ran, and reported a failure.
    #[error("{function} failed: {status}")]
    Failed {
        /// The C function's name.
        function: &'static str,
        /// The status that the function returned.
        #[source]
        status: S,
    },
    /// The library lacks the function, so nothing ran.
    #[error(transparent)]
    Missing(#[from] MissingSymbol),
}

/// The loaded library lacks a function that the bindings have, usually because it is older.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} has no function {symbol}", library.display())]
pub struct MissingSymbol {
    // Thin references keep every call's `Result` small.
    pub(crate) symbol: &'static &'static str,
    pub(crate) library: &'static PathBuf,
}

impl MissingSymbol {
    /// Returns the C function's name.
    pub fn symbol(&self) -> &'static str {
        self.symbol
    }

    /// Returns the file of the library that lacks the function.
    pub fn library(&self) -> &'static Path {
        self.library
    }
}
