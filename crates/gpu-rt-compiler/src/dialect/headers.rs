//! Choosing the headers and the prelude that a job is compiled with.

use std::path::PathBuf;

use gpu_rt_hal::{CUDA_WARP_SIZE, WarpSize};

use super::catalog::{CCCL, FILES, KNOWN, Provider};
use crate::standard_headers::is_sdk;
use crate::{Job, includes};

#[cfg(feature = "cpu")]
/// Embeds files of the `include` folder beside the calling file, as pairs of name and text.
macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("include/", $name)))),*]
    };
}
#[cfg(feature = "cpu")]
pub(crate) use embed;

/// The first line of our headers, which exempts them from the user's warning options.
const SYSTEM_HEADER: &str = "#pragma GCC system_header\n";

/// A header that does not exist, used to detect source that was written for HIP.
///
/// Such source gets the hardware's warp size. Only the preprocessor can tell whether a source
/// includes a `hip/` header, but by then the warp size is fixed. So where the two sizes differ,
/// each `hip/` header includes this one. That stops the compiler at once, and the source is
/// compiled again with the hardware's size.
pub(super) const WRITTEN_FOR_HIP: &str = "gpu_rt/this-source-is-written-for-hip";

/// Prefixes of the toolkit's headers that include CCCL, which declares its own `int64_t` and
/// limits.
const CCCL_USERS: [&str; 7] = [
    "cuda/",
    "cub/",
    "thrust/",
    "cooperative_groups",
    "hip/hip_cooperative_groups",
    "cuda_awbarrier",
    "cuda_pipeline",
];

/// The backend that headers are chosen for.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    /// CUDA, with the folders of the toolkit's headers if they are installed.
    Cuda(&'a [PathBuf]),
    Hip,
    /// The CPU, with its own headers, which are included as `<gpu_rt/cpu/NAME>`.
    Cpu(&'a [(&'a str, &'a str)]),
}

/// What a compiler is given besides the source.
pub(crate) struct Headers {
    /// The name and text of each in-memory header: the user's, then ours.
    pub(crate) files: Vec<(String, String)>,
    /// The text that must start the translation unit.
    pub(crate) prelude: String,
    /// The warp size that the source sees.
    pub(crate) warp_size: u32,
}

impl Headers {
    /// Chooses the headers, the prelude and the warp size for a job.
    pub(crate) fn for_job(job: &Job, target: Target<'_>, hardware_warp_size: u32) -> Self {
        let warp_size = match job.warp_size {
            Some(WarpSize::Hardware) => hardware_warp_size,
            _ => CUDA_WARP_SIZE,
        };
        let stops_at_hip = job.warp_size.is_none() && warp_size != hardware_warp_size;
        let (sdks, users): (Vec<_>, Vec<_>) =
            includes::folders(job).into_iter().partition(|f| is_sdk(f));
        let toolkit = match target {
            Target::Cuda(installed) => [installed, &sdks].concat(),
            _ => Vec::new(),
        };
        let is_in =
            |folders: &[PathBuf], name: &str| folders.iter().any(|f| f.join(name).is_file());
        let toolkit_has = |names: &[&str]| names.iter().all(|name| is_in(&toolkit, name));
        // Whether the user, the system or the toolkit provides a header, so that ours is not used.
        let is_elsewhere = |name: &str, provider| {
            is_in(&users, name)
                || job.headers.iter().any(|(given, _)| given == name)
                || match provider {
                    Provider::Nobody => false,
                    Provider::System => matches!(target, Target::Cpu(_)),
                    Provider::Toolkit(needs) => toolkit_has(&[name]) && toolkit_has(needs),
                }
        };

        let (name, folder, heading, backend_files) = match target {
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
        for (folder, list) in [("gpu_rt", FILES), ("gpu_rt/cpu", backend_files)] {
            list.iter()
                .for_each(|(name, text)| add(&format!("{folder}/{name}"), heading, text));
        }
        // Each remaining standard name becomes a small header that includes our version.
        for (name, known) in KNOWN.iter() {
            if stops_at_hip && name.starts_with("hip/") && !is_elsewhere(name, known.provider) {
                add(name, "", &format!("#include <{WRITTEN_FOR_HIP}>"));
            } else if !is_elsewhere(name, known.provider) {
                add(name, "", &known.text);
            }
        }
        let host_only = "chrono fstream functional iomanip iostream map memory mutex numeric optional random set sstream stdexcept string tuple unordered_map vector ctime time.h sys/time.h unistd.h";
        for name in host_only.split(' ') {
            if !KNOWN.contains_key(name) && !is_elsewhere(name, Provider::System) {
                add(name, "", "");
            }
        }

        if matches!(target, Target::Cpu(_)) && !is_elsewhere("cmath", Provider::Nobody) {
            // Wrap the system's <cmath>, which its <math.h> also includes, to add our overloads.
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
            // CCCL redefines the C library's macros unconditionally, which would give warning 47.
            prelude += "#define GPU_RT_CCCL 1\n#pragma nv_diag_suppress 47\n";
        }
        Self {
            files,
            prelude,
            warp_size,
        }
    }
}
