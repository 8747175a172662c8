//! Implements [`Backend`] for the CPU, with one file for each of its topics.
//!
//! A handle is the address of the value behind it. The trait requires callers of its unsafe methods
//! to pass only *live* handles: ones that this backend returned and has not destroyed.

mod array;
mod copy;
mod device;
mod graph;
mod kernel;
mod memory;
mod pool;
mod stream;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, Quirks, StreamHandle};
use gpu_rt_hal::{BackendKind, Result};

use crate::device::CpuDevice;
use crate::options::CpuOptions;
use crate::registry;
use crate::settings::{self, Settings};
use crate::stream::queue::Queue;
use crate::stream::work::Work;

thread_local! {
    /// The ordinal of the calling thread's current device.
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

struct Cpu {
    /// The number of devices that `count_devices` reports. Devices that are added later are not
    /// listed.
    listed_devices: usize,
    /// Whether the backend claims every vendor bug, so that tests can run the workarounds.
    has_quirks: bool,
}

/// Creates the backend and its listed devices, with settings from the environment. Call it once.
pub fn load() -> Result<&'static dyn Backend> {
    let listed_devices = settings::listed_devices()?;
    let settings = Settings::resolve(CpuOptions::new())?;
    let has_quirks = settings::has_quirks()?;
    for _ in 0..listed_devices {
        registry::add(settings);
    }
    Ok(Box::leak(Box::new(Cpu {
        listed_devices,
        has_quirks,
    })))
}

fn device_at(ordinal: usize) -> Result<&'static CpuDevice> {
    Ok(&registry::get(ordinal)?.device)
}

fn current_entry() -> &'static registry::Entry {
    registry::get(CURRENT.get()).expect("only a device that exists can be made current")
}

fn current() -> &'static CpuDevice {
    &current_entry().device
}

/// Queues work on a stream. Work for the default stream runs at once, on the calling thread.
///
/// # Safety
///
/// The handle must be the default stream, or a live stream of this backend. The work must be sound
/// to [run](Work::run) once the stream's earlier work has finished.
unsafe fn enqueue(stream: StreamHandle, work: Work) -> Result<()> {
    if stream.0 != 0 {
        // SAFETY: the stream is not the default one, so it is live. The work is sound to run in
        // stream order, and takes no arguments.
        return unsafe { queue_of(stream).push_work(work, std::iter::empty()) };
    }
    let (device, was_lost) = (current(), current().is_lost());
    // SAFETY: the default stream never has earlier work, so this work is sound to run now.
    unsafe { work.run(device, &[]) };
    Queue::close_if_newly_lost(device, was_lost);
    Ok(())
}

/// Borrows a stream's queue, without changing its reference count.
///
/// # Safety
///
/// The handle must be a stream of this backend, other than the default one, that stays live while
/// the result is used.
unsafe fn queue_of(stream: StreamHandle) -> ManuallyDrop<Arc<Queue>> {
    // SAFETY: a live stream's handle is the pointer of an `Arc<Queue>`. The new `Arc` is never
    // dropped, so it does not release the handle's reference.
    ManuallyDrop::new(unsafe { Arc::from_raw(stream.as_ptr()) })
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
