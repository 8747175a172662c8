//! Compiling ahead of time, for devices that this machine need not have.

mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod saving;
mod selection;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use gpu_rt_hal::{BackendKind, Error, Result, during, process};

use crate::options::{CompileOptions, Source};
use crate::platform::{Platform, check_machine};
use crate::target::backend_of;
use crate::{Job, KernelInfo, Target, cache, open_any};
pub use format::{Entry, has_magic};
pub use selection::entries_for;

/// Kernel source that is compiled ahead of time for several targets. Compiling needs no GPU.
///
/// `Device::load_module` loads the result with no compiler, in this release or any later one.
///
/// | Target | Runs on |
/// |---|---|
/// | `sm_86` | NVIDIA GPUs of compute capability 8.6 and any later 8.x. `sm_90a` runs on 9.0 only |
/// | `compute_80` | NVIDIA GPUs of compute capability 8.0 or later. The code is PTX, which the driver compiles |
/// | `gfx90a`, `gfx90a:xnack-` | That AMD GPU, with those features |
/// | `cpu` | The CPU backend, on this machine's architecture, system and C library |
///
/// ```
/// use gpu_rt::{CompileOptions, Device, Precompiled};
///
/// let source = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }";
/// let precompiled = Precompiled::compile(source, ["cpu"], &CompileOptions::new())?;
/// assert!(precompiled.targets()[0].signatures().eq(["twice(float*)"]));
///
/// // SAFETY: the bytes are as they were compiled.
/// let module = unsafe { Device::open("cpu")?.load_module(precompiled.as_bytes())? };
/// assert!(module.kernel::<(*mut f32,)>("twice").is_ok());
/// assert!(module.kernel::<(*mut i32,)>("twice").is_err());
/// # Ok::<(), gpu_rt::Error>(())
/// ```
///
/// # In a build script
///
/// ```no_run
/// use gpu_rt::{CompileOptions, Precompiled};
///
/// let targets = ["sm_80", "compute_80", "gfx942", "cpu"];
/// let kernels = Precompiled::compile_file("src/kernels.cu", targets, &CompileOptions::new())?;
/// kernels.save(std::env::var("OUT_DIR")? + "/kernels.gpurt")?;
/// for input in kernels.inputs() {
///     println!("cargo:rerun-if-changed={}", input.display());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The program then loads `include_bytes!(concat!(env!("OUT_DIR"), "/kernels.gpurt"))`. In a cross
/// build, GPU targets work and the target `cpu` is an error.
#[derive(Clone)]
pub struct Precompiled {
    bytes: Vec<u8>,
    targets: Vec<PrecompiledTarget>,
    inputs: Vec<PathBuf>,
}

/// What was compiled for one target of a [`Precompiled`].
#[derive(Clone, Debug)]
pub struct PrecompiledTarget {
    name: String,
    compiler: String,
    signatures: Vec<String>,
    log: String,
}

impl Precompiled {
    /// Compiles CUDA C++ for each target, with NVRTC, hipRTC or the system's C++ compiler.
    ///
    /// Fails if any target fails. The compile cache is not used. Template instances cannot be added
    /// later, so name each one in [`CompileOptions::instantiate`].
    pub fn compile(
        source: &str,
        targets: impl IntoIterator<Item = impl AsRef<str>>,
        options: &CompileOptions,
    ) -> Result<Self> {
        during("Precompiled::compile", || {
            Self::build(&Source::of_text(source), &distinct(targets)?, options)
        })
    }

    /// Compiles a file. Includes are looked for in its folder first.
    pub fn compile_file(
        path: impl AsRef<Path>,
        targets: impl IntoIterator<Item = impl AsRef<str>>,
        options: &CompileOptions,
    ) -> Result<Self> {
        during("Precompiled::compile_file", || {
            let targets = distinct(targets)?;
            Self::build(&Source::read(path.as_ref())?, &targets, options)
        })
    }

