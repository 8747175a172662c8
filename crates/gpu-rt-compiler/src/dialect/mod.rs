//! The *dialect*: the CUDA C++ that every backend accepts.
//!
//! The headers under `include/` give each compiler what it lacks of CUDA and HIP. This module
//! compiles a job with them, and retries if the source expects includes that it does not name.

pub(crate) mod catalog;
pub(crate) mod headers;
mod host_code;
pub(crate) mod notes;

use gpu_rt_hal::{ErrorKind, Result, WarpSize};

use super::{Compiled, Compiler, Job};
use headers::WRITTEN_FOR_HIP;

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

/// Headers that a source may use without including them. nvcc provides the first `NVCC_INCLUDES`,
/// and hipRTC adds the rest.
///
/// The names are like `cmath`, since a project may have a `math.h` of its own. None starts with
/// `hip/`, which would mark the source as written for HIP.
const IMPLICIT_INCLUDES: &[&str] = &[
    "gpu_rt/core/alignas.h",
    "cstddef",
    "cstdint",
    "cstdlib",
    "cmath",
    "climits",
    "cfloat",
    "limits",
    "type_traits",
    "utility",
    "algorithm",
    "gpu_rt/hip/runtime.h",
    "gpu_rt/hip/complex.h",
    "gpu_rt/hip/bf16.h",
    "cuda_fp16.h",
    "cooperative_groups.h",
];
const NVCC_INCLUDES: usize = 11;

/// Compiles the source as it is. If that fails, retries with the implicit includes, and then
/// without the host code.
///
/// The implicit includes cannot always be added, since a file that was written for NVRTC declares
/// `uint64_t` or `half` itself.
pub(crate) fn compile(compiler: &dyn Compiler, job: &Job) -> Result<Compiled> {
    let mut failures = Vec::new();
    let without_host_code = std::iter::once_with(|| host_code::removed_from(job)).flatten();
    for text in [job.text.clone()].into_iter().chain(without_host_code) {
        for count in [0, NVCC_INCLUDES, IMPLICIT_INCLUDES.len()] {
            match compiler.compile(&Job {
                text: text.clone(),
                implicit_includes: &IMPLICIT_INCLUDES[..count],
                ..job.clone()
            }) {
                Err(error)
                    if job.warp_size.is_none() && error.to_string().contains(WRITTEN_FOR_HIP) =>
                {
                    let warp_size = Some(WarpSize::Hardware);
                    return compile(
                        compiler,
                        &Job {
                            warp_size,
                            ..job.clone()
                        },
                    );
                }
                Err(error) if error.kind() == ErrorKind::Compile => failures.push(error),
                result => return result,
            }
        }
    }
    // Report the attempt with the fewest errors, which is likeliest to show only real mistakes.
    failures.sort_by_cached_key(|failure| failure.to_string().matches("error").count());
    Err(failures.swap_remove(0))
}
