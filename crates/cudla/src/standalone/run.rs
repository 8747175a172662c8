//! A submitted task, and the semaphore that signals its end.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock};

use cudla_sys::v1::{
    CudlaFence, cudlaExternalSemaphoreHandleDesc, cudlaFenceType, cudlaSignalEvents,
};

use super::{SciFence, SciSync};
use crate::error::{Error, ErrorKind, Result, invalid};
use crate::loaded::LoadedModule;
use crate::sync::lock;

/// An NvSciSync object that is imported into cuDLA.
pub(super) struct Semaphore {
    owner: Arc<dyn SciSync>,
    mapping: usize,
    pub(super) loaded: Arc<LoadedModule>,
}

impl Semaphore {
    /// Imports `owner`'s NvSciSync object into the module's device.
    ///
    /// # Safety
    ///
    /// `owner` must meet the conditions that [`Device::load`](super::Device::load) sets for `sync`.
    pub(super) unsafe fn import(
        loaded: &Arc<LoadedModule>,
        owner: Arc<dyn SciSync>,
    ) -> Result<Self> {
        let (handle, mut mapping) = (&loaded.handle, null_mut());
        let description = cudlaExternalSemaphoreHandleDesc {
            extSyncObject: owner.object(),
        };
        if description.extSyncObject.is_null() {
            return Err(invalid("the NvSciSync object is null"));
        }
        // SAFETY: the object lives as long as `owner`, which is kept until the object is
        // unregistered.
        handle.call(|library| unsafe {
            library.cudlaImportExternalSemaphore(handle.raw, &description, &mut mapping, 0)
        })?;
        Ok(Self {
            owner,
            mapping: mapping as usize,
            loaded: Arc::clone(loaded),
        })
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: no task uses the mapping, since each tensor holds the semaphore until its tasks
        // have ended.
        if !unsafe { self.loaded.unregister(self.mapping) } {
            std::mem::forget(Arc::clone(&self.owner));
        }
    }
}

/// A submitted task. Its tensors hold it, and wait for it before they are released.
pub(super) struct Run {
    fence: Mutex<Box<dyn SciFence>>,
    /// The result of waiting for the fence. An error means that the task may still be running.
    completion: OnceLock<Result<()>>,
    /// The device's last error when the task was first waited for. It is saved because a later task
    /// would replace it.
    pub(super) result: OnceLock<Result<()>>,
}

impl Run {
    /// Submits a task. An outer error means that nothing was queued. An inner error means that the
    /// task may have been queued.
    ///
    /// # Safety
    ///
    /// The mappings must meet the conditions of [`LoadedModule::submit`] until [`wait`](Self::wait)
    /// succeeds.
    pub(super) unsafe fn start(
        semaphore: &Semaphore,
        mappings: (&[usize], &[usize]),
    ) -> Result<(Arc<Self>, Result<()>)> {
        let (loaded, mut fence) = (&semaphore.loaded, semaphore.owner.new_fence());
        let mut at_end = CudlaFence {
            fence: fence.as_mut_ptr(),
            type_: cudlaFenceType::CUDLA_NVSCISYNC_FENCE,
        };
        let object = semaphore.mapping as *mut u64;
        let mut signals = cudlaSignalEvents {
            devPtrs: &object,
            eofFences: &mut at_end,
            numEvents: 1,
        };
        // SAFETY: the caller guarantees the conditions on the mappings. Standalone mode takes a
        // null stream, and the tensors keep the semaphore and the module alive.
        let submit = || unsafe { loaded.submit(mappings, null_mut(), &mut signals) };
        let outcome = gpu_rt::host::call(submit)?;
        let completion = match &outcome {
            Ok(()) => OnceLock::new(),
            Err(error) if queued_nothing(error) => return Err(error.clone()),
            Err(error) => OnceLock::from(Err(completion_unknown(error.clone()))),
        };
        let run = Self {
            fence: Mutex::new(fence),
            completion,
            result: OnceLock::new(),
        };
        Ok((Arc::new(run), outcome))
    }

    /// Waits for the task to end. Later calls return the first call's result.
    pub(super) fn wait(&self) -> Result<()> {
        let wait = || {
            lock(&self.fence).wait().map_err(|cause| {
                let error = Error::from_source(ErrorKind::Vendor, cause);
                completion_unknown(error.prefixed("waiting for its fence failed"))
            })
        };
        self.completion.get_or_init(wait).clone()
    }

    pub(super) fn is_known_to_have_ended(&self) -> bool {
        matches!(self.completion.get(), Some(Ok(())))
    }
}

/// Returns whether a submission that failed with `error` is known to have queued nothing.
fn queued_nothing(error: &Error) -> bool {
    use ErrorKind::{InvalidArgument, OutOfResources, Unsupported};
    matches!(error.kind(), InvalidArgument | OutOfResources | Unsupported)
}

fn completion_unknown(cause: Error) -> Error {
    let error = cause.prefixed("a task may still be using the tensor");
    error.with_kind(ErrorKind::CompletionUnknown)
}
