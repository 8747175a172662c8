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
mod system_macros;
mod toolchain;

use gpu_rt_hal::{CpuTarget, Result};
use object::{Object, ObjectSymbol};

use crate::dialect::headers::{Headers, Target};
use crate::signature::Signature;
use crate::{Compiled, Compiler, CompilerInfo, SystemMacros, Unit, VARIABLE_TABLE, probe};
use build::Build;
pub use epilogue::{
    COMPUTED_PREFIX, DYNAMIC_SHARED, ENTRY_PREFIX, TAKES_TURNS, VARIABLE_PREFIX, WARP_SIZE,
};
use second_pass::SecondPass;
pub use survey::is_shared_variable;
use toolchain::Toolchain;

/// Embeds files of the `include` folder, as pairs of name and text.
macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("include/", $name)))),*]
    };
}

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

    fn target(&self) -> Target<'_> {
        Target::Cpu(HEADERS)
    }

    fn hardware_warp_size(&self, _options: &[String]) -> u32 {
        self.target.wavefront_size
    }

    fn diagnose(&self, text: &str, options: &[String]) -> Result<String> {
        let (unit, headers) = (Unit::default(), Headers::default());
        let build = Build::new(&self.toolchain, &unit, &headers)?;
        let mut command = build.command();
        command
            .args(options)
            .arg("-fsyntax-only")
            .arg(build.write("unit.cpp", text)?);
        Ok(build.log_of(command)?.0)
    }

    fn system_macros(&self, names: &[&str], options: &[String]) -> Result<SystemMacros> {
        let unit = Unit {
            options: options.to_vec(),
            ..Unit::default()
        };
        let headers = Headers::default();
        system_macros::of(&Build::new(&self.toolchain, &unit, &headers)?, names)
    }

    fn compile(&self, unit: &Unit) -> Result<Compiled> {
        let headers = Headers::for_unit(unit, self.target());
        let build = Build::new(&self.toolchain, unit, &headers)?;

        // First pass: find the kernels and variables.
        let (mut survey, log) = first_pass::run(&build)?;
        // A later instance must not reach a variable before its initialiser has run.
        let is_any_computed = survey.variables.iter().any(|variable| variable.is_computed);
        let table = survey
            .variables
            .iter_mut()
            .filter(|variable| variable.symbol == VARIABLE_TABLE);
        table.for_each(|table| table.is_computed = is_any_computed && !unit.uses_table);

        // Make a probe for each kernel and variable: C++ code whose symbol will encode its types.
        let symbols = survey.kernels.iter().map(|kernel| kernel.symbol.clone());
        let variables = Vec::from_iter(survey.variables.iter().map(|v| v.symbol.clone()));
        let (mut kernels, probes) =
            probe::list(unit, symbols.collect(), &survey.lowered, &variables);
        // Record each kernel's launch bound and static shared memory, which must fit a GPU's limit.
        let (limit, _) = self.target.shared_limits();
        for (kernel, found) in kernels.iter_mut().zip(&survey.kernels) {
            if found.shared_bytes > limit.into() {
                let (name, bytes) = (&kernel.names[0], found.shared_bytes);
                let log = format!(
                    "{name} has {bytes} bytes of static shared memory, and a GPU allows {limit}; use `extern __shared__`"
                );
                return Err(build.error("the cpu backend", &log));
            }
            (kernel.max_threads, kernel.shared_bytes) =
                (found.max_threads, Some(found.shared_bytes as u32));
        }

        // Second pass: build the library, leaving out any probe that does not compile.
        let second_pass = SecondPass {
            build: &build,
            survey: &survey,
            target: &self.target,
        };
        let objects = probe::run(unit, &probes, |probes| second_pass.objects(probes))?;
        let image = second_pass.link(&objects)?;
        // Read the types from the probes' symbols in the library.
        let library = build.parse(&image)?;
        let symbols = library.symbols().filter_map(|symbol| symbol.name().ok());
        let variables = Vec::from_iter(survey.variables.iter().map(|v| v.export.clone()));
        let variable_types = probe::attach(
            &mut kernels,
            &variables,
            symbols.filter_map(Signature::from_mangled),
        );
        Ok(Compiled {
            image,
            log,
            kernels,
            uses_table: unit.uses_table,
            variable_types,
            warp_size: unit.warp_size,
            library_files: build.system_headers(),
        })
    }
}
