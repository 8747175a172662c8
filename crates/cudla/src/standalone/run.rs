//! A submitted task, and the semaphore that tells of its end.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock};

use cudla_sys::v1::{
    CudlaFence, cudlaExternalSemaphoreHandleDesc, cudlaFenceType, cudlaSignalEvents,
};

use super::{SciFence, SciSync};
use crate::error::{Error, ErrorKind, Result, invalid};
use crate::loaded::Loaded;
use crate::sync::lock;

pub(super) struct Semaphore {
    owner: Arc<dyn SciSync>,
    mapping: usize,
    pub(super) loaded: Arc<Loaded>,
}

impl Semaphore {
    /// # Safety
    ///
    /// As for [`Device::load`](super::Device::load).
    pub(super) unsafe fn import(loaded: &Arc<Loaded>, owner: Arc<dyn SciSync>) -> Result<Self> {
        let (handle, mut mapping) = (&loaded.handle, null_mut());
        let description = cudlaExternalSemaphoreHandleDesc {
            extSyncObject: owner.object(),
        };
        if description.extSyncObject.is_null() {
            return Err(invalid("the NvSciSync object is null"));
        }
        // SAFETY: the object is live, and is kept until it is unregistered.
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
        // SAFETY: each tensor holds the semaphore until its tasks have ended.
        if !unsafe { self.loaded.unregister(self.mapping) } {
            std::mem::forget(Arc::clone(&self.owner));
        }
    }
}

/// Its tensors hold it, and wait for it before they are released.
pub(super) struct Run {
    fence: Mutex<Box<dyn SciFence>>,
    ending: OnceLock<Result<()>>,
    /// The device's last error at the first wait, which a later task would replace.
    pub(super) verdict: OnceLock<Result<()>>,
}

impl Run {
    /// The outer error means that nothing was queued. After the inner one, that is not known.
    ///
    /// # Safety
    ///
    /// The mappings are as [`Loaded::submit`] requires, until [`wait`](Self::wait) has succeeded.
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
        // SAFETY: standalone mode takes no stream, and the tensors keep the semaphore and the module.
        let submit = || unsafe { loaded.submit(mappings, null_mut(), &mut signals) };
        let outcome = gpu_rt::host::call(submit)?;
        let ending = match &outcome {
            Ok(()) => OnceLock::new(),
            Err(error) if is_refusal(error) => return Err(error.clone()),
            Err(error) => OnceLock::from(Err(unknown(error.clone()))),
        };
        let run = Self {
            fence: Mutex::new(fence),
            ending,
            verdict: OnceLock::new(),
        };
        Ok((Arc::new(run), outcome))
    }

    pub(super) fn wait(&self) -> Result<()> {
        let wait = || {
            lock(&self.fence).wait().map_err(|cause| {
                let error = Error::from_source(ErrorKind::Vendor, cause);
                unknown(error.prefixed("waiting for its fence failed"))
            })
        };
        self.ending.get_or_init(wait).clone()
    }

    pub(super) fn is_known_to_have_ended(&self) -> bool {
        matches!(self.ending.get(), Some(Ok(())))
    }
}

fn is_refusal(error: &Error) -> bool {
    use ErrorKind::{InvalidArgument, OutOfResources, Unsupported};
    matches!(error.kind(), InvalidArgument | OutOfResources | Unsupported)
}

fn unknown(cause: Error) -> Error {
    let error = cause.prefixed("a task may still be using the tensor");
    error.with_kind(ErrorKind::CompletionUnknown)
}
