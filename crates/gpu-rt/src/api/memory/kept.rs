//! Shared ownership of memory, for a library that holds on to its address.

use std::fmt;
use std::sync::Arc;

use gpu_rt_hal::{Result, during, process};

use super::Memory;
use crate::api::device::Device;
use crate::runtime::access::{Access, Region};
use crate::runtime::alloc::Allocation;

/// Keeps the memory of a buffer or view from being freed or reused, as a graph does. The buffer
/// stays usable.
///
/// This is for a library that registers memory once and uses it many times. Declare each use to
/// [`Stream::foreign`](crate::Stream::foreign), which orders it with all other work on the buffer.
#[derive(Clone)]
pub struct KeptMemory {
    allocation: Arc<Allocation>,
    offset: usize,
    bytes: usize,
}

impl KeptMemory {
    /// Keeps `memory` alive until the result and all of its clones are dropped.
    pub fn new(memory: impl Memory) -> Result<Self> {
        during("KeptMemory::new", || {
            process::check()?;
            let region = memory.extent().0;
            Ok(Self {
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

    /// Returns the device on which the memory was allocated or registered.
    pub fn device(&self) -> &Device {
        Device::of(self.allocation.context())
    }

    /// Returns the address that kernels see.
    pub fn address(&self) -> u64 {
        self.region().address() as u64
    }

    /// Returns the size in bytes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Declares that work only reads the memory.
    pub fn as_read(&self) -> Access<'_> {
        self.region().read()
    }

    /// Declares that work may write the memory.
    pub fn as_written(&self) -> Access<'_> {
        self.region().written()
    }

    /// Declares that work [writes all of the memory and reads none](Access::overwrite).
    pub fn as_overwritten(&self) -> Access<'_> {
        self.region().overwritten()
    }
}

impl fmt::Debug for KeptMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeptMemory({} bytes on {})", self.bytes, self.device())
    }
}
