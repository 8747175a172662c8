//! Finds and loads the HIP runtime, of one major version or of any.

use std::path::Path;

use gpu_rt_loader::{FileName, LoadError, Spec, Table, Vendor, Version, VersionQuery};

use crate::{v6, v7};

/// Tells the loader how to find a HIP runtime of one of these major versions.
pub(crate) const fn spec(majors: &'static [u32]) -> Spec {
    Spec {
        title: "the HIP runtime",
        vendor: &Vendor::AMD,
        file: if cfg!(windows) {
            FileName::Around("amdhip64_", ".dll")
        } else {
            FileName::Dotted("libamdhip64.so")
        },
        majors,
        known_majors: crate::MAJORS,
        version_symbol: "hipRuntimeGetVersion",
        version_query: VersionQuery::Packed {
            per_major: 10_000_000,
            per_minor: 100_000,
        },
        companion: None,
        linked: None,
    }
}

/// A runtime of whichever major this machine has.
#[derive(Debug)]
#[non_exhaustive]
pub enum AnyRuntime {
    /// ROCm 6.
    V6(Box<v6::Runtime>),
    /// ROCm 7.
    V7(Box<v7::Runtime>),
}

impl AnyRuntime {
    /// Loads the first runtime of any supported major.
    ///
    /// Trying each major's `load` in turn would let a newer runtime anywhere on the machine win
    /// over the one that `GPU_RT_LIBRARY_PATH` names, or that the process already has.
    pub fn load() -> Result<Self, LoadError> {
        // SAFETY: the spec gives the vendor's file names, and the version function of its header.
        let found = unsafe { Table::search(&spec(crate::MAJORS), &[], None, None) }?;
        Ok(match found.version().major {
            6 => Self::V6(Box::new(v6::Runtime::from_table(found))),
            _ => Self::V7(Box::new(v7::Runtime::from_table(found))),
        })
    }

    /// Returns the path of the library's file, with links resolved.
    pub fn path(&self) -> &Path {
        match self {
            Self::V6(runtime) => runtime.path(),
            Self::V7(runtime) => runtime.path(),
        }
    }

    /// Returns the library's version.
    pub fn version(&self) -> Version {
        match self {
            Self::V6(runtime) => runtime.version(),
            Self::V7(runtime) => runtime.version(),
        }
    }
}
