//! [`Backend`] for the CPU.

// Each unsafe method turns handles back into what they were made from, and queues work on memory
// that the trait's contract vouches for.
#![expect(unsafe_op_in_unsafe_fn)]

mod array;
mod copy;
mod device;
mod graph;
mod kernel;
mod memory;
mod pool;
mod stream;

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, Quirks, StreamHandle};
use gpu_rt_hal::{BackendKind, Result};

use super::device::CpuDevice;
use super::queue::Queue;
use super::settings::{self, Settings};
use super::work::Work;
use crate::options::CpuOptions;

struct Cpu {
    listed_devices: usize,
    has_quirks: bool,
}

/// Creates the backend and its listed devices. Call it once.
pub fn load() -> Result<&'static dyn Backend> {
    let (listed_devices, settings) = (
        settings::listed_devices()?,
        Settings::resolve(CpuOptions::new())?,
    );
    let has_quirks = settings::has_quirks()?;
    for _ in 0..listed_devices {
        CpuDevice::add(settings);
    }
    Ok(Box::leak(Box::new(Cpu {
        listed_devices,
        has_quirks,
    })))
}

impl Cpu {
    fn device(&self, ordinal: usize) -> &'static CpuDevice {
        CpuDevice::at(ordinal)
    }

    fn current(&self) -> &'static CpuDevice {
        self.device(device::CURRENT.get())
    }

    /// Work on the default stream is done at once.
    ///
    /// # Safety
    ///
    /// The stream is live, and the work may [run](Work::run) in its turn.
    unsafe fn enqueue(&self, stream: StreamHandle, work: Work) -> Result<()> {
        if stream.0 == 0 {
            work.run(self.current(), &[]);
            return Ok(());
        }
        borrow::<Queue>(stream.as_ptr()).push_work(work, std::iter::empty())
    }
}

/// # Safety
///
/// The pointer is that of a live `Arc`.
unsafe fn borrow<T>(pointer: *mut T) -> ManuallyDrop<Arc<T>> {
    ManuallyDrop::new(Arc::from_raw(pointer))
}

impl Backend for Cpu {
    fn kind(&self) -> BackendKind {
        BackendKind::Cpu
    }

    fn library(&self) -> Option<(PathBuf, (u32, u32))> {
        None
    }

    fn runs_on_host(&self) -> bool {
        true
    }

    fn quirks(&self) -> Quirks {
        match self.has_quirks {
            true => Quirks::ALL,
            false => Quirks::default(),
        }
    }
}