    fn build(source: &Source<'_>, names: &[String], options: &CompileOptions) -> Result<Self> {
        let mut inputs: BTreeSet<PathBuf> = source.file.iter().cloned().collect();
        let (mut entries, mut targets) = (Vec::new(), Vec::new());
        for name in names {
            let backend = backend_of(name)?;
            let mut job = Job::new(source, options, backend)?;
            process::check_vendor_allowed()?;
            let platform = (backend == BackendKind::Cpu).then(|| Platform::pin(&mut job.options));
            let platform = platform.transpose()?;
            let compiler = open_any(backend, name)?;
            // A build should write only its output.
            let compiled = cache::compile_afresh(&*compiler, &mut job)?;
            let toolkit = match compiler.target() {
                Target::Cuda(folders) => {
                    Vec::from_iter(folders.iter().flat_map(|folder| folder.canonicalize()))
                }
                _ => Vec::new(),
            };
            let is_users = |path: &PathBuf| !toolkit.iter().any(|folder| path.starts_with(folder));
            inputs.extend(job.snapshot.paths().filter(is_users));
            if platform.is_some() {
                check_machine(&compiled.image, &compiler.title())?;
            }
            let compiler = compiler.info()?;
            let compiler = format!("{} {}", compiler.name, compiler.version);
            let warnings = compiled.kernels.iter().filter_map(KernelInfo::warning);
            targets.push(PrecompiledTarget {
                name: name.clone(),
                compiler: compiler.clone(),
                signatures: compiled.kernels.iter().map(signature_of).collect(),
                log: [compiled.log].into_iter().chain(warnings).collect(),
            });
            entries.push(Entry {
                target: name.clone(),
                compiler,
                platform,
                warp_size: Some(compiled.warp_size),
                kernels: compiled.kernels,
                variable_types: compiled.variable_types,
                code: compiled.image,
            });
        }
        Ok(Self {
            bytes: format::encode(&entries)?,
            targets,
            inputs: inputs.into_iter().collect(),
        })
    }

    /// Returns the contents of the precompiled file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Writes the precompiled file atomically. By convention its name ends in `.gpurt`.
    ///
    /// An existing file is replaced only if it is empty or is a precompiled file. One of the
    /// [`inputs`](Self::inputs) is never replaced.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        during("Precompiled::save", || {
            saving::save(&self.bytes, path.as_ref(), &self.inputs)
        })
    }

    /// Returns the targets, in the order in which they were given.
    pub fn targets(&self) -> &[PrecompiledTarget] {
        &self.targets
    }

    /// Returns the source file, and each of the user's files that it included for any target.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }
}

/// Checks the targets' names and removes duplicates, before any time is spent compiling.
fn distinct(targets: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<String>> {
    let mut names: Vec<String> = Vec::new();
    for target in targets {
        let name = target.as_ref().to_owned();
        backend_of(&name)?;
        names.extend((!names.contains(&name)).then_some(name));
    }
    if names.is_empty() {
        return Err(Error::invalid(
            "no target is given; name one, such as sm_90, gfx90a or cpu",
        ));
    }
    Ok(names)
}

fn signature_of(kernel: &KernelInfo) -> String {
    let parameters = kernel.signature.as_ref().map_or("", |s| &s.spelling);
    format!("{}{parameters}", kernel.names[0])
}

impl PrecompiledTarget {
    /// Returns the target's name, such as `sm_90`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the compiler's name and version.
    pub fn compiler(&self) -> &str {
        &self.compiler
    }

    /// Returns each kernel's signature, such as `scale<float>(float*, float)`. A kernel whose types
    /// are unknown has only its name.
    pub fn signatures(&self) -> impl Iterator<Item = &str> {
        self.signatures.iter().map(String::as_str)
    }

    /// Returns the compiler's warnings.
    pub fn log(&self) -> &str {
        &self.log
    }
}

impl fmt::Debug for Precompiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.targets.iter().map(PrecompiledTarget::name).collect();
        write!(
            f,
            "Precompiled({} bytes for {})",
            self.bytes.len(),
            names.join(", ")
        )
    }
}
