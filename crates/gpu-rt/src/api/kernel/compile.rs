//! Compiling kernel source at run time.

use std::path::Path;

use gpu_rt_compiler::{CompileOptions, Job, Source, cache};
use gpu_rt_hal::{Result, during};

use super::Module;
use crate::api::device::Device;
use crate::runtime::trace;

impl Device {
    /// Compiles CUDA C++ to this device's native code, or takes the result from the disk cache.
    pub fn compile(&self, source: &str) -> Result<Module> {
        self.compile_with(source, &CompileOptions::new())
    }

    /// Compiles like [`compile`](Self::compile), with include folders, macros, compiler options and
    /// template instances.
    pub fn compile_with(&self, source: &str, options: &CompileOptions) -> Result<Module> {
        during("Device::compile", || {
            self.build(Job::new(&Source::of_text(source), options, self.backend())?)
        })
    }

    /// Compiles a file. Includes are looked for in its folder first.
    pub fn compile_file(&self, path: impl AsRef<Path>) -> Result<Module> {
        self.compile_file_with(path, &CompileOptions::new())
    }

    /// Compiles a file like [`compile_file`](Self::compile_file), with include folders, macros,
    /// compiler options and template instances.
    pub fn compile_file_with(
        &self,
        path: impl AsRef<Path>,
        options: &CompileOptions,
    ) -> Result<Module> {
        during("Device::compile_file", || {
            self.build(Job::new(
                &Source::read(path.as_ref())?,
                options,
                self.backend(),
            )?)
        })
    }

    /// Compiles a job, or takes its code from the cache, and loads the code as a module.
    pub(super) fn build(&self, mut job: Job) -> Result<Module> {
        self.context().check()?;
        let compiler = self.0.compiler()?;
        let _span = trace::span!(DEBUG, "compile", source = job.name(), device = %self);
        let (compiled, was_cached) = cache::compile(compiler, &mut job)?;
        trace::event!(
            DEBUG,
            was_cached,
            kernels = compiled.kernels.len(),
            "compiled"
        );
        // SAFETY: the code is from this device's compiler. A cache entry's key includes that
        // compiler's identity, and its checksum has been verified.
        let module = unsafe { Module::from_compiled(self, job, compiled, was_cached) };
        // The compiler may be too new for the driver. The error already has the driver's version.
        module.map_err(|error| {
            error.prefixed(format_args!("cannot load what {} made", compiler.title()))
        })
    }
}
