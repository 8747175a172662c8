//! Compiling kernel source to a shared library for the CPU backend, with the system's C++ compiler.
//!
//! The first pass makes an object file that is only inspected, to learn which kernels there are and
//! what they use. The result is the *survey*. The second pass makes the library. It appends the
//! *epilogue* to the source: an entry point for each kernel, and the storage for
//! `extern __shared__` arrays.
//!
//! The public constants name the symbols that `gpu-rt-cpu` looks up in the library.

mod arithmetic;
mod build;
mod checked;
mod epilogue;
mod first_pass;
mod lockstep_object;
mod part;
mod second_pass;
mod sections;
pub mod subprocess;
mod survey;
mod toolchain;

use gpu_rt_hal::{CpuTarget, Result};
use object::{Object, ObjectSymbol};

use crate::dialect::headers::{Headers, Target, embed};
use crate::dialect::notes::compile_error;
use crate::{Compiled, Compiler, CompilerInfo, Job, probe};
use build::Build;
pub use epilogue::{
    COMPUTED_PREFIX, DYNAMIC_SHARED, ENTRY_PREFIX, TAKES_TURNS, VARIABLE_PREFIX, WARP_SIZE,
};
use second_pass::SecondPass;
pub use survey::is_shared_variable;
use toolchain::Toolchain;

#[rustfmt::skip]
const HEADERS: &[(&str, &str)] = embed![
    "arithmetic.h", "arithmetic_clang.h", "arithmetic_gcc.h", "atomics.h", "block.h", "hooks.cpp", "launch.h", "library.h",
    "lockstep.h", "maths.h", "polling.h", "prelude.h", "textures.h", "threads.h", "warp.h",
];

/// Environment variables through which the compiler finds its tools and libraries, or takes more
/// options. They are part of the cache key.
const ENVIRONMENT: [&str; 4] = [
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "LIBRARY_PATH",
    "CCC_OVERRIDE_OPTIONS",
];

struct SystemCompiler {
    toolchain: Toolchain,
    target: CpuTarget,
}

/// Opens the compiler for a default CPU device, ignoring this process's device settings.
pub(crate) fn open_default() -> Result<Box<dyn Compiler>> {
    open(CpuTarget {
        is_checked: false,
        wavefront_size: super::platform::WARP_SIZE,
    })
}

pub(crate) fn open(target: CpuTarget) -> Result<Box<dyn Compiler>> {
    let toolchain = Toolchain::find()?;
    Ok(Box::new(SystemCompiler { toolchain, target }))
}

// SAFETY: the image and the signatures are the compiler's own output, and the identity names the
// compiler and its settings.
unsafe impl Compiler for SystemCompiler {
    fn identity(&self) -> String {
        let CpuTarget {
            is_checked,
            wavefront_size,
        } = self.target;
        let compiler = (
            &self.toolchain.program,
            &self.toolchain.version,
            std::env::consts::ARCH,
        );
        let environment = ENVIRONMENT.map(std::env::var_os);
        let target = (is_checked, wavefront_size, self.target.shared_limits());
        format!("{:?}", (compiler, environment, target))
    }

    fn title(&self) -> String {
        self.toolchain.title()
    }

    fn info(&self) -> Result<CompilerInfo> {
        Ok(self.toolchain.info())
    }

    fn compile(&self, job: &Job) -> Result<Compiled> {
        // Write our headers and the user's in-memory headers to a temporary folder.
        let build = Build::new(&self.toolchain, job)?;
        let headers = Headers::for_job(job, Target::Cpu(HEADERS), self.target.wavefront_size);
        for (name, text) in &headers.files {
            build.write(&format!("include/{name}"), text)?;
        }
        let (prelude, warp_size) = (headers.prelude, headers.warp_size);

        // First pass: find the kernels and variables.
        let (survey, log) = first_pass::run(&build, &prelude)?;

        // Make a probe for each kernel and variable: C++ code whose symbol will encode its types.
        let symbols = survey.kernels.iter().map(|kernel| kernel.symbol.clone());
        let variables = Vec::from_iter(survey.variables.iter().map(|v| v.symbol.clone()));
        let (mut kernels, probes) =
            probe::list(job, symbols.collect(), &survey.lowered, &variables);
        // Record each kernel's launch bound and static shared memory, which must fit a GPU's limit.
        let (limit, _) = self.target.shared_limits();
        for (kernel, found) in kernels.iter_mut().zip(&survey.kernels) {
            if found.shared_bytes > limit.into() {
                let (name, bytes) = (&kernel.names[0], found.shared_bytes);
                let log = format!(
                    "{name} has {bytes} bytes of static shared memory, and a GPU allows {limit}; use `extern __shared__`"
                );
                return Err(compile_error(job, "the cpu backend", &log));
            }
            (kernel.max_threads, kernel.shared_bytes) =
                (found.max_threads, Some(found.shared_bytes as u32));
        }

        // Second pass: build the library, leaving out any probe that does not compile.
        let second_pass = SecondPass {
            build: &build,
            survey: &survey,
            target: &self.target,
            prelude: &(prelude + probe::PRELUDE),
            warp_size,
        };
        let image = probe::run(job, &probes, |probes| second_pass.run(probes))?;
        // Read the types from the probes' symbols in the library.
        let library = build.parse(&image)?;
        let symbols = library.symbols().filter_map(|symbol| symbol.name().ok());
        let variables = Vec::from_iter(survey.variables.iter().map(|v| v.export.clone()));
        let variable_types = probe::attach(&mut kernels, &variables, symbols);
        Ok(Compiled {
            image,
            log,
            kernels,
            has_variables: !survey.writable.is_empty(),
            variable_types,
            warp_size,
        })
    }
}
