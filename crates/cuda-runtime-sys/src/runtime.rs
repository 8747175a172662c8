//! How to find the runtime library, whichever major is wanted.

use std::path::PathBuf;

use gpu_rt_loader::{FileName, LoadError, Spec, Table, Vendor, Version};

pub(crate) const fn spec(majors: &'static [u32]) -> Spec {
    Spec {
        title: "the CUDA runtime",
        vendor: &Vendor::NVIDIA,
        file: if cfg!(windows) {
            FileName::Around("cudart64_", ".dll")
        } else {
            FileName::Dotted("libcudart.so")
        },
        majors,
        known_majors: crate::MAJORS,
        version_symbol: "cudaRuntimeGetVersion",
        version_query: crate::PACKED_VERSION,
        companion: None,
    }
}

/// Finds the first runtime of any supported major, and gives its file and version for `load_from`.
///
/// Trying each major's `load` in turn would let a newer runtime anywhere on the machine win over
/// the one that `GPU_RT_LIBRARY_PATH` names, or that the process already has.
///
/// `driver` is the newest CUDA that the driver supports. With a driver for 12, 13 is passed over.
pub fn find_runtime(driver: Version) -> Result<(PathBuf, Version), LoadError> {
    let only = (driver.major < 13).then_some(12);
    // SAFETY: the spec gives the vendor's file names, and the version function of its header.
    let found = unsafe { Table::search(&spec(crate::MAJORS), &[], only, None) }?;
    Ok((found.path().to_owned(), found.version()))
}
