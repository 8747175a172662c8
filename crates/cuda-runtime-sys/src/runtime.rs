//! Finds and loads the CUDA runtime, and the driver, whose version limits which runtime can be
//! used.

use std::path::Path;

use gpu_rt_loader::{FileName, Linked, LoadError, Spec, Table, Vendor, Version};

use crate::{v12, v13};

/// Tells the loader how to find a CUDA runtime of one of these major versions.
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
        linked: LINKED,
    }
}

#[cfg(feature = "link-static")]
const LINKED: Option<Linked> = Some(include!(concat!(env!("OUT_DIR"), "/linked.rs")));
#[cfg(not(feature = "link-static"))]
const LINKED: Option<Linked> = None;

pub(crate) const DRIVER: Spec = Spec {
    title: "the NVIDIA driver",
    vendor: &Vendor::NVIDIA,
    file: FileName::Fixed(if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    }),
    // Any version is accepted. A changed function gets a new symbol, so an older driver reports it
    // as missing and never misreads its arguments.
    majors: &[],
    known_majors: &[],
    version_symbol: "cuDriverGetVersion",
    version_query: crate::PACKED_VERSION,
    companion: None,
    linked: None,
};

/// A runtime of whichever major this machine has.
#[derive(Debug)]
#[non_exhaustive]
pub enum AnyRuntime {
    /// CUDA 12.
    V12(Box<v12::Runtime>),
    /// CUDA 13.
    V13(Box<v13::Runtime>),
}

impl AnyRuntime {
    /// Loads the first runtime of any supported major.
    ///
    /// Trying each major's `load` in turn would let a newer runtime anywhere on the machine win
    /// over the one that `GPU_RT_LIBRARY_PATH` names, or that the process already has.
    ///
    /// If the driver supports only CUDA 12, runtime 13 is skipped, since it cannot run on that
    /// driver.
    pub fn load() -> Result<Self, LoadError> {
        // SAFETY: both specs give the vendor's file names, and the version functions of its headers.
        let found = unsafe {
            let driver = Table::search(&DRIVER, &[], None, None);
            let is_old = driver.is_ok_and(|driver| driver.version().major < 13);
            Table::search(&spec(crate::MAJORS), &[], is_old.then_some(12), None)?
        };
        Ok(match found.version().major {
            12 => Self::V12(Box::new(v12::Runtime::from_table(found))),
            _ => Self::V13(Box::new(v13::Runtime::from_table(found))),
        })
    }

    /// Returns the path of the library's file, with links resolved.
    pub fn path(&self) -> &Path {
        match self {
            Self::V12(runtime) => runtime.path(),
            Self::V13(runtime) => runtime.path(),
        }
    }

    /// Returns the library's version.
    pub fn version(&self) -> Version {
        match self {
            Self::V12(runtime) => runtime.version(),
            Self::V13(runtime) => runtime.version(),
        }
    }
}
