//! The prelude and the headers that a unit is compiled with.

use std::fmt::Write;
use std::path::PathBuf;

use super::VERSION_MACROS;
use super::catalog::CCCL;
use super::choice::{self, Choice, library_of};
use super::include_graph::Libraries;
use crate::files::Stamps;
use crate::{Job, Unit};

/// The first line of our headers, which exempts them from the user's warning options.
const SYSTEM_HEADER: &str = "#pragma GCC system_header\n";
/// Wraps the system's `<cmath>`, which its `<math.h>` also includes, to add our overloads.
const CMATH_ON_CPU: &str = "#include_next <cmath>\n#include <gpu_rt/std/math.h>";

/// Prefixes of the toolkit's headers that include CCCL, which declares its own `int64_t` and
/// limits.
const CCCL_USERS: [&str; 10] = [
    "cuda/",
    "cub/",
    "thrust/",
    "gpu_rt/cub/",
    "gpu_rt/thrust/",
    "curand_kernel",
    "cooperative_groups",
    "cuda_awbarrier",
    "cuda_pipeline",
    "hipcub/",
];

/// The backend that a compiler makes code for.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// CUDA, with the folders of the toolkit's headers if they are installed.
    Cuda(&'a [PathBuf]),
    /// HIP.
    Hip,
    /// The CPU, with its own headers, which are included as `<gpu_rt/cpu/NAME>`.
    Cpu(&'static [(&'static str, &'static str)]),
}

impl Target<'_> {
    /// Returns the definitions of the macros that describe the target.
    pub(crate) fn macros(self, warp_size: u32, hardware_warp_size: u32) -> String {
        let name = match self {
            Self::Cuda(_) => "CUDA",
            Self::Hip => "HIP",
            Self::Cpu(_) => "CPU",
        };
        format!(
            "#define GPU_RT_{name} 1\n\
             #define GPU_RT_WARP_SIZE {warp_size}\n\
             #define GPU_RT_HARDWARE_WARP_SIZE {hardware_warp_size}\n"
        )
    }
}

/// What a compiler is given besides the unit's code.
#[derive(Default)]
pub(crate) struct Headers {
    /// The name and text of each of our headers that may be included.
    pub(crate) files: Vec<(String, String)>,
    /// The folders of the toolkit's headers.
    pub(crate) folders: Vec<PathBuf>,
    /// The text that must start the translation unit.
    pub(crate) prelude: String,
    /// The directives that go just before the code.
    pub(crate) includes: String,
    /// The toolkit's files that may be read.
    pub(crate) library_files: Stamps,
    /// The noted headers that device code cannot have, if the code has names that we do not know.
    pub(crate) unavailable: Vec<String>,
}

impl Headers {
    pub(crate) fn for_unit(unit: &Unit, target: Target<'_>) -> Self {
        let (folder, heading, installed) = match target {
            Target::Cuda(installed) => ("cuda", "", installed),
            Target::Hip => ("amd", SYSTEM_HEADER, &[][..]),
            Target::Cpu(_) => ("cpu", SYSTEM_HEADER, &[][..]),
        };
        let libraries = Libraries {
            target,
            toolkit: [&unit.sdk_dirs, installed].concat(),
        };
        let Choice {
            chosen,
            optional,
            unavailable,
        } = choice::choose(unit, &libraries);

        let prelude_name = format!("gpu_rt/{folder}/prelude.h");
        let mut names = [&chosen[..], &[&prelude_name]].concat();
        let mut files = Vec::new();
        let mut add = |name: &str, text: &str| {
            files.push((
                name.to_owned(),
                format!("{heading}{}{text}\n", Job::first_line_of(name)),
            ));
        };
        if matches!(target, Target::Cpu(_)) {
            // The system's headers may include these.
            add("cmath", CMATH_ON_CPU);
            names.extend([
                "gpu_rt/std/math.h",
                "assert.h",
                "cassert",
                "gpu_rt/cpu/hooks.cpp",
            ]);
        }
        // Our standard headers include CCCL only for a source that uses it anyway.
        let uses_cccl = CCCL.iter().all(|name| libraries.in_toolkit(name).is_some())
            && chosen.iter().any(|name| is_cccl_user(name));
        let graph = libraries.graph(names, |name| {
            uses_cccl || !is_cccl_user(name) || libraries.ours(name).is_some()
        });
        graph.ours.iter().for_each(|(name, text)| add(name, text));

        let mut prelude = target.macros(unit.warp_size, unit.hardware_warp_size);
        let _ = writeln!(prelude, "#include <{prelude_name}>");
        if uses_cccl {
            // CCCL redefines the C library's macros unconditionally, which would give warning 47.
            prelude += "#define GPU_RT_CCCL 1\n#pragma nv_diag_suppress 47\n";
        }
        let mut includes = Job::first_line_of("<includes>");
        for (name, value) in &unit.settings {
            let is_fixed = matches!(target, Target::Cuda(_)) && VERSION_MACROS.contains(&&name[..]);
            if !is_fixed && configures(name, chosen.iter().chain(&optional)) {
                let _ = writeln!(includes, "#undef {name}\n#define {name} {value}");
            }
        }
        for name in optional {
            let _ = writeln!(
                includes,
                "#if __has_include(<{name}>)\n#include <{name}>\n#endif"
            );
        }
        for name in chosen {
            let _ = writeln!(includes, "#include <{name}>");
        }
        let library_files = Stamps::of(graph.toolkit.into_keys());
        Self {
            files,
            folders: libraries.toolkit,
            prelude,
            includes,
            library_files,
            unavailable,
        }
    }

    /// Returns the whole translation unit. `before` and `after` go around the unit's code.
    pub(crate) fn around(&self, unit: &Unit, before: &str, after: &str) -> String {
        [
            &self.prelude,
            before,
            "\n",
            &self.includes,
            &unit.code,
            after,
            "\n",
        ]
        .concat()
    }
}

fn is_cccl_user(header: &str) -> bool {
    CCCL_USERS.iter().any(|start| header.starts_with(start))
}

/// Returns whether a macro is meant for a library: its name is reserved, or starts with the
/// library's. Any other macro of the user's could only break the library.
fn configures<'a>(name: &str, mut headers: impl Iterator<Item = &'a &'a str>) -> bool {
    let prefix = name.split('_').next().unwrap_or_default();
    ["", "NDEBUG", "CCCL", "CUDA", "CUDART", "LIBCUDACXX"].contains(&prefix)
        || name.ends_with("_CUDA_VERSION")
        || headers.any(|header| {
            library_of(header)
                .split('_')
                .next()
                .is_some_and(|library| library.eq_ignore_ascii_case(prefix))
        })
}
