//! Tells the loader how to find each module's library.

use gpu_rt_loader::{FileName, Spec, Vendor, VersionQuery};

/// The runtime's wheel is listed so that a search near it reaches this library's wheel.
const VENDOR: Vendor = Vendor {
    wheels: &["nvidia/cu13", "nvidia/cuda_runtime", "nvidia/cufft"],
    ..Vendor::NVIDIA
};

pub const V13: Spec = Spec {
    title: "cuFFT",
    vendor: &Vendor {
        packages: Some("the CUDA 13 toolkit or the Python package nvidia-cufft"),
        ..VENDOR
    },
    file: if cfg!(windows) {
        FileName::Around("cufft64_", ".dll")
    } else {
        FileName::Dotted("libcufft.so")
    },
    majors: &[12],
    known_majors: &[12, 11],
    version_symbol: "cufftGetProperty",
    version_query: VersionQuery::Property,
    companion: None,
    linked: None,
};

pub const V12: Spec = Spec {
    vendor: &Vendor {
        packages: Some("the CUDA 12 toolkit or the Python package nvidia-cufft-cu12"),
        ..VENDOR
    },
    majors: &[11],
    ..V13
};
