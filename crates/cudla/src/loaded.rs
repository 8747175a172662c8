//! A loaded module, and the checks on a task that both modes share.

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

pub(crate) struct Loaded {
    pub(crate) handle: Arc<Handle>,
    raw: cudlaModule,
    /// cuDLA does not promise to have copied it.
    loadable: Vec<u8>,
}

// SAFETY: a module belongs to no thread.
unsafe impl Send for Loaded {}
// SAFETY: cuDLA locks around its calls, unless it is asked not to, and it never is.
unsafe impl Sync for Loaded {}

impl Loaded {
    fn describe(&self, count: Attribute, list: Attribute) -> Result<Vec<TensorDescriptor>> {
        let mut value = cudlaModuleAttribute::default();
        // SAFETY: the module is live, and the pointer is to a live union.
        self.handle.call(|library| unsafe {
            library.cudlaModuleGetAttributes(self.raw, count, &mut value)
        })?;
        // SAFETY: the union began as zeros. All counts have one place in it, and so do all lists.
        let count = unsafe { value.numOutputTensors } as usize;
        let mut raw = vec![cudlaModuleTensorDescriptor::default(); count];
        if count > 0 {
            value.outputTensorDesc = raw.as_mut_ptr();
            // SAFETY: the list has room for as many descriptors as the module has.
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

    /// # Safety
    ///
    /// The handle's GPU, if any, is current. The addresses are mappings of this device that have passed
    /// [`check_tensors`], and they and the module are kept, and used by nothing that conflicts, until
    /// the task is complete. The stream and the signals suit the device's mode.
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
        // SAFETY: the lists are as long as is stated, and the rest is the caller's promise.
        check(unsafe { library.cudlaSubmitTask(raw, &task, 1, stream, 0) })
    }

    /// Whether a failed call is known to have left no mapping. One that reports an earlier task's
    /// failure may have done its own work.
    ///
    /// # Safety
    ///
    /// The call was given a null mapping to fill, and the handle's GPU, if any, is current.
    pub(crate) unsafe fn undo(&self, error: &Error, mapping: usize) -> bool {
        // SAFETY: the mapping is new, so no task uses it.
        error.kind() != ErrorKind::TaskFailed || mapping == 0 || unsafe { self.unregister(mapping) }
    }

    /// Whether the mapping is known to be gone. If it is not, its memory must leak.
    ///
    /// # Safety
    ///
    /// It is a live mapping of this device that no task uses, and the handle's GPU, if any, is current.
    pub(crate) unsafe fn unregister(&self, mapping: usize) -> bool {
        let Handle { library, raw, .. } = *self.handle;
        // SAFETY: the caller's promise is the one needed.
        unsafe { library.cudlaMemUnregister(raw, mapping as _) }.is_ok()
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: whatever submitted a task held the module until that was complete.
        if unsafe { self.handle.library.cudlaModuleUnload(self.raw, 0) }.is_err() {
            std::mem::take(&mut self.loadable).leak();
        }
    }
}

/// What the modules of both modes hold.
pub(crate) struct Network {
    pub(crate) loaded: DropLater<Arc<Loaded>>,
    pub(crate) engine: Engine,
    pub(crate) inputs: Vec<TensorDescriptor>,
    pub(crate) outputs: Vec<TensorDescriptor>,
}

impl Network {
    /// # Safety
    ///
    /// As for [`Device::load`](crate::Device::load).
    pub(crate) unsafe fn load(engine: Engine, loadable: Vec<u8>) -> Result<Self> {
        let (handle, bytes, mut raw) = (&*engine.0, loadable.len(), null_mut());
        if bytes == 0 {
            let message = "the loadable is empty";
            return Err(Error::new(ErrorKind::InvalidLoadable, message));
        }
        let flags = cudlaModuleLoadFlags::CUDLA_MODULE_DEFAULT.0;
        // SAFETY: the bytes stay put until the module is unloaded, and the caller vouches for them.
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
        let loaded = Loaded {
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
        // A standalone task is kept track of through its tensors, so it must have one.
        if network.outputs.is_empty() {
            let message = "the loadable has no outputs";
            return Err(Error::new(ErrorKind::InvalidLoadable, message));
        }
        Ok(network)
    }

    /// Each of `given` is a tensor's module and its size in bytes.
    pub(crate) fn check_tensors<'a>(
        &self,
        role: &str,
        wanted: &[TensorDescriptor],
        given: impl ExactSizeIterator<Item = (&'a Arc<Loaded>, usize)>,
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

/// cuDLA does not check alignment, and its behaviour without it is undefined.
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
