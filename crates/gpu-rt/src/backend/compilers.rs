//! Each backend's compiler, with no device.

use super::cpu::platform::Platform;
use super::{BackendKind, cpu, cuda, hip, load};
use crate::error::{Result, during};
use crate::source::{Compiled, Compiler, CompilerInfo, Job, dialect};
use crate::{exit, process};

/// Finds and loads a backend's compiler: the one that its devices use, or where the backend cannot be
/// loaded, the one that [`Precompiled`](crate::Precompiled) uses.
///
/// If there is none, the error lists what was tried.
///
/// ```
/// let compiler = gpu_rt::backend::compiler(gpu_rt::BackendKind::Cpu)?;
/// println!("{}: {}", compiler.path.display(), compiler.version);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub fn compiler(kind: BackendKind) -> Result<CompilerInfo> {
    // The target matters only once something is compiled.
    const NO_TARGET: &str = "";
    during("backend::compiler", || {
        process::check_vendor_allowed()?;
        let _call = exit::Call::begin()?;
        match load(kind) {
            Ok(driver) => driver.compiler(0, NO_TARGET)?.info(),
            Err(_) => open_any(kind, NO_TARGET)?.info(),
        }
    })
}

fn open_any(kind: BackendKind, target: &str) -> Result<Box<dyn Compiler>> {
    match kind {
        BackendKind::Cuda => cuda::compiler::open_any(target),
        BackendKind::Hip => hip::compiler::open_any(target),
        BackendKind::Cpu => cpu::compiler::open_any(),
    }
}

/// Code for a target that this machine need not have.
pub(crate) struct Portable {
    pub(crate) compiled: Compiled,
    pub(crate) compiler: CompilerInfo,
    /// Only for the CPU.
    pub(crate) platform: Option<Platform>,
}

/// The cache is left out: it cannot see the system's headers, and a build should write only its output.
pub(crate) fn compile_ahead(kind: BackendKind, target: &str, mut job: Job) -> Result<Portable> {
    process::check_vendor_allowed()?;
    let platform = (kind == BackendKind::Cpu).then(|| Platform::pin(&mut job.options));
    let platform = platform.transpose()?;
    let compiler = open_any(kind, target)?;
    let compiled = dialect::compile(&*compiler, &job)?;
    if platform.is_some() {
        cpu::platform::check_machine(&compiled.image, &compiler.title())?;
    }
    Ok(Portable {
        compiled,
        compiler: compiler.info()?,
        platform,
    })
}
