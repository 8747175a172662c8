//! Which of our headers a job is given, and under which of the usual names.

use std::path::{Path, PathBuf};

use gpu_rt_hal::{CUDA_WARP_SIZE, WarpSize};

use crate::{Job, includes};

/// Names and texts of files in the `include` folder beside the caller.
macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("include/", $name)))),*]
    };
}
pub(crate) use embed;

/// Each is included as `<gpu_rt/NAME>`, which no header of the user's shadows.
#[rustfmt::skip]
const FILES: &[(&str, &str)] = embed![
    "amd/atomics.h", "amd/extensions.h", "amd/library.h", "amd/maths.h", "amd/prelude.h", "amd/textures.h", "amd/threads.h", "amd/warp.h",
    "core/alignas.h", "core/base.h", "core/complex.h", "core/extremes.h", "core/formats.h", "core/integers.h", "core/keywords.h",
    "core/lanes.h", "core/maths.h", "core/memory.h", "core/rounding.h", "core/texels.h", "core/vectors.h", "core/versions.h", "core/warp.h",
    "cuda/bf16.h", "cuda/collectives.h", "cuda/complex.h", "cuda/constants.h", "cuda/float16.h", "cuda/float16_maths.h",
    "cuda/fp16.h", "cuda/fp8.h", "cuda/groups.h", "cuda/mma.h", "cuda/prelude.h", "cuda/std.h",
    "hip/bf16.h", "hip/complex.h", "hip/fp8.h", "hip/operators.h", "hip/runtime.h",
    "std/assert.h", "std/limits.h", "std/math.h", "std/numeric_limits.h", "std/stddef.h", "std/stdint.h", "std/stdlib.h",
    "std/type_traits.h", "std/utility.h",
];

/// It keeps a user's warning options from finding fault with our files.
const SYSTEM_HEADER: &str = "#pragma GCC system_header\n";

/// A header that does not exist. Only the preprocessor can tell whether a source reaches a `hip/` header,
/// and by then the warp size is fixed. So where that matters, each of those headers includes this one,
/// which stops the compiler at once, and the source is compiled again with the hardware's size.
pub(super) const WRITTEN_FOR_HIP: &str = "gpu_rt/this-source-is-written-for-hip";

/// Who else may have a header. Theirs is then used, and ours is not.
#[derive(Clone, Copy)]
enum Maker {
    Nobody,
    /// The CPU's compiler has the real standard library.
    System,
    /// CUDA's toolkit, if it also has these files, which some of its packages lack.
    Toolkit(&'static [&'static str]),
}

const CCCL: &[&str] = &["nv/target", "cuda/std/type_traits"];
/// The starts of the toolkit's headers that bring in CCCL, with its own `int64_t` and limits.
const CCCL_USERS: [&str; 7] = [
    "cuda/",
    "cub/",
    "thrust/",
    "cooperative_groups",
    "hip/hip_cooperative_groups",
    "cuda_awbarrier",
    "cuda_pipeline",
];

