//! The cuDLA device handle, and the queries that hybrid and standalone mode share.
//!
//! Registered memory holds its loaded module, and the module holds its device handle. Each is
//! released when it is dropped, so the order is always unregister, unload, destroy. Public types
//! hold the memory, the module and the handle inside a [`DropLater`], so the drops run in the
//! background, after the tasks.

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

const MAX_TIMEOUT: Duration = Duration::from_secs(1000);

/// An owned `cudlaDevHandle`.
pub(crate) struct Handle {
    pub(crate) library: &'static Cudla,
    pub(crate) raw: cudlaDevHandle,
    /// The GPU that is current during the handle's calls. Standalone mode has none.
    pub(crate) gpu: Option<gpu_rt::Device>,
    ordinal: usize,
}

// SAFETY: cuDLA does not tie a device handle to the thread that created it.
unsafe impl Send for Handle {}
// SAFETY: cuDLA serialises its calls with a lock of its own, which this crate never turns off.
unsafe impl Sync for Handle {}

/// Runs cuDLA calls with the GPU current, if there is one. Fails in a callback or a forked child.
fn while_current<R>(gpu: Option<&gpu_rt::Device>, calls: impl FnOnce() -> R) -> Result<R> {
    Ok(match gpu {
        Some(gpu) => gpu.while_current(calls)?,
        None => host::call(calls)?,
    })
}

impl Handle {
    /// Makes one cuDLA call with the handle's GPU current, and converts its status.
    pub(crate) fn call(
        &self,
        call: impl FnOnce(&Cudla) -> Result<(), CallError<cudlaStatus>>,
    ) -> Result<()> {
        check(while_current(self.gpu.as_ref(), || call(self.library))?)
    }

    /// Returns the error of the device's latest task. This does not make the GPU current, since a
    /// failed task may have left the GPU lost.
    pub(crate) fn last_error(&self) -> Result<()> {
        // SAFETY: `self` keeps the device handle alive.
        library::call(|library| unsafe { library.cudlaGetLastError(self.raw) })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: no task may be running. Whatever submitted a task held the handle until the task
        // was complete. A failure here cannot be reported, and only leaks the handle.
        let _ = unsafe { self.library.cudlaDestroyDevice(self.raw) };
    }
}

/// The attributes, timeout and error state of a device, in either mode.
///
/// Get one from the `engine` method of a device or a module.
pub struct Engine(pub(crate) DropLater<Arc<Handle>>);

impl Engine {
    /// Opens accelerator `ordinal` in the given mode. Hybrid mode needs a `gpu`.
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
            // SAFETY: the call writes only to `raw`, which outlives it.
            let call = || unsafe { library.cudlaCreateDevice(ordinal as u64, &mut raw, mode.0) };
            check(while_current(gpu, call)?)
        };
        let created = match create() {
            // An accelerator has 16 handles, and a dropped one counts until its background release.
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

    /// Returns the accelerator's number.
    pub fn ordinal(&self) -> usize {
        self.0.ordinal
    }

    fn attribute(&self, which: cudlaDevAttributeType) -> Result<cudlaDevAttribute> {
        let mut value = cudlaDevAttribute::default();
        // SAFETY: `self` keeps the device handle alive, and the call writes only to `value`.
        self.0.call(|library| unsafe {
            library.cudlaDeviceGetAttribute(self.0.raw, which, &mut value)
        })?;
        Ok(value)
    }

    /// Returns the hardware version, as cuDLA numbers it. Xavier has the first version, and Orin
    /// the second.
    pub fn hardware_version(&self) -> Result<u32> {
        during("Engine::hardware_version", || {
            let value = self.attribute(cudlaDevAttributeType::CUDLA_DEVICE_VERSION)?;
            // SAFETY: the union was zero-initialised, and any bits are a valid integer.
            Ok(unsafe { value.deviceVersion })
        })
    }

    /// Returns whether the accelerator and CUDA see memory at the same addresses.
    pub fn has_unified_addressing(&self) -> Result<bool> {
        during("Engine::has_unified_addressing", || {
            let value = self.attribute(cudlaDevAttributeType::CUDLA_UNIFIED_ADDRESSING)?;
            // SAFETY: the union was zero-initialised, and any bits are a valid integer.
            Ok(unsafe { value.unifiedAddressingSupported } != 0)
        })
    }

    /// Sets how long a task may run before it fails. The default is 30 seconds.
    ///
    /// The timeout must be above zero and at most 1000 seconds. It is rounded up to whole
    /// milliseconds.
    pub fn set_task_timeout(&self, timeout: Duration) -> Result<()> {
        during("Engine::set_task_timeout", || {
            if timeout.is_zero() || timeout > MAX_TIMEOUT {
                return Err(invalid(format!(
                    "the timeout is {timeout:?}, and must be above zero and at most {MAX_TIMEOUT:?}"
                )));
            }
            let milliseconds = timeout.as_nanos().div_ceil(1_000_000) as u32;
            // SAFETY: `self` keeps the device handle alive.
            self.0.call(|library| unsafe {
                library.cudlaSetTaskTimeoutInMs(self.0.raw, milliseconds)
            })
        })
    }

    /// Returns an [`ErrorKind::TaskFailed`] error if the latest task to run has failed.
    ///
    /// This does not wait, so wait for the task first. It works even when the GPU is lost.
    pub fn last_error(&self) -> Result<()> {
        during("Engine::last_error", || self.0.last_error())
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Engine(DLA {})", self.ordinal())
    }
}
