//! Kernel source to a shared library, with the system's C++ compiler.
//!
//! The first pass makes an object that is only read, to learn the kernels and what they use. The
//! second adds an entry point for each kernel, and a home for `extern __shared__` arrays.

mod checked;
mod epilogue;
mod survey;

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSymbol};

use super::HEADERS;
use super::settings::Settings;
use crate::backend::status::unavailable;
use crate::error::{Error, ErrorKind, Result};
use crate::source::dialect::{Headers, Target};
use crate::source::{Compiled, Compiler, CompilerInfo, Job, probe};
pub(super) use epilogue::{
    COMPUTED_PREFIX, DYNAMIC_SHARED, ENTRY_PREFIX, TAKES_TURNS, VARIABLE_PREFIX, WARP_SIZE,
};
pub(super) use survey::is_shared_variable;
use survey::{INSTANCE_PREFIX, KERNEL_ALIGNMENT};

const OPTIONS: &[&str] = &[
    "-std=c++17",
    "-O3",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-exceptions",
    // Kernels pun types freely.
    "-fno-strict-aliasing",
    "-fno-math-errno",
    // So that every processor gives the same results.
    "-ffp-contract=off",
    "-fstack-clash-protection",
    // CUDA's compilers accept these.
    "-Wno-register",
    "-Wno-narrowing",
];
const GCC_OPTIONS: &[&str] = &[
    // GCC would call the missing initialiser of an `extern __shared__` array in a template.
    "-fno-extern-tls-init",
    // Nor would it unload a module whose templates have variables.
    "-fno-gnu-unique",
];
/// With these, a missing function is an error here, and not at the first launch.
const LINK_OPTIONS: &[&str] = &[
    "-shared",
    "-w",
    "-Wl,-z,defs",
    "-Wl,--as-needed",
    "-Wl,--wrap=abort",
];
/// Through these, the compiler finds its own parts and libraries, or takes more options.
const ENVIRONMENT: [&str; 4] = [
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "LIBRARY_PATH",
    "CCC_OVERRIDE_OPTIONS",
];
/// Includes are looked for beside the source first. From this deep in a private folder, one that
/// starts with `../` cannot find a stranger's file in the shared temporary folder.
const FOLDER_DEPTH: usize = 32;

struct SystemCompiler {
    program: OsString,
    version: String,
    settings: Settings,
}

/// For a device of the default kind, whatever this process's own settings are.
pub(in crate::backend) fn open_any() -> Result<Box<dyn Compiler>> {
    open(Settings {
        is_checked: false,
        wavefront_size: super::platform::WARP_SIZE,
        memory: 0,
        seed: None,
    })
}

pub(super) fn open(settings: Settings) -> Result<Box<dyn Compiler>> {
    let chosen = std::env::var_os("GPU_RT_CXX").filter(|program| !program.is_empty());
    let usual = ["c++", "g++", "clang++"].map(OsString::from);
    let mut tried = String::new();
    for program in chosen.map_or_else(|| usual.to_vec(), |chosen| vec![chosen]) {
        let failure = match super::subprocess::output(Command::new(&program).arg("--version")) {
            Ok(output) if output.status.success() => {
                let version = String::from_utf8_lossy(&output.stdout).into_owned();
                return Ok(Box::new(SystemCompiler {
                    program,
                    version,
                    settings,
                }));
            }
            Ok(output) => output.status.to_string(),
            Err(cause) => cause.to_string(),
        };
        let _ = write!(tried, "\n  {}: {failure}", program.display());
    }
    Err(unavailable(format!(
        "the cpu backend needs a C++ compiler, and none would run:{tried}\n\
         install g++ or clang (`apt install g++`, `dnf install gcc-c++`), or set GPU_RT_CXX to one"
    )))
}

impl Compiler for SystemCompiler {
    fn identity(&self) -> String {
        let Settings {
            is_checked,
            wavefront_size,
            ..
        } = self.settings;
        let compiler = (&self.program, &self.version, std::env::consts::ARCH);
        let environment = ENVIRONMENT.map(std::env::var_os);
        format!("{:?}", (compiler, environment, is_checked, wavefront_size))
    }

    fn title(&self) -> String {
        self.program.display().to_string()
    }

    fn info(&self) -> Result<CompilerInfo> {
        let name = match () {
            () if self.is_clang() => "Clang",
            () if self.version.contains("Free Software Foundation") => "GCC",
            () => "C++",
        };
        // The packager's own version may come first, in parentheses.
        let line = self.version.lines().next().unwrap_or_default();
        let is_version = |word: &&str| {
            word.starts_with(|c: char| c.is_ascii_digit())
                && word.contains('.')
                && !word.ends_with(')')
        };
        Ok(CompilerInfo {
            name: name.into(),
            version: line.split(' ').find(is_version).unwrap_or(line).into(),
            path: self.program.clone().into(),
        })
    }