/// The usual names, what each of them includes, and who else may have them.
#[rustfmt::skip]
const NAMES: &[(&[&str], &[&str], Maker)] = &[
    (&["assert.h", "cassert"], &["gpu_rt/std/assert.h"], Maker::Nobody),
    (&["stddef.h", "cstddef"], &["gpu_rt/std/stddef.h"], Maker::System),
    (&["stdint.h", "cstdint", "inttypes.h", "cinttypes"], &["gpu_rt/std/stdint.h"], Maker::System),
    (&["stdlib.h", "cstdlib", "stdio.h", "cstdio", "string.h", "cstring", "stdbool.h", "sys/types.h"], &["gpu_rt/std/stdlib.h"], Maker::System),
    (&["limits.h", "climits", "float.h", "cfloat"], &["gpu_rt/std/limits.h"], Maker::System),
    (&["math.h", "cmath"], &["gpu_rt/std/math.h"], Maker::System),
    (&["limits"], &["gpu_rt/std/numeric_limits.h"], Maker::System),
    (&["type_traits"], &["gpu_rt/std/type_traits.h"], Maker::System),
    (&["utility", "algorithm", "array", "initializer_list", "new"], &["gpu_rt/std/utility.h"], Maker::System),
    // These serve host code, and are empty.
    (
        &[
            "chrono", "fstream", "functional", "iomanip", "iostream", "map", "memory", "mutex", "numeric", "optional", "random", "set",
            "sstream", "stdexcept", "string", "tuple", "unordered_map", "vector", "ctime", "time.h", "sys/time.h", "unistd.h",
        ],
        &[],
        Maker::System,
    ),
    (&["cuda/std/cassert"], &["cassert"], Maker::Toolkit(CCCL)),
    (&["cuda/std/cstddef", "cuda/std/cstdint"], &["cstddef", "cstdint", "gpu_rt/cuda/std.h"], Maker::Toolkit(CCCL)),
    (&["cuda/std/climits", "cuda/std/cfloat", "cuda/std/limits"], &["climits", "cfloat", "gpu_rt/cuda/std.h"], Maker::Toolkit(CCCL)),
    (&["cuda/std/cmath", "cuda/std/cstdlib"], &["cmath", "cstdlib", "gpu_rt/cuda/std.h"], Maker::Toolkit(CCCL)),
    (&["cuda/std/type_traits"], &["type_traits", "gpu_rt/cuda/std.h"], Maker::Toolkit(CCCL)),
    (&["cuda/std/utility", "cuda/std/algorithm", "cuda/std/array"], &["utility", "algorithm", "array", "gpu_rt/cuda/std.h"], Maker::Toolkit(CCCL)),
    (
        &[
            "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h", "device_functions.h",
            "device_atomic_functions.h", "math_functions.h", "vector_types.h", "vector_functions.h", "builtin_types.h",
            "driver_types.h", "device_types.h", "texture_types.h", "surface_types.h",
        ],
        &[],
        Maker::Toolkit(&["crt/host_defines.h"]),
    ),
    (&["cuda.h"], &["gpu_rt/core/versions.h"], Maker::Toolkit(&["crt/host_defines.h"])),
    (&["cuda_fp16.h"], &["gpu_rt/cuda/fp16.h"], Maker::Toolkit(&[])),
    (&["cuda_bf16.h"], &["gpu_rt/cuda/bf16.h"], Maker::Toolkit(&[])),
    (&["cuda_fp8.h"], &["gpu_rt/cuda/fp8.h"], Maker::Toolkit(&[])),
    (&["math_constants.h"], &["gpu_rt/cuda/constants.h"], Maker::Toolkit(&[])),
    (&["cuComplex.h"], &["gpu_rt/cuda/complex.h"], Maker::Toolkit(&["crt/host_defines.h"])),
    (&["mma.h"], &["gpu_rt/cuda/mma.h"], Maker::Toolkit(&["crt/mma.h"])),
    (&["cooperative_groups.h"], &["gpu_rt/cuda/groups.h"], Maker::Toolkit(CCCL)),
    (
        &["cooperative_groups/reduce.h", "cooperative_groups/scan.h", "cooperative_groups/memcpy_async.h"],
        &["gpu_rt/cuda/collectives.h"],
        Maker::Toolkit(CCCL),
    ),
    (
        &["hip/hip_runtime.h", "hip/hip_runtime_api.h", "hip/hip_common.h", "hip/hip_vector_types.h", "hip/device_functions.h", "hip/math_functions.h"],
        &["gpu_rt/hip/runtime.h"],
        Maker::Nobody,
    ),
    (&["hip/hip_fp16.h"], &["cuda_fp16.h"], Maker::Nobody),
    (&["hip/hip_bf16.h", "hip/hip_bfloat16.h"], &["gpu_rt/hip/bf16.h"], Maker::Nobody),
    (&["hip/hip_complex.h"], &["gpu_rt/hip/complex.h"], Maker::Nobody),
    (&["hip/hip_fp8.h"], &["gpu_rt/hip/fp8.h"], Maker::Nobody),
    (&["hip/hip_cooperative_groups.h"], &["cooperative_groups.h"], Maker::Nobody),
];

