//! Tells the loader how to find each module's library.

use gpu_rt_loader::{FileName, Spec, Vendor, VersionQuery};

/// The runtime's wheel is listed so that a search near it reaches this library's wheel.
const VENDOR: Vendor = Vendor {
    wheels: &["nvidia/cu13", "nvidia/cuda_runtime", "nvidia/cublas"],
    ..Vendor::NVIDIA
};

pub const V13: Spec = Spec {
    title: "cuBLAS",
    vendor: &Vendor {
        packages: Some("the CUDA 13 toolkit or the Python package nvidia-cublas"),
        ..VENDOR
    },
    file: if cfg!(windows) {
        FileName::Around("cublas64_", ".dll")
    } else {
        FileName::Dotted("libcublas.so")
    },
    majors: &[13],
    known_majors: &[13, 12],
    version_symbol: "cublasGetProperty",
    version_query: VersionQuery::Property,
    companion: None,
    linked: None,
};

pub const V12: Spec = Spec {
    vendor: &Vendor {
        packages: Some("the CUDA 12 toolkit or the Python package nvidia-cublas-cu12"),
        ..VENDOR
    },
    majors: &[12],
    ..V13
};

pub const LT_V13: Spec = Spec {
    title: "cuBLASLt",
    file: if cfg!(windows) {
        FileName::Around("cublasLt64_", ".dll")
    } else {
        FileName::Dotted("libcublasLt.so")
    },
    version_symbol: "cublasLtGetProperty",
    ..V13
};

pub const LT_V12: Spec = Spec {
    vendor: V12.vendor,
    majors: V12.majors,
    ..LT_V13
};
