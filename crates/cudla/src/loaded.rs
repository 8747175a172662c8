//! A loaded module, and the checks on a task that hybrid and standalone mode share.
//!
//! A *mapping* is cuDLA's own address for registered memory, or for an imported NvSci object.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudla_sys::v1::{
    cudlaModule, cudlaModuleAttribute, cudlaModuleAttributeType as Attribute, cudlaModuleLoadFlags,
    cudlaModuleTensorDescriptor, cudlaSignalEvents, cudlaTask,
};
use gpu_rt::DropLater;

use crate::ALIGNMENT;
use crate::descriptor::TensorDescriptor;
use crate::engine::{Engine, Handle};
use crate::error::{Error, ErrorKind, Result, check, invalid};

/// An owned `cudlaModule`.
pub(crate) struct LoadedModule {
    pub(crate) handle: Arc<Handle>,
    raw: cudlaModule,
    /// Kept until the module is unloaded, since cuDLA does not promise to copy it.
    loadable: Vec<u8>,
}

// SAFETY: cuDLA does not tie a module to the thread that loaded it.
unsafe impl Send for LoadedModule {}
// SAFETY: cuDLA serialises its calls with a lock of its own, which this crate never turns off.
unsafe impl Sync for LoadedModule {}

impl LoadedModule {
    /// Returns one list of tensor descriptors, given the attributes for its length and its
    /// contents.
    fn describe(&self, count: Attribute, list: Attribute) -> Result<Vec<TensorDescriptor>> {
        let mut value = cudlaModuleAttribute::default();
        // SAFETY: `self` keeps the module loaded, and a count query writes only to `value`.
        self.handle.call(|library| unsafe {
            library.cudlaModuleGetAttributes(self.raw, count, &mut value)
        })?;
        // SAFETY: the union was zero-initialised, and any bits are a valid integer. All its members
        // are at offset 0, so the output fields serve for inputs and statistics too.
        let count = unsafe { value.numOutputTensors } as usize;
        let mut raw = vec![cudlaModuleTensorDescriptor::default(); count];
        if count > 0 {
            value.outputTensorDesc = raw.as_mut_ptr();
            // SAFETY: `raw` has room for the `count` descriptors that cuDLA writes.
            self.handle.call(|library| unsafe {
                library.cudlaModuleGetAttributes(self.raw, list, &mut value)
            })?;
        }
        Ok(raw.iter().map(TensorDescriptor::from_raw).collect())
    }

    pub(crate) fn statistics(&self) -> Result<Vec<TensorDescriptor>> {
        self.describe(
            Attribute::CUDLA_NUM_OUTPUT_TASK_STATISTICS,
            Attribute::CUDLA_OUTPUT_TASK_STATISTICS_DESCRIPTORS,
        )
    }

    /// Submits one task.
    ///
    /// # Safety
    ///
    /// - The handle's GPU, if it has one, must be current.
    /// - `inputs` and `outputs` must be this device's mappings of tensors that have passed
    ///   [`Network::check_tensors`].
    /// - Until the task is complete, the tensors and the module must stay alive. Meanwhile nothing
    ///   else may write the inputs or use the outputs.
    /// - `stream` and `signals` must be valid for the device's mode.
    pub(crate) unsafe fn submit(
        &self,
        (inputs, outputs): (&[usize], &[usize]),
        stream: *mut c_void,
        signals: *mut cudlaSignalEvents,
    ) -> Result<()> {
        let task = cudlaTask {
            moduleHandle: self.raw,
            inputTensor: inputs.as_ptr().cast(),
            numInputTensors: inputs.len() as u32,
            outputTensor: outputs.as_ptr().cast(),
            numOutputTensors: outputs.len() as u32,
            waitEvents: null(),
            signalEvents: signals,
        };
        let Handle { library, raw, .. } = *self.handle;
        // SAFETY: each count is its list's length. The caller guarantees that the mappings, the
        // stream and the signals are valid, and that the memory outlives the task.
        check(unsafe { library.cudlaSubmitTask(raw, &task, 1, stream, 0) })
    }

    /// Cleans up after a failed register or import call, and returns whether no mapping is left. A
    /// call that reports an earlier task's failure may still have created its mapping.
    ///
    /// # Safety
    ///
    /// `error` and `mapping` must come from one call, and `mapping` must have been null before that
    /// call. The handle's GPU, if it has one, must be current.
    pub(crate) unsafe fn undo_mapping(&self, error: &Error, mapping: usize) -> bool {
        // SAFETY: the failed call created the mapping, so no task uses it. The caller has made the
        // GPU current.
        error.kind() != ErrorKind::TaskFailed || mapping == 0 || unsafe { self.unregister(mapping) }
    }

