//! The CPU devices. All of them share the machine's cores and memory, and each faults alone.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use gpu_rt_hal::backend::PoolHandle;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::pool::Pool;
use super::queue::Queue;
use super::settings::Settings;
use crate::options::CpuOptions;

/// By ordinal: first those that are listed, then those that were made later.
static DEVICES: RwLock<Vec<&CpuDevice>> = RwLock::new(Vec::new());

pub(super) struct CpuDevice {
    pub(super) ordinal: usize,
    pub(super) settings: Settings,
    pub(super) legacy: OnceLock<Arc<Queue>>,
    pub(super) queues_made: AtomicU64,
    pub(super) default_pool: Arc<Pool>,
    pub(super) chosen_pool: Mutex<Option<PoolHandle>>,
    fault: OnceLock<String>,
    /// The latest device to have taken its place.
    stand_in: Mutex<Option<&'static Self>>,
}

/// Makes a device that is not listed, and returns its ordinal. The backend has been loaded.
pub fn add_device(options: CpuOptions) -> Result<usize> {
    Ok(CpuDevice::add(Settings::resolve(options)?).ordinal)
}

/// The ordinal of this device, or once it is lost, that of a working one with its settings.
pub(crate) fn stand_in_for(ordinal: usize) -> usize {
    let device = CpuDevice::at(ordinal);
    let mut stand_in = gpu_rt_hal::sync::lock(&device.stand_in);
    if stand_in.unwrap_or(device).is_lost() {
        *stand_in = Some(CpuDevice::add(device.settings));
    }
    stand_in.unwrap_or(device).ordinal
}

impl CpuDevice {
    pub(super) fn add(settings: Settings) -> &'static Self {
        let mut devices = DEVICES.write().unwrap_or_else(PoisonError::into_inner);
        let device = Box::leak(Box::new(Self {
            ordinal: devices.len(),
            settings,
            legacy: OnceLock::new(),
            queues_made: AtomicU64::new(0),
            default_pool: Arc::default(),
            chosen_pool: Mutex::default(),
            fault: OnceLock::new(),
            stand_in: Mutex::default(),
        }));
        devices.push(device);
        device
    }

    #[inline]
    pub(super) fn at(ordinal: usize) -> &'static Self {
        DEVICES.read().unwrap_or_else(PoisonError::into_inner)[ordinal]
    }

    /// From now on its work is skipped and its calls fail, as on a GPU.
    pub(super) fn fail(&self, fault: String) {
        self.fail_with(|| fault);
    }

    /// Only the first fault is described.
    pub(super) fn fail_with(&self, describe: impl FnOnce() -> String) {
        self.fault.get_or_init(describe);
        // Its streams can no longer be destroyed, and must not keep their threads.
        Queue::all_of(self).iter().for_each(|queue| queue.close());
    }

    #[inline]
    pub(super) fn is_lost(&self) -> bool {
        self.fault.get().is_some()
    }

    pub(super) fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| {
            Err(Error::new(ErrorKind::DeviceLost, fault))
        })
    }
}
