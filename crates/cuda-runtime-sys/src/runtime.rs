//! How to find the runtime library, whichever major is wanted.

use gpu_rt_loader::{FileName, Spec, Vendor};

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
