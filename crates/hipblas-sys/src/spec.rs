//! Tells the loader how to find each module's library.

use gpu_rt_loader::{FileName, Spec, Vendor, VersionQuery};

pub const V7: Spec = Spec {
    title: "hipBLAS",
    vendor: &Vendor {
        packages: Some("ROCm 7's package hipblas (Debian: libhipblas3)"),
        ..Vendor::RCCL
    },
    file: if cfg!(windows) {
        FileName::AnyOf(&["libhipblas.dll", "hipblas.dll"])
    } else {
        FileName::Dotted("libhipblas.so")
    },
    majors: &[3],
    known_majors: &[3, 2],
    // hipBLAS has no version function, and its file's name has no version on Windows or in
    // PyTorch's wheel.
    version_symbol: "hipblasCreate",
    version_query: VersionQuery::FileNameOrExport(&[
        (2, "hipblasGemmEx_v2"),
        (3, "hipblasSetWorkspace"),
    ]),
    companion: None,
    linked: None,
};

pub const V6: Spec = Spec {
    vendor: &Vendor {
        packages: Some("ROCm 6's package hipblas (Debian: libhipblas2)"),
        ..Vendor::RCCL
    },
    majors: &[2],
    ..V7
};
