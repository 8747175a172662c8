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
    /// A file of `headers/wrappers/`.
    pub wrapper: &'static str,
    /// The real library's file on Linux.
    pub soname: &'static str,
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
    wrapper: "cuda_runtime.h",
    soname: "libcudart.so.13",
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
    wrapper: "hip_runtime.h",
    soname: "libamdhip64.so.7",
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
    wrapper: "nccl.h",
    soname: "libnccl.so.2",
    table: "Nccl",
    status: "ncclResult_t",
    is_linkable: true,
    per_thread_macro: None,
    untyped_handles: &[],
    long_pairs: &[],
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
];
