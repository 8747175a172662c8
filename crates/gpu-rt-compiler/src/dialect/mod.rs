//! The *dialect*: the CUDA C++ that every backend accepts.
//!
//! The headers under `include/` give each compiler what it lacks of CUDA and HIP.

pub(crate) mod catalog;
mod choice;
pub(crate) mod declared;
pub(crate) mod headers;
mod include_graph;
pub(crate) mod notes;
pub(crate) mod system_macros;
pub(crate) mod toolkit_macros;

/// The version macros. NVRTC defines them itself. On other backends `versions.h` does, unless the
/// user has.
pub(crate) const VERSION_MACROS: [&str; 7] = [
    "__CUDA_ARCH__",
    "__CUDA_ARCH_LIST__",
    "CUDA_VERSION",
    "CUDART_VERSION",
    "__CUDACC_VER_MAJOR__",
    "__CUDACC_VER_MINOR__",
    "__CUDACC_VER_BUILD__",
];
