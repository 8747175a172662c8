//! How to find the runtime library, whichever major is wanted.

use gpu_rt_loader::{FileName, Spec, Vendor, VersionQuery};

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
