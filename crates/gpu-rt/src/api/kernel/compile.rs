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

    /// Like [`compile`](Self::compile), with includes, defines, options and templates.
    pub fn compile_with(&self, source: &str, options: &CompileOptions) -> Result<Module> {
        during("Device::compile", || {
            self.build(options.job(self.backend(), &Source::of_text(source))?)
        })
    }

    /// Compiles a file. Includes are looked for in its folder first.
    pub fn compile_file(&self, path: impl AsRef<Path>) -> Result<Module> {
        self.compile_file_with(path, &CompileOptions::new())
    }

    /// Like [`compile_file`](Self::compile_file), with includes, defines, options and templates.
    pub fn compile_file_with(
        &self,
        path: impl AsRef<Path>,
        options: &CompileOptions,
    ) -> Result<Module> {
        during("Device::compile_file", || {
            self.build(options.job(self.backend(), &Source::read(path.as_ref())?)?)
        })
    }

    pub(super) fn build(&self, job: Job) -> Result<Module> {
        self.context().check()?;
        let compiler = self.0.compiler()?;
        let _span = trace::span!(DEBUG, "compile", source = job.name, device = %self);
        let (compiled, was_cached) = cache::compile(compiler, &job)?;
        trace::event!(
            DEBUG,
            was_cached,
            kernels = compiled.kernels.len(),
            "compiled"
        );
        // SAFETY: the cache is keyed by the compiler, and checks its entries.
        let module = unsafe { Module::from_compiled(self, job, compiled, was_cached) };
        // It may be too new for the driver, whose version the error has.
        module.map_err(|error| {
            error.prefixed(format_args!("cannot load what {} made", compiler.title()))
        })
    }
}
