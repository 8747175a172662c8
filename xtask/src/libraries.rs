//! The vendor libraries that have bindings. To bind another, add an entry to [`LIBRARIES`].

use std::fmt;
use std::path::{Path, PathBuf};

/// One module of bindings.
#[derive(Clone, Copy)]
pub struct Library {
    pub sys_crate: &'static str,
    pub module: &'static str,
    /// A `release` of `headers/pins.toml`.
    pub release: &'static str,
    /// Other releases whose headers this one includes. They are searched after `headers/system/`,
    /// whose empty files hide what must not be bound again.
    pub other_releases: &'static [&'static str],
    /// A file of `headers/wrappers/`.
    pub wrapper: &'static str,
    /// The real library's file on Linux.
    pub soname: &'static str,
    /// Only functions that start with this are bound. It is set where the headers also declare
    /// another library's functions.
    pub function_prefix: &'static str,
    /// The name of the function table: the Rust type that has one method for each C function.
    pub table: &'static str,
    /// The C enum in which the library reports failure. Zero is success.
    pub status: &'static str,
    /// Whether the Cargo feature `link` adds `extern` declarations of the library's functions.
    pub is_linkable: bool,
    /// The macro under which the headers declare the per-thread-stream functions.
    pub per_thread_macro: Option<&'static str>,
    /// Handles that C declares as plain integers or `void *`. Each becomes a type of its own.
    pub untyped_handles: &'static [&'static str],
    /// Structs of two `long`s. They are aligned to 8 bytes on Windows, where `long` is narrower,
    /// and to 16 elsewhere.
    pub long_pairs: &'static [&'static str],
}

impl Library {
    /// The sys crate's generated folder, from the workspace root. It holds `handles.rs`, and a
    /// folder for each module.
    pub fn generated_folder(&self) -> PathBuf {
        generated_folder(self.sys_crate)
    }
}

pub fn generated_folder(sys_crate: impl AsRef<Path>) -> PathBuf {
    let folder = Path::new("crates").join(sys_crate);
    folder.join("src").join("generated")
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.sys_crate.replace('-', "_"), self.module)
    }
}

const CUDA_13: Library = Library {
    sys_crate: "cuda-runtime-sys",
    module: "v13",
    release: "cuda-13",
    other_releases: &[],
    wrapper: "cuda_runtime.h",
    soname: "libcudart.so.13",
    function_prefix: "",
    table: "Runtime",
    status: "cudaError",
    is_linkable: true,
    per_thread_macro: Some("CUDA_API_PER_THREAD_DEFAULT_STREAM"),
    untyped_handles: &[
        "cudaGraphConditionalHandle",
        "cudaSurfaceObject_t",
        "cudaTextureObject_t",
    ],
    long_pairs: &["long2", "ulong2"],
};

const HIP_7: Library = Library {
    sys_crate: "hip-runtime-sys",
    module: "v7",
    release: "hip-7",
    other_releases: &[],
    wrapper: "hip_runtime.h",
    soname: "libamdhip64.so.7",
    function_prefix: "",
    table: "Runtime",
    status: "hipError_t",
    is_linkable: true,
    // HIP always declares its `_spt` functions.
    per_thread_macro: None,
    untyped_handles: &["hipExternalMemory_t", "hipExternalSemaphore_t"],
    long_pairs: &[],
};

const NCCL_2: Library = Library {
    sys_crate: "nccl-sys",
    module: "v2",
    release: "nccl-2",
    other_releases: &[],
    wrapper: "nccl.h",
    soname: "libnccl.so.2",
    function_prefix: "",
    table: "Nccl",
    status: "ncclResult_t",
    is_linkable: true,
    per_thread_macro: None,
    untyped_handles: &[],
    long_pairs: &[],
};

const CUBLAS_13: Library = Library {
    sys_crate: "cublas-sys",
    module: "v13",
    release: "cublas-13",
    other_releases: &["cuda-13"],
    wrapper: "cublas.h",
    soname: "libcublas.so.13",
    function_prefix: "",
    table: "Cublas",
    status: "cublasStatus_t",
    is_linkable: false,
    per_thread_macro: None,
    untyped_handles: &[],
    long_pairs: &[],
};