    /// Unregisters a mapping, and returns whether that succeeded. If not, the caller must leak the
    /// memory, since the accelerator still has it mapped.
    ///
    /// # Safety
    ///
    /// `mapping` must be a live mapping of this device that no task uses. The handle's GPU, if it
    /// has one, must be current.
    pub(crate) unsafe fn unregister(&self, mapping: usize) -> bool {
        let Handle { library, raw, .. } = *self.handle;
        // SAFETY: the caller guarantees that the mapping is this device's, and is not in use.
        unsafe { library.cudlaMemUnregister(raw, mapping as _) }.is_ok()
    }
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        // SAFETY: no task may be running. Whatever submitted a task held the module until the task
        // was complete.
        if unsafe { self.handle.library.cudlaModuleUnload(self.raw, 0) }.is_err() {
            std::mem::take(&mut self.loadable).leak();
        }
    }
}

/// A loaded module with its device and tensor descriptors. The `Module` of each mode holds one.
pub(crate) struct Network {
    pub(crate) loaded: DropLater<Arc<LoadedModule>>,
    pub(crate) engine: Engine,
    pub(crate) inputs: Vec<TensorDescriptor>,
    pub(crate) outputs: Vec<TensorDescriptor>,
}

impl Network {
    /// Loads a module on `engine`, and reads the descriptors of its inputs and outputs.
    ///
    /// # Safety
    ///
    /// The loadable must be complete and unaltered, as [`Device::load`](crate::Device::load)
    /// requires.
    pub(crate) unsafe fn load(engine: Engine, loadable: Vec<u8>) -> Result<Self> {
        let (handle, bytes, mut raw) = (&*engine.0, loadable.len(), null_mut());
        if bytes == 0 {
            let message = "the loadable is empty";
            return Err(Error::new(ErrorKind::InvalidLoadable, message));
        }
        let flags = cudlaModuleLoadFlags::CUDLA_MODULE_DEFAULT.0;
        // SAFETY: the caller guarantees that the loadable is unaltered. `LoadedModule` keeps its
        // bytes at this address until the module is unloaded.
        let outcome = handle.call(|library| unsafe {
            library.cudlaModuleLoadFromMemory(handle.raw, loadable.as_ptr(), bytes, &mut raw, flags)
        });
        outcome.map_err(|error| {
            let error = error.prefixed(format_args!("cannot load a loadable of {bytes} bytes"));
            match error.kind() {
                ErrorKind::InvalidArgument | ErrorKind::Vendor => {
                    error.with_kind(ErrorKind::InvalidLoadable)
                }
                _ => error,
            }
        })?;
        let loaded = LoadedModule {
            handle: Arc::clone(handle),
            raw,
            loadable,
        };
        let loaded = DropLater::new(handle.gpu.as_ref(), Arc::new(loaded));
        let network = Self {
            inputs: loaded.describe(
                Attribute::CUDLA_NUM_INPUT_TENSORS,
                Attribute::CUDLA_INPUT_TENSOR_DESCRIPTORS,
            )?,
            outputs: loaded.describe(
                Attribute::CUDLA_NUM_OUTPUT_TENSORS,
                Attribute::CUDLA_OUTPUT_TENSOR_DESCRIPTORS,
            )?,
            loaded,
            engine,
        };
        // Standalone mode tracks a task through its tensors, so a task needs at least one.
        if network.outputs.is_empty() {
            let message = "the loadable has no outputs";
            return Err(Error::new(ErrorKind::InvalidLoadable, message));
        }
        Ok(network)
    }

    /// Checks that the tensors match `wanted` in number and size, and belong to this module. Each
    /// item of `given` is a tensor's module and its size in bytes.
    pub(crate) fn check_tensors<'a>(
        &self,
        role: &str,
        wanted: &[TensorDescriptor],
        given: impl ExactSizeIterator<Item = (&'a Arc<LoadedModule>, usize)>,
    ) -> Result<()> {
        if given.len() != wanted.len() {
            let names: Vec<_> = wanted.iter().map(TensorDescriptor::name).collect();
            return Err(invalid(format!(
                "the module has {} {role} tensors, {names:?}, and the task has {}",
                wanted.len(),
                given.len()
            )));
        }
        for (index, (wanted, (owner, bytes))) in wanted.iter().zip(given).enumerate() {
            let tensor = || format!("{role} {index} ({:?})", wanted.name());
            if !Arc::ptr_eq(owner, &self.loaded) {
                let message = format!("the tensor for {} belongs to another module", tensor());
                return Err(Error::new(ErrorKind::WrongDevice, message));
            }
            if bytes != wanted.bytes() {
                return Err(invalid(format!(
                    "{} takes {} bytes, and its tensor has {bytes}",
                    tensor(),
                    wanted.bytes()
                )));
            }
        }
        Ok(())
    }
}

/// Checks that memory is aligned and not empty. cuDLA does not check alignment, and misaligned
/// memory is undefined behaviour.
pub(crate) fn check_memory(address: usize, bytes: usize) -> Result<()> {
    if bytes == 0 {
        return Err(invalid("the memory is empty, and no tensor is"));
    }
    match address % ALIGNMENT {
        0 => Ok(()),
        past => Err(invalid(format!(
            "the memory at {address:#x} is not aligned to {ALIGNMENT} bytes: it starts {past} past that"
        ))),
    }
}
