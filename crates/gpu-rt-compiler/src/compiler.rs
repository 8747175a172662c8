//! The interface that NVRTC, hipRTC and the system's C++ compiler share.

use std::path::PathBuf;

use gpu_rt_hal::Result;

use crate::{Compiled, SystemMacros, Target, Unit};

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
    /// Returns this compiler's part of the cache key. It must differ whenever the same unit could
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
    /// Returns the backend and its headers. This does not load the compiler.
    fn target(&self) -> Target<'_>;
    /// Returns the number of threads that the hardware runs in step, given these options.
    fn hardware_warp_size(&self, options: &[String]) -> u32;
    /// Returns the compiler's messages for a text that is made to fail, with none of our headers.
    fn diagnose(&self, text: &str, options: &[String]) -> Result<String>;
    /// Returns the macros of these of the system's headers, included in this order.
    fn system_macros(&self, headers: &[&str], _options: &[String]) -> Result<SystemMacros> {
        Ok(SystemMacros::scan(headers))
    }
    /// Compiles a source's device code. [`cache::compile`](crate::cache::compile) extracts that
    /// code, and adds the cache.
    fn compile(&self, unit: &Unit) -> Result<Compiled>;
}
