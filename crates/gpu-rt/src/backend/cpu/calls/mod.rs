//! [`Driver`] for the CPU.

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

use super::device::CpuDevice;
use super::queue::Queue;
use super::settings::{self, Settings};
use super::work::Work;
use crate::backend::BackendKind;
use crate::backend::driver::{Driver, Quirks, StreamHandle};
use crate::error::Result;
use crate::terms::CpuOptions;

pub(in crate::backend) struct Cpu {
    listed_devices: usize,
    has_quirks: bool,
}

impl Cpu {
    pub(in crate::backend) fn load() -> Result<&'static dyn Driver> {
        let (listed_devices, settings) = (
            settings::listed_devices()?,
            Settings::resolve(CpuOptions::new())?,
        );
        let has_quirks = settings::has_quirks()?;
        for _ in 0..listed_devices {
            CpuDevice::add(settings);
        }
        Ok(Box::leak(Box::new(Self {
            listed_devices,
            has_quirks,
        })))
    }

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

impl Driver for Cpu {
    fn backend_kind(&self) -> BackendKind {
        BackendKind::Cpu
    }

    fn library(&self) -> Option<(PathBuf, (u32, u32))> {
        None
    }

    fn quirks(&self) -> Quirks {
        match self.has_quirks {
            true => Quirks::ALL,
            false => Quirks::default(),
        }
    }
}
