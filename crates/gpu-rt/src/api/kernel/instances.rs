//! Instances of kernel templates that are asked for after their source was compiled.

use std::collections::HashMap;
use std::sync::Mutex;

use gpu_rt_compiler::Job;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::UntypedKernel;
use super::module::without_spaces;
use crate::api::device::Device;

/// Each is a module of its own.
pub(super) struct Instances {
    job: Job,
    has_variables: bool,
    compiled: Mutex<HashMap<String, UntypedKernel>>,
}

impl Instances {
    pub(super) fn new(job: Job, has_variables: bool) -> Self {
        Self {
            job,
            has_variables,
            compiled: Mutex::default(),
        }
    }

    /// `missing` says that the module has no such kernel.
    pub(super) fn kernel(
        &self,
        device: &Device,
        name: &str,
        missing: Error,
    ) -> Result<UntypedKernel> {
        let key = without_spaces(name);
        if let Some(kernel) = lock(&self.compiled).get(&key) {
            return Ok(kernel.clone());
        }
        let refused = |why: &dyn std::fmt::Display| {
            Error::new(ErrorKind::KernelNotFound, format!("{missing}, and {why}"))
        };
        if self.has_variables {
            return Err(refused(
                &"one compiled now would not share the module's variables; name it in CompileOptions::instantiate",
            ));
        }
        let job = Job {
            instantiations: vec![name.to_owned()],
            ..self.job.clone()
        };
        let module = device.build(job).map_err(|error| match error.kind() {
            ErrorKind::Compile => refused(&error),
            _ => error,
        })?;
        if !module.has(name) {
            return Err(refused(&"it is not a kernel template"));
        }
        let kernel = module.untyped_kernel(name)?;
        Ok(lock(&self.compiled).entry(key).or_insert(kernel).clone())
    }
}
