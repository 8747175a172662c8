//! The interface that NVRTC, hipRTC and the system's C++ compiler share.

use std::path::PathBuf;

use gpu_rt_hal::Result;

use crate::{Compiled, Job};

/// A description of the compiler that a backend uses, from `backend::compiler`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompilerInfo {
    /// The compiler's name, such as `NVRTC`, `hipRTC`, `GCC` or `Clang`.
    pub name: String,
    /// The compiler's version, such as `13.0` or `12.2.0`.
    pub version: String,
    /// The path of a GPU compiler's library, or the command that runs the C++ compiler. The command
    /// may be a bare name on the `PATH`.
    pub path: PathBuf,
}

/// Turns source into native code for one target.
///
/// # Safety
///
/// Safe code loads what is in the compile cache without checking it. So `compile` must return a
/// whole, valid image with its kernels' true signatures. Compilers with the same `identity` must
/// make code that is valid for the same devices.
pub unsafe trait Compiler: Send + Sync {
    /// Returns this compiler's part of the cache key. It must differ whenever the same job could
    /// give different code, unless the cause is a change to this crate's source.
    fn identity(&self) -> String;
    /// Returns a short description of the compiler, for messages.
    fn title(&self) -> String;
    /// Returns the compiler's name, version and path. This may load the compiler.
    fn info(&self) -> Result<CompilerInfo>;
    /// Loads the compiler, if that was put off until a job had to be compiled. The first load may
    /// change the identity.
    fn load(&self) -> Result<()> {
        Ok(())
    }
    /// Compiles the job exactly as given. [`cache::compile`](crate::cache::compile) adds the cache,
    /// and retries with implicit includes.
    fn compile(&self, job: &Job) -> Result<Compiled>;
}
