//! A share in the ownership of memory, for a library that holds on to its address.

use std::fmt;
use std::sync::Arc;

use gpu_rt_hal::{Result, during, process};

use super::Memory;
use crate::api::device::Device;
use crate::runtime::access::{Access, Region};
use crate::runtime::alloc::Allocation;

/// Keeps a buffer or a view from being freed or reused, as a graph does. The buffer stays usable.
///
/// It is for a library that registers memory once and uses it many times. Each use is declared to
/// [`Stream::foreign`](crate::Stream::foreign), and so ordered with all other work on the buffer.
#[derive(Clone)]
pub struct KeptMemory {
    allocation: Arc<Allocation>,
    offset: usize,
    bytes: usize,
    device: Device,
}

impl KeptMemory {
    /// Keeps `memory` until this and its clones are dropped.
    pub fn new(memory: impl Memory) -> Result<Self> {
        during("KeptMemory::new", || {
            process::check()?;
            let region = memory.extent().0;
            Ok(Self {
                device: Device::of(region.allocation.context())?,
                allocation: Arc::clone(region.allocation),
                offset: region.offset,
                bytes: region.bytes,
            })
        })
    }

    fn region(&self) -> Region<'_> {
        Region {
            allocation: &self.allocation,
            offset: self.offset,
            bytes: self.bytes,
        }
    }

    /// The device on which it was allocated or registered.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The address that kernels see.
    pub fn address(&self) -> u64 {
        self.region().address() as u64
    }

    /// Its size in bytes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Declares that some work only reads it.
    pub fn as_read(&self) -> Access<'_> {
        self.region().read()
    }

    /// Declares that some work may write it.
    pub fn as_written(&self) -> Access<'_> {
        self.region().written()
    }

    /// Declares that some work [writes all of it, and reads none](Access::overwrite).
    pub fn as_overwritten(&self) -> Access<'_> {
        self.region().overwritten()
    }
}

impl fmt::Debug for KeptMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeptMemory({} bytes on {})", self.bytes, self.device)
    }
}
