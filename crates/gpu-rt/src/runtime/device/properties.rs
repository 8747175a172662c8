//! A device's size and limits.

use gpu_rt_hal::backend::{Backend, Identity};
use gpu_rt_hal::{Attribute, Result};

/// A device's size and limits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceProperties {
    /// The device's product name.
    pub name: String,
    /// The architecture that kernels are compiled for, such as `sm_90`, `gfx90a:sramecc+:xnack-` or
    /// `x86_64`.
    pub architecture: String,
    /// The size of the device's memory, in bytes.
    pub total_memory: usize,
    /// The number of multiprocessors, compute units or cores.
    pub multiprocessor_count: u32,
    /// The threads in a warp as CUDA source sees it, which is 32 on every device. A module that was
    /// written for HIP may differ; see [`Module::warp_size`](crate::Module::warp_size).
    pub warp_size: u32,
    /// The threads that the hardware runs in lockstep: 64 on AMD's Instinct GPUs, and otherwise 32.
    pub hardware_warp_size: u32,
    /// The most blocks along a grid's x, y and z.
    pub max_grid: [u32; 3],
    /// The most threads along a block's x, y and z.
    pub max_block: [u32; 3],
    /// The most threads in a block.
    pub max_threads_per_block: u32,
    /// The most threads that one multiprocessor holds at once.
    pub max_threads_per_multiprocessor: u32,
    /// The most blocks that one multiprocessor holds at once.
    pub max_blocks_per_multiprocessor: u32,
    /// The bytes of shared memory that a block gets by default. A kernel's static shared memory
    /// must fit in this.
    pub shared_memory_per_block: usize,
    /// The most bytes of shared memory, static and dynamic together, in a block.
    pub max_shared_memory_per_block: usize,
}

impl DeviceProperties {
    pub(super) fn query(driver: &dyn Backend, ordinal: usize) -> Result<Self> {
        let Identity {
            name,
            architecture,
            total_memory,
        } = driver.identify(ordinal)?;
        let get = |attribute| driver.query(ordinal, attribute);
        Ok(Self {
            name,
            architecture,
            total_memory,
            multiprocessor_count: get(Attribute::MultiprocessorCount)?,
            warp_size: get(Attribute::WarpSize)?,
            hardware_warp_size: get(Attribute::HardwareWarpSize)?,
            max_grid: [
                get(Attribute::MaxGridX)?,
                get(Attribute::MaxGridY)?,
                get(Attribute::MaxGridZ)?,
            ],
            max_block: [
                get(Attribute::MaxBlockX)?,
                get(Attribute::MaxBlockY)?,
                get(Attribute::MaxBlockZ)?,
            ],
            max_threads_per_block: get(Attribute::MaxThreadsPerBlock)?,
            max_threads_per_multiprocessor: get(Attribute::MaxThreadsPerMultiprocessor)?,
            max_blocks_per_multiprocessor: get(Attribute::MaxBlocksPerMultiprocessor)?,
            shared_memory_per_block: get(Attribute::SharedMemoryPerBlock)? as usize,
            max_shared_memory_per_block: get(Attribute::MaxSharedMemoryPerBlock)? as usize,
        })
    }
}
