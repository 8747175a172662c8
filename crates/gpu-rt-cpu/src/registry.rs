//! The list of CPU devices, with the legacy stream and the pools of each. Devices are never freed.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use gpu_rt_hal::backend::PoolHandle;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use crate::device::CpuDevice;
use crate::memory::pool::Pool;
use crate::options::CpuOptions;
use crate::settings::Settings;
use crate::stream::queue::Queue;

/// Indexed by ordinal. The listed devices come first, and then those that were added later.
static DEVICES: RwLock<Vec<&Entry>> = RwLock::new(Vec::new());

pub(crate) struct Entry {
    pub(crate) device: CpuDevice,
    pub(crate) legacy_stream: OnceLock<Arc<Queue>>,
    pub(crate) default_pool: Arc<Pool>,
    pub(crate) current_pool: Mutex<Option<PoolHandle>>,
    /// The latest device to have replaced this one after a fault.
    replacement: Mutex<Option<&'static CpuDevice>>,
}

/// Creates a device that the backend does not list, and returns its ordinal.
///
/// Call [`load`](crate::load) first, since the listed devices must have the lowest ordinals.
pub fn add_device(options: CpuOptions) -> Result<usize> {
    Ok(add(Settings::resolve(options)?).ordinal)
}

pub(crate) fn add(settings: Settings) -> &'static CpuDevice {
    let mut devices = DEVICES.write().unwrap_or_else(PoisonError::into_inner);
    let entry = Box::leak(Box::new(Entry {
        device: CpuDevice {
            ordinal: devices.len(),
            settings,
            queues_created: 0.into(),
            fault: OnceLock::new(),
        },
        legacy_stream: OnceLock::new(),
        default_pool: Arc::default(),
        current_pool: Mutex::default(),
        replacement: Mutex::default(),
    }));
    devices.push(entry);
    &entry.device
}

#[inline]
pub(crate) fn get(ordinal: usize) -> Result<&'static Entry> {
    let devices = DEVICES.read().unwrap_or_else(PoisonError::into_inner);
    let missing = || Error::new(ErrorKind::NoDevice, format!("there is no cpu:{ordinal}"));
    devices.get(ordinal).copied().ok_or_else(missing)
}

impl Entry {
    /// Returns this device or, once it is lost, a working one with the same settings.
    pub(crate) fn working_device(&'static self) -> &'static CpuDevice {
        let mut replacement = lock(&self.replacement);
        match replacement.unwrap_or(&self.device) {
            lost if lost.is_lost() => replacement.insert(add(lost.settings)),
            working => working,
        }
    }
}