    fn compile(&self, job: &Job) -> Result<Compiled> {
        let private = crate::source::private_folder()
            .map_err(|cause| Error::io("make a temporary folder", cause))?;
        let build = Build {
            compiler: self,
            job,
            folder: private.path().join("d/".repeat(FOLDER_DEPTH)),
        };
        let headers = Headers::for_job(job, Target::Cpu(HEADERS), self.settings.wavefront_size);
        for (name, text) in &headers.files {
            build.write(&format!("include/{name}"), text)?;
        }
        let (prelude, warp_size) = (headers.prelude, headers.warp_size);

        let mut instances = String::new();
        for (index, name) in job.instantiations.iter().enumerate() {
            let _ = writeln!(instances, "auto {INSTANCE_PREFIX}{index} = &{name};");
        }
        let marker = format!("-DGPU_RT_FIRST_PASS={KERNEL_ALIGNMENT}");
        let source = build.write("unit.cpp", job.unit(&prelude, &instances))?;
        let first_pass = |bounds| {
            build.compile(
                &source,
                &[
                    "-c",
                    "-O0",
                    "-ffunction-sections",
                    "-fdata-sections",
                    &marker,
                    bounds,
                ],
            )
        };
        let (object, log) = match first_pass("-DGPU_RT_SHOWS_BOUNDS") {
            // Clang cannot show a bound that depends on a template's parameter.
            Err(error) if error.to_string().contains("patchable_function_entry") => {
                first_pass("-UGPU_RT_SHOWS_BOUNDS")
            }
            result => result,
        }?;
        let survey =
            survey::read(&object, job.instantiations.len()).ok_or_else(|| self.unreadable())?;

        let symbols = survey.kernels.iter().map(|kernel| kernel.symbol.clone());
        let (mut kernels, probes) =
            probe::list(job, symbols.collect(), &survey.lowered, &survey.variables);
        let (most, _) = self.settings.shared_limits();
        for (kernel, found) in kernels.iter_mut().zip(&survey.kernels) {
            if found.shared_bytes > most.into() {
                let (name, bytes) = (&kernel.names[0], found.shared_bytes);
                let log = format!(
                    "{name} has {bytes} bytes of static shared memory, and a GPU allows {most}; use `extern __shared__`"
                );
                return Err(job.failed("the cpu backend", &log));
            }
            (kernel.max_threads, kernel.shared_bytes) =
                (found.max_threads, Some(found.shared_bytes as u32));
        }

        let prelude = prelude + probe::PRELUDE;
        let image = probe::run(job, &probes, |probes| {
            let unit = job.unit(
                &prelude,
                &epilogue::write(probes, &survey, &self.settings, warp_size),
            );
            match self.settings.is_checked {
                true => checked::link(&build, &unit),
                false => Ok(build
                    .compile(&build.write("unit.cpp", unit)?, LINK_OPTIONS)?
                    .0),
            }
        })?;
        let library = object::File::parse(&image[..]).map_err(|_| self.unreadable())?;
        let symbols = library.symbols().filter_map(|symbol| symbol.name().ok());
        let variable_types = probe::attach(&mut kernels, &survey.variables, symbols);
        Ok(Compiled {
            image,
            log,
            kernels,
            has_variables: survey.has_variables,
            variable_types,
            warp_size,
        })
    }
}

impl SystemCompiler {
    fn is_clang(&self) -> bool {
        self.version.contains("clang")
    }

    /// Kernels shuffle variables that only one lane has set. From 14 on, clang takes that for unreachable code.
    fn options_for_unset_arguments(&self) -> &'static [&'static str] {
        let version = self.version.split_once("clang version ").unzip().1;
        match version.and_then(|version| version.split('.').next()?.parse().ok()) {
            Some(14) => &["-Xclang", "-disable-noundef-analysis"],
            Some(15_u32..) => &["-Xclang", "-no-enable-noundef-analysis"],
            _ => &[],
        }
    }

    fn unreadable(&self) -> Error {
        let message = format!(
            "{} did not make an ELF file with symbols, which the cpu backend needs",
            self.program.display()
        );
        Error::new(ErrorKind::Unsupported, message)
    }
}

/// One job's runs of the compiler, in a private folder.
struct Build<'a> {
    compiler: &'a SystemCompiler,
    job: &'a Job,
    folder: PathBuf,
}

impl Build<'_> {
    /// The name is relative, and has no `..`.
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        // The prefix keeps a user's own include from finding one of these beside the source.
        let path = self.folder.join(format!("gpu-rt-{name}"));
        std::fs::create_dir_all(path.parent().unwrap_or(&self.folder))
            .and_then(|()| std::fs::write(&path, contents))
            .map_err(|cause| Error::io(format!("write the temporary file {name}"), cause))?;
        Ok(path)
    }

    /// With our options and headers alone.
    fn command(&self) -> Command {
        let mut command = Command::new(&self.compiler.program);
        if !self.compiler.is_clang() {
            command.args(GCC_OPTIONS);
        }
        command
            .args(OPTIONS)
            .args(self.compiler.options_for_unset_arguments())
            .arg("-I")
            .arg(self.folder.join("gpu-rt-include"));
        // The cache cannot see headers that these would add.
        command.env_remove("CPATH").env_remove("CPLUS_INCLUDE_PATH");
        command
    }

    /// Returns the output and the log.
    fn compile(&self, source: &Path, last_options: &[&str]) -> Result<(Vec<u8>, String)> {
        let mut command = self.command();
        for include_dir in &self.job.include_dirs {
            command.arg("-I").arg(include_dir);
        }
        command
            .args(&self.job.options)
            .args(last_options)
            .arg(source);
        self.run(command)
    }

    fn run(&self, mut command: Command) -> Result<(Vec<u8>, String)> {
        let (output, title) = (self.folder.join("gpu-rt-output"), self.compiler.title());
        let finished = super::subprocess::output(command.arg("-o").arg(&output));
        let finished = finished.map_err(|cause| Error::io(format!("run {title}"), cause))?;
        let log =
            String::from_utf8_lossy(&finished.stderr).replace(&*self.folder.to_string_lossy(), "");
        if !finished.status.success() {
            let log = if log.is_empty() {
                finished.status.to_string()
            } else {
                log
            };
            return Err(self.job.failed(&title, &log));
        }
        let built = std::fs::read(&output)
            .map_err(|cause| Error::io(format!("read the output of {title}"), cause))?;
        Ok((built, log))
    }
}
