//! Finding a module's variables.

use std::any::type_name;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_compiler::probe;
use gpu_rt_compiler::signature::Number;
use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, MemoryKind, Result, during};

use super::Module;
use super::module::ModuleState;
use crate::api::memory::Variable;
use crate::runtime::alloc::Allocation;

impl Module {
    /// Looks up a `__device__` or `__constant__` variable, such as `weights` or `blur::weights`.
    ///
    /// The result has as many elements of `T` as fill the variable exactly. The variable may be
    /// `static` or `const`, but kernels need not see a change to a `const` one.
    ///
    /// Numbers are checked by type, as for a [`Parameter`](crate::Parameter), except that one
    /// integer cannot span several elements of a C array. A struct, or a variable of a vendor's
    /// prebuilt image, is checked by size only.
    ///
    /// ```
    /// # let device = gpu_rt::Device::any()?;
    /// # let stream = device.stream()?;
    /// let module = device.compile("__constant__ float weights[3] = {1, 2, 1};")?;
    /// let mut weights = module.variable::<f32>("weights")?;
    /// stream.copy(&[4.0], weights.slice_mut(1..2)?)?;
    /// assert_eq!(stream.download(&weights)?, [1.0, 4.0, 1.0]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Variable<T>> {
        during("Module::variable", || {
            let (module, symbol) = (&self.0, probe::variable_symbol(name));
            let memory = (module.device.0)
                .call_allocating(|_| module.code.variable(&symbol))
                .map_err(|error| match error.kind() {
                    ErrorKind::KernelNotFound => error
                        .with_kind(ErrorKind::VariableNotFound)
                        .prefixed(format_args!("there is no variable {name:?}")),
                    _ => error,
                })?;
            let variable = (module.variable_at(memory).and_then(Variable::new))
                .map_err(|error| error.prefixed(name))?;
            match module.variable_types.get(&symbol).zip(Number::of::<T>()) {
                Some((&(actual, size), given)) if !actual.accepts(given, size) => Err(Error::new(
                    ErrorKind::SignatureMismatch,
                    format!(
                        "{name} is made of {actual}, so its elements cannot be {}",
                        type_name::<T>()
                    ),
                )),
                _ => Ok(variable),
            }
        })
    }
}

impl ModuleState {
    /// Returns the allocation that tracks the variable at this address, creating it on first use.
    fn variable_at(&self, (address, bytes): (usize, usize)) -> Result<Arc<Allocation>> {
        let mut variables = lock(&self.variables);
        let overlapping = variables.iter().find(|known| {
            known.address() < address + bytes && address < known.address() + known.capacity()
        });
        if let Some(known) = overlapping {
            let is_same = (known.address(), known.capacity()) == (address, bytes);
            let partial = || Error::invalid("it partly overlaps another variable");
            return is_same.then(|| Arc::clone(known)).ok_or_else(partial);
        }
        let unload = Arc::clone(&self.unload);
        let keep_loaded = move |_: &dyn Backend| {
            drop(unload);
            Ok(())
        };
        let (context, memory) = (self.device.context(), (address, bytes));
        let variable = Allocation::new(context, MemoryKind::Device, memory).freed_by(keep_loaded);
        variables.extend((bytes > 0).then(|| Arc::clone(&variable)));
        Ok(variable)
    }
}
