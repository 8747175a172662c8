//! What is generated. Another library is one more entry in [`LIBRARIES`].

/// One module of bindings, written to `crates/<sys_crate>/src/generated/<module>/`.
pub struct Library {
    pub sys_crate: &'static str,
    pub module: &'static str,
    /// A `release` of `headers/pins.toml`.
    pub release: &'static str,
    /// A file of `headers/wrappers/`.
    pub wrapper: &'static str,
    /// The Rust type that gets one method for each function.
    pub table: &'static str,
    /// The C enum in which the library reports failure. Zero is success.
    pub status: &'static str,
}

pub const LIBRARIES: &[Library] = &[
    Library {
        sys_crate: "cuda-runtime-sys",
        module: "v12",
        release: "cuda-12",
        wrapper: "cuda_runtime.h",
        table: "Runtime",
        status: "cudaError",
    },
    Library {
        sys_crate: "cuda-runtime-sys",
        module: "v13",
        release: "cuda-13",
        wrapper: "cuda_runtime.h",
        table: "Runtime",
        status: "cudaError",
    },
    Library {
        sys_crate: "cuda-runtime-sys",
        module: "driver",
        release: "cuda-13",
        wrapper: "cuda_driver.h",
        table: "Driver",
        status: "cudaError_enum",
    },
    Library {
        sys_crate: "cuda-runtime-sys",
        module: "nvrtc",
        release: "cuda-13",
        wrapper: "nvrtc.h",
        table: "Nvrtc",
        status: "nvrtcResult",
    },
    Library {
        sys_crate: "hip-runtime-sys",
        module: "v6",
        release: "hip-6",
        wrapper: "hip_runtime.h",
        table: "Runtime",
        status: "hipError_t",
    },
    Library {
        sys_crate: "hip-runtime-sys",
        module: "v7",
        release: "hip-7",
        wrapper: "hip_runtime.h",
        table: "Runtime",
        status: "hipError_t",
    },
    Library {
        sys_crate: "hip-runtime-sys",
        module: "hiprtc",
        release: "hip-7",
        wrapper: "hiprtc.h",
        table: "Hiprtc",
        status: "hiprtcResult",
    },
];
