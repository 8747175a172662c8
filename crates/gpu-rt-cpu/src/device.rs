//! A CPU device's identity, settings and fault. Devices share the machine's cores and memory, but a
//! fault loses only the device that it happened on.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use gpu_rt_hal::{Error, ErrorKind, Result};

use crate::settings::Settings;

pub(crate) struct CpuDevice {
    pub(crate) ordinal: usize,
    pub(crate) settings: Settings,
    pub(crate) queues_created: AtomicU64,
    /// The message of the first fault.
    pub(crate) fault: OnceLock<String>,
}

impl CpuDevice {
    /// Marks the device as lost: its work is skipped and its calls fail, as on a GPU. `describe` is
    /// called only for the first fault.
    pub(crate) fn fail(&self, describe: impl FnOnce() -> String) {
        self.fault.get_or_init(describe);
    }

    #[inline]
    pub(crate) fn is_lost(&self) -> bool {
        self.fault.get().is_some()
    }

    /// Returns the device's fault as an error, if it has one.
    pub(crate) fn check(&self) -> Result<()> {
        (self.fault.get()).map_or(Ok(()), |fault| {
            Err(Error::new(ErrorKind::DeviceLost, fault))
        })
    }
}
