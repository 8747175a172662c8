//! A device's handle, and what can be asked of it in either mode.
//!
//! A mapping holds its loaded module, which holds its device's handle, and each is released as it is
//! dropped. So the order is always unregister, unload, destroy. Public types hold all three inside a
//! [`DropLater`], so these drops happen in the background, after the tasks.

use std::fmt;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use cudla_sys::CallError;
use cudla_sys::v1::{
    Cudla, cudlaDevAttribute, cudlaDevAttributeType, cudlaDevHandle, cudlaMode, cudlaStatus,
};
use gpu_rt::{DropLater, host};

use crate::error::{Error, ErrorKind, Result, check, during, invalid};
use crate::library;

const LONGEST_TIMEOUT: Duration = Duration::from_secs(1000);

pub(crate) struct Handle {
    pub(crate) library: &'static Cudla,
    pub(crate) raw: cudlaDevHandle,
    /// The GPU that is current during the handle's calls. Standalone mode has none.
    pub(crate) gpu: Option<gpu_rt::Device>,
    ordinal: usize,
}

// SAFETY: a handle belongs to no thread.
unsafe impl Send for Handle {}
// SAFETY: cuDLA locks around its calls, unless it is asked not to, and it never is.
unsafe impl Sync for Handle {}

/// Runs calls to cuDLA with the GPU current, if there is one. Fails in a callback or a forked child.
fn while_current<R>(gpu: Option<&gpu_rt::Device>, calls: impl FnOnce() -> R) -> Result<R> {
    Ok(match gpu {
        Some(gpu) => gpu.while_current(calls)?,
        None => host::call(calls)?,
    })
}

impl Handle {
    pub(crate) fn call(
        &self,
        call: impl FnOnce(&Cudla) -> Result<(), CallError<cudlaStatus>>,
    ) -> Result<()> {
        check(while_current(self.gpu.as_ref(), || call(self.library))?)
    }

    /// It needs no GPU, since a failed task may have taken that with it.
    pub(crate) fn last_error(&self) -> Result<()> {
        // SAFETY: the handle is live.
        library::call(|library| unsafe { library.cudlaGetLastError(self.raw) })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: whatever submitted a task held the handle until that was complete. A failure has
        // nobody to report to, and only leaks.
        let _ = unsafe { self.library.cudlaDestroyDevice(self.raw) };
    }
}

/// The attributes, timeout and error state of a device, in either mode.
///
/// A device and then its module give it out, through their `engine` methods.
pub struct Engine(pub(crate) DropLater<Arc<Handle>>);

impl Engine {
    pub(crate) fn create(
        ordinal: usize,
        mode: cudlaMode,
        gpu: Option<&gpu_rt::Device>,
    ) -> Result<Self> {
        let count = library::device_count()?;
        if ordinal >= count {
            let message = format!("there is no DLA {ordinal}; this machine has {count}");
            return Err(Error::new(ErrorKind::NoDevice, message));
        }
        let (library, mut raw) = (library::load()?, null_mut());
        let mut create = || {
            // SAFETY: the pointer is to a live handle.
            let call = || unsafe { library.cudlaCreateDevice(ordinal as u64, &mut raw, mode.0) };
            check(while_current(gpu, call)?)
        };
        let created = match create() {
            // Dropped handles count against the limit until they are released.
            Err(error) if error.kind() == ErrorKind::OutOfResources => {
                host::wait_for_releases()?;
                gpu.map_or(Ok(()), gpu_rt::Device::wait_for_releases)?;
                create()
            }
            created => created,
        };
        created.map_err(|error| error.prefixed(format_args!("cannot open DLA {ordinal}")))?;
        let handle = Handle {
            library,
            raw,
            gpu: gpu.cloned(),
            ordinal,
        };
        Ok(Self(DropLater::new(gpu, Arc::new(handle))))
    }

    /// The number of its accelerator.
    pub fn ordinal(&self) -> usize {
        self.0.ordinal
    }

    fn attribute(&self, which: cudlaDevAttributeType) -> Result<cudlaDevAttribute> {
        let mut value = cudlaDevAttribute::default();
        // SAFETY: the handle is live, and the pointer is to a live union.
        self.0.call(|library| unsafe {
            library.cudlaDeviceGetAttribute(self.0.raw, which, &mut value)
        })?;
        Ok(value)
    }

    /// The version of the hardware, as cuDLA numbers it. Xavier's is the first, and Orin's the second.
    pub fn hardware_version(&self) -> Result<u32> {
        during("Engine::hardware_version", || {
            let value = self.attribute(cudlaDevAttributeType::CUDLA_DEVICE_VERSION)?;
            // SAFETY: the union began as zeros, and any bits are an integer.
            Ok(unsafe { value.deviceVersion })
        })
    }

    /// Whether the accelerator and CUDA see memory at the same addresses.
    pub fn has_unified_addressing(&self) -> Result<bool> {
        during("Engine::has_unified_addressing", || {
            let value = self.attribute(cudlaDevAttributeType::CUDLA_UNIFIED_ADDRESSING)?;
            // SAFETY: the union began as zeros, and any bits are an integer.
            Ok(unsafe { value.unifiedAddressingSupported } != 0)
        })
    }

    /// Sets how long a task may run before it fails: above zero, and up to 1000 seconds.
    ///
    /// It is rounded up to whole milliseconds, and starts at 30 seconds.
    pub fn set_task_timeout(&self, timeout: Duration) -> Result<()> {
        during("Engine::set_task_timeout", || {
            if timeout.is_zero() || timeout > LONGEST_TIMEOUT {
                return Err(invalid(format!(
                    "the timeout is {timeout:?}, and must be above zero and at most {LONGEST_TIMEOUT:?}"
                )));
            }
            let milliseconds = timeout.as_nanos().div_ceil(1_000_000) as u32;
            // SAFETY: the handle is live.
            self.0.call(|library| unsafe {
                library.cudlaSetTaskTimeoutInMs(self.0.raw, milliseconds)
            })
        })
    }

    /// Fails if the latest task to have run did, with [`ErrorKind::TaskFailed`].
    ///
    /// It does not wait, so wait for the task first. It works even when the GPU is lost.
    pub fn last_error(&self) -> Result<()> {
        during("Engine::last_error", || self.0.last_error())
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Engine(DLA {})", self.ordinal())
    }
}
