//! Tells the loader how to find each module's library.

use gpu_rt_loader::{FileName, Spec, Vendor, VersionQuery};

pub const V7: Spec = Spec {
    title: "hipFFT of ROCm 7",
    vendor: &Vendor {
        packages: Some("ROCm 7's package hipfft (Debian: libhipfft0)"),
        ..Vendor::RCCL
    },
    file: FileName::AnyOf(if cfg!(windows) {
        &["hipfft.dll"]
    } else {
        // PyTorch's wheel has only the second.
        &["libhipfft.so.0", "libhipfft.so"]
    }),
    majors: &[7],
    known_majors: &[7, 6],
    version_symbol: "hipfftGetVersion",
    version_query: version_of_hip("amdhip64_7.dll"),
    companion: None,
    linked: None,
};

pub const V6: Spec = Spec {
    title: "hipFFT of ROCm 6",
    vendor: &Vendor {
        packages: Some("ROCm 6's package hipfft (Debian: libhipfft0)"),
        ..Vendor::RCCL
    },
    majors: &[6],
    version_query: version_of_hip("amdhip64_6.dll"),
    ..V7
};

/// hipFFT has the same file name and major in every ROCm, but can use only the streams and memory
/// of the HIP that it is linked to.
const fn version_of_hip(dll: &'static str) -> VersionQuery {
    VersionQuery::Runtime {
        symbol: "hipRuntimeGetVersion",
        query: &VersionQuery::Packed {
            per_major: 10_000_000,
            per_minor: 100_000,
        },
        dll,
    }
}