const CUBLAS_LT_13: Library = Library {
    module: "lt_v13",
    wrapper: "cublasLt.h",
    soname: "libcublasLt.so.13",
    function_prefix: "cublasLt",
    table: "CublasLt",
    ..CUBLAS_13
};

const CUFFT_13: Library = Library {
    sys_crate: "cufft-sys",
    release: "cufft-12",
    wrapper: "cufft.h",
    soname: "libcufft.so.12",
    table: "Cufft",
    status: "cufftResult_t",
    untyped_handles: &["cufftHandle"],
    ..CUBLAS_13
};

const HIPBLAS_7: Library = Library {
    sys_crate: "hipblas-sys",
    module: "v7",
    release: "hipblas-7",
    other_releases: &["hipblas-common-7", "hip-7"],
    wrapper: "hipblas.h",
    soname: "libhipblas.so.3",
    function_prefix: "",
    table: "Hipblas",
    status: "hipblasStatus_t",
    is_linkable: false,
    per_thread_macro: None,
    untyped_handles: &["hipblasHandle_t"],
    long_pairs: &[],
};

const HIPFFT_7: Library = Library {
    sys_crate: "hipfft-sys",
    release: "hipfft-7",
    other_releases: &["hip-7"],
    wrapper: "hipfft.h",
    soname: "libhipfft.so.0",
    table: "Hipfft",
    status: "hipfftResult_t",
    untyped_handles: &[],
    ..HIPBLAS_7
};

pub const LIBRARIES: &[Library] = &[
    Library {
        module: "v12",
        release: "cuda-12",
        soname: "libcudart.so.12",
        ..CUDA_13
    },
    CUDA_13,
    Library {
        module: "driver",
        wrapper: "cuda_driver.h",
        soname: "libcuda.so.1",
        table: "Driver",
        status: "cudaError_enum",
        is_linkable: false,
        untyped_handles: &[
            "CUgraphConditionalHandle",
            "CUlogicalEndpointId",
            "CUmemGenericAllocationHandle_v1",
            "CUsurfObject_v1",
            "CUtexObject_v1",
        ],
        ..CUDA_13
    },
    Library {
        module: "nvrtc",
        wrapper: "nvrtc.h",
        soname: "libnvrtc.so.13",
        table: "Nvrtc",
        status: "nvrtcResult",
        is_linkable: false,
        per_thread_macro: None,
        ..CUDA_13
    },
    Library {
        sys_crate: "cudla-sys",
        module: "v1",
        wrapper: "cudla.h",
        soname: "libcudla.so.1",
        table: "Cudla",
        status: "cudlaStatus",
        per_thread_macro: None,
        ..CUDA_13
    },
    Library {
        module: "v6",
        release: "hip-6",
        soname: "libamdhip64.so.6",
        ..HIP_7
    },
    HIP_7,
    Library {
        module: "hiprtc",
        wrapper: "hiprtc.h",
        soname: "libhiprtc.so.7",
        table: "Hiprtc",
        status: "hiprtcResult",
        is_linkable: false,
        ..HIP_7
    },
    NCCL_2,
    Library {
        module: "rccl",
        release: "rccl-7",
        wrapper: "rccl.h",
        soname: "librccl.so.1",
        table: "Rccl",
        is_linkable: false,
        ..NCCL_2
    },
    Library {
        module: "v12",
        release: "cublas-12",
        other_releases: &["cuda-12"],
        soname: "libcublas.so.12",
        ..CUBLAS_13
    },
    CUBLAS_13,
    Library {
        module: "lt_v12",
        release: "cublas-12",
        other_releases: &["cuda-12"],
        soname: "libcublasLt.so.12",
        ..CUBLAS_LT_13
    },
    CUBLAS_LT_13,
    Library {
        module: "v12",
        release: "cufft-11",
        other_releases: &["cuda-12"],
        soname: "libcufft.so.11",
        ..CUFFT_13
    },
    CUFFT_13,
    Library {
        module: "v6",
        release: "hipblas-6",
        other_releases: &["hipblas-common-7", "hip-6"],
        soname: "libhipblas.so.2",
        ..HIPBLAS_7
    },
    HIPBLAS_7,
    Library {
        module: "v6",
        release: "hipfft-6",
        other_releases: &["hip-6"],
        ..HIPFFT_7
    },
    HIPFFT_7,
];
