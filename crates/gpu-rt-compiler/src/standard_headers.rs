//! The standard and vendor header names for which the dialect has a version of its own.

use std::path::{Path, PathBuf};

/// Where the real version of a header may be found. If it is found, ours is not used.
#[derive(Clone, Copy)]
pub(crate) enum Provider {
    /// Nowhere: ours is used, unless the user has a header of that name.
    Nobody,
    /// The system's standard library, which only the CPU's compiler has.
    System,
    /// CUDA's toolkit, if it also has the listed files, which the real header needs. Some of the
    /// toolkit's packages lack them, and ours is then used.
    Toolkit(&'static [&'static str]),
}

/// Files that show that the toolkit has CCCL, the CUDA C++ core libraries.
pub(crate) const CCCL: &[&str] = &["nv/target", "cuda/std/type_traits"];

/// Each row has some header names, what our version of them includes, and where the real version
/// may be found.
#[rustfmt::skip]
pub(crate) const NAMES: &[(&[&str], &[&str], Provider)] = &[
    (&["assert.h", "cassert"], &["gpu_rt/std/assert.h"], Provider::Nobody),
    (&["stddef.h", "cstddef"], &["gpu_rt/std/stddef.h"], Provider::System),
    (&["stdint.h", "cstdint", "inttypes.h", "cinttypes"], &["gpu_rt/std/stdint.h"], Provider::System),
    (&["stdlib.h", "cstdlib", "stdio.h", "cstdio", "string.h", "cstring", "stdbool.h", "sys/types.h"], &["gpu_rt/std/stdlib.h"], Provider::System),
    (&["limits.h", "climits", "float.h", "cfloat"], &["gpu_rt/std/limits.h"], Provider::System),
    (&["math.h", "cmath"], &["gpu_rt/std/math.h"], Provider::System),
    (&["limits"], &["gpu_rt/std/numeric_limits.h"], Provider::System),
    (&["type_traits"], &["gpu_rt/std/type_traits.h"], Provider::System),
    (&["utility", "algorithm", "array", "initializer_list", "new"], &["gpu_rt/std/utility.h"], Provider::System),
    // Only host code uses these, so our versions are empty.
    (
        &[
            "chrono", "fstream", "functional", "iomanip", "iostream", "map", "memory", "mutex", "numeric", "optional", "random", "set",
            "sstream", "stdexcept", "string", "tuple", "unordered_map", "vector", "ctime", "time.h", "sys/time.h", "unistd.h",
        ],
        &[],
        Provider::System,
    ),
    (&["cuda/std/cassert"], &["cassert"], Provider::Toolkit(CCCL)),
    (&["cuda/std/cstddef", "cuda/std/cstdint"], &["cstddef", "cstdint", "gpu_rt/cuda/std.h"], Provider::Toolkit(CCCL)),
    (&["cuda/std/climits", "cuda/std/cfloat", "cuda/std/limits"], &["climits", "cfloat", "gpu_rt/cuda/std.h"], Provider::Toolkit(CCCL)),
    (&["cuda/std/cmath", "cuda/std/cstdlib"], &["cmath", "cstdlib", "gpu_rt/cuda/std.h"], Provider::Toolkit(CCCL)),
    (&["cuda/std/type_traits"], &["type_traits", "gpu_rt/cuda/std.h"], Provider::Toolkit(CCCL)),
    (&["cuda/std/utility", "cuda/std/algorithm", "cuda/std/array"], &["utility", "algorithm", "array", "gpu_rt/cuda/std.h"], Provider::Toolkit(CCCL)),
    (
        &[
            "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h", "device_functions.h",
            "device_atomic_functions.h", "math_functions.h", "vector_types.h", "vector_functions.h", "builtin_types.h",
            "driver_types.h", "device_types.h", "texture_types.h", "surface_types.h",
        ],
        &[],
        Provider::Toolkit(&["crt/host_defines.h"]),
    ),
    (&["cuda.h"], &["gpu_rt/core/versions.h"], Provider::Toolkit(&["crt/host_defines.h"])),
    (&["cuda_fp16.h"], &["gpu_rt/cuda/fp16.h"], Provider::Toolkit(&[])),
    (&["cuda_bf16.h"], &["gpu_rt/cuda/bf16.h"], Provider::Toolkit(&[])),
    (&["cuda_fp8.h"], &["gpu_rt/cuda/fp8.h"], Provider::Toolkit(&[])),
    (&["math_constants.h"], &["gpu_rt/cuda/constants.h"], Provider::Toolkit(&[])),
    (&["cuComplex.h"], &["gpu_rt/cuda/complex.h"], Provider::Toolkit(&["crt/host_defines.h"])),
    (&["mma.h"], &["gpu_rt/cuda/mma.h"], Provider::Toolkit(&["crt/mma.h"])),
    (&["cooperative_groups.h"], &["gpu_rt/cuda/groups.h"], Provider::Toolkit(CCCL)),
    (
        &["cooperative_groups/reduce.h", "cooperative_groups/scan.h", "cooperative_groups/memcpy_async.h"],
        &["gpu_rt/cuda/collectives.h"],
        Provider::Toolkit(CCCL),
    ),
    (
        &["hip/hip_runtime.h", "hip/hip_runtime_api.h", "hip/hip_common.h", "hip/hip_vector_types.h", "hip/device_functions.h", "hip/math_functions.h"],
        &["gpu_rt/hip/runtime.h"],
        Provider::Nobody,
    ),
    (&["hip/hip_fp16.h"], &["cuda_fp16.h"], Provider::Nobody),
    (&["hip/hip_bf16.h", "hip/hip_bfloat16.h"], &["gpu_rt/hip/bf16.h"], Provider::Nobody),
    (&["hip/hip_complex.h"], &["gpu_rt/hip/complex.h"], Provider::Nobody),
    (&["hip/hip_fp8.h"], &["gpu_rt/hip/fp8.h"], Provider::Nobody),
    (&["hip/hip_cooperative_groups.h"], &["cooperative_groups.h"], Provider::Nobody),
];

/// Returns whether this is a vendor's include folder. Users pass one out of habit, but its headers
/// suit only that vendor's compiler.
pub(crate) fn is_sdk(folder: &Path) -> bool {
    let marks = ["cuda_runtime_api.h", "nv/target", "hip/hip_runtime_api.h"];
    marks.iter().any(|mark| folder.join(mark).is_file())
}

/// Returns the files in the user's include folders that replace one of our standard headers. Our
/// own headers may include them.
pub(crate) fn shadowing_files(folders: &[PathBuf]) -> Vec<PathBuf> {
    let users = folders.iter().filter(|folder| !is_sdk(folder));
    let paths = users.flat_map(|folder| {
        NAMES
            .iter()
            .flat_map(|entry| entry.0)
            .map(move |name| folder.join(name))
    });
    paths.filter(|path| path.is_file()).collect()
}