#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// With the folders of the toolkit's headers, if they are installed.
    Cuda(&'a [PathBuf]),
    Hip,
    /// With the backend's own files, to be included as `<gpu_rt/cpu/NAME>`.
    Cpu(&'a [(&'a str, &'a str)]),
}

/// What a compiler is given besides the source.
pub struct Headers {
    /// The names and texts of the user's headers that are not files, and of ours.
    pub files: Vec<(String, String)>,
    /// What must start the translation unit.
    pub prelude: String,
    /// What the source sees.
    pub warp_size: u32,
}

impl Headers {
    pub fn for_job(job: &Job, target: Target<'_>, hardware_warp_size: u32) -> Self {
        let warp_size = match job.warp_size {
            Some(WarpSize::Hardware) => hardware_warp_size,
            _ => CUDA_WARP_SIZE,
        };
        let stops_at_hip = job.warp_size.is_none() && warp_size != hardware_warp_size;
        let (sdks, own): (Vec<_>, Vec<_>) =
            includes::folders(job).into_iter().partition(|f| is_sdk(f));
        let toolkit = match target {
            Target::Cuda(installed) => [installed, &sdks].concat(),
            _ => Vec::new(),
        };
        let is_in =
            |folders: &[PathBuf], name: &str| folders.iter().any(|f| f.join(name).is_file());
        let toolkit_has = |names: &[&str]| names.iter().all(|name| is_in(&toolkit, name));
        let is_elsewhere = |name: &str, maker| {
            is_in(&own, name)
                || job.headers.iter().any(|(given, _)| given == name)
                || match maker {
                    Maker::Nobody => false,
                    Maker::System => matches!(target, Target::Cpu(_)),
                    Maker::Toolkit(needs) => toolkit_has(&[name]) && toolkit_has(needs),
                }
        };

        let (name, folder, heading, own_files) = match target {
            Target::Cuda(_) => ("CUDA", "cuda", "", &[][..]),
            Target::Hip => ("HIP", "amd", SYSTEM_HEADER, &[][..]),
            Target::Cpu(files) => ("CPU", "cpu", SYSTEM_HEADER, files),
        };
        let mut files = Vec::new();
        let mut add = |name: &str, heading: &str, text: &str| {
            let text = format!("{heading}{}{text}\n", Job::first_line_of(name));
            files.push((name.to_owned(), text));
        };
        for (name, text) in &job.headers {
            add(name, "", text);
        }
        for (folder, list) in [("gpu_rt", FILES), ("gpu_rt/cpu", own_files)] {
            list.iter()
                .for_each(|(name, text)| add(&format!("{folder}/{name}"), heading, text));
        }
        for &(names, included, maker) in NAMES {
            for name in names.iter().filter(|name| !is_elsewhere(name, maker)) {
                let included = match stops_at_hip && name.starts_with("hip/") {
                    true => &[WRITTEN_FOR_HIP],
                    false => included,
                };
                let lines = included.iter().flat_map(|name| ["#include <", name, ">\n"]);
                add(name, "", &lines.collect::<String>());
            }
        }

        if matches!(target, Target::Cpu(_)) && !is_elsewhere("cmath", Maker::Nobody) {
            // The system's <math.h> includes it too.
            let text = "#include_next <cmath>\n#include <gpu_rt/std/math.h>";
            add("cmath", heading, text);
        }

        let mut prelude = format!(
            "#define GPU_RT_{name} 1\n\
             #define GPU_RT_WARP_SIZE {warp_size}\n\
             #define GPU_RT_HARDWARE_WARP_SIZE {hardware_warp_size}\n\
             #include <gpu_rt/{folder}/prelude.h>\n"
        );
        if toolkit_has(CCCL) && includes::find(job).may_include(&CCCL_USERS) {
            // It defines the C library's macros again, without asking.
            prelude += "#define GPU_RT_CCCL 1\n#pragma nv_diag_suppress 47\n";
        }
        Self {
            files,
            prelude,
            warp_size,
        }
    }
}

/// Users pass a vendor's include folder out of habit. Its headers suit only that vendor's compiler.
fn is_sdk(folder: &Path) -> bool {
    let marks = ["cuda_runtime_api.h", "nv/target", "hip/hip_runtime_api.h"];
    marks.iter().any(|mark| folder.join(mark).is_file())
}

/// The user's files that take the place of ours. Our own headers may include them.
pub fn shadowing_files(job: &Job) -> Vec<PathBuf> {
    let own = includes::folders(job)
        .into_iter()
        .filter(|folder| !is_sdk(folder));
    let paths = own.flat_map(|folder| {
        NAMES
            .iter()
            .flat_map(|entry| entry.0)
            .map(move |name| folder.join(name))
    });
    paths.filter(|path| path.is_file()).collect()
}
