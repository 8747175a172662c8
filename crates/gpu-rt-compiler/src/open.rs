//! Finding the compiler for a target.

use gpu_rt_hal::{BackendKind, CompileTarget, Result, process};

use crate::platform::Platform;
use crate::{Compiled, Compiler, CompilerInfo, Job, dialect};

/// Finds the compiler for a device's target. The compiler that was installed with the device's
/// runtime is preferred.
pub fn open(target: &CompileTarget) -> Result<Box<dyn Compiler>> {
    match target {
        #[cfg(feature = "cuda")]
        CompileTarget::Cuda(gpu) => crate::rtc::nvrtc::open(
            gpu.runtime_major,
            gpu.runtime_folder.as_deref(),
            &gpu.architecture,
        ),
        #[cfg(feature = "hip")]
        CompileTarget::Hip(gpu) => crate::rtc::hiprtc::open(
            gpu.runtime_major,
            gpu.runtime_folder.as_deref(),
            &gpu.architecture,
        ),
        #[cfg(feature = "cpu")]
        CompileTarget::Cpu(cpu) => crate::cpu::open(*cpu),
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => open_any(crate::target::backend_of(target.name())?, target.name()),
    }
}

/// Finds a backend's compiler with no device to match, for a target such as `sm_90`. The first one
/// that is found is used, and no runtime is loaded.
#[allow(unused_variables, reason = "only the GPUs' compilers take a target")]
pub fn open_any(kind: BackendKind, target: &str) -> Result<Box<dyn Compiler>> {
    match kind {
        #[cfg(feature = "cuda")]
        BackendKind::Cuda => crate::rtc::nvrtc::open_any(target),
        #[cfg(feature = "hip")]
        BackendKind::Hip => crate::rtc::hiprtc::open_any(target),
        #[cfg(feature = "cpu")]
        BackendKind::Cpu => crate::cpu::open_default(),
        _ => Err(gpu_rt_hal::status::left_out(
            kind,
            gpu_rt_hal::ErrorKind::Unsupported,
        )),
    }
}

/// Code that was compiled ahead of time, for a target that this machine need not have.
pub(crate) struct Portable {
    pub(crate) compiled: Compiled,
    pub(crate) compiler: CompilerInfo,
    /// What CPU code needs of the machine that loads it. `None` for a GPU's code.
    pub(crate) platform: Option<Platform>,
}

/// Compiles a job for a precompiled file.
///
/// This does not use the cache. The cache cannot see the system's headers, and a build should write
/// only its output.
pub(crate) fn compile_ahead(kind: BackendKind, target: &str, mut job: Job) -> Result<Portable> {
    process::check_vendor_allowed()?;
    let platform = (kind == BackendKind::Cpu).then(|| Platform::pin(&mut job.options));
    let platform = platform.transpose()?;
    let compiler = open_any(kind, target)?;
    let compiled = dialect::compile(&*compiler, &job)?;
    if platform.is_some() {
        crate::platform::check_machine(&compiled.image, &compiler.title())?;
    }
    Ok(Portable {
        compiled,
        compiler: compiler.info()?,
        platform,
    })
}
