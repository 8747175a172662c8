//! How to find the runtime library, whichever major is wanted.

use std::path::PathBuf;

use gpu_rt_loader::{FileName, LoadError, Spec, Table, Vendor, Version, VersionQuery};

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
    }
}

/// Finds the first runtime of any supported major, and gives its file and version for `load_from`.
///
/// Trying each major's `load` in turn would let a newer runtime anywhere on the machine win over
/// the one that `GPU_RT_LIBRARY_PATH` names, or that the process already has.
pub fn find_runtime() -> Result<(PathBuf, Version), LoadError> {
    // SAFETY: the spec gives the vendor's file names, and the version function of its header.
    let found = unsafe { Table::search(&spec(crate::MAJORS), &[], None, None) }?;
    Ok((found.path().to_owned(), found.version()))
}
