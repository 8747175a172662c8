//! A kernel's resource use and occupancy.

use gpu_rt_hal::{Error, Result, during};

use super::UntypedKernel;

/// A kernel's resource use and limits, from [`UntypedKernel::attributes`].
///
/// The CPU does not count registers, or constant or local memory, and gives 0 for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelAttributes {
    /// The most threads in a block.
    pub max_threads_per_block: u32,
    /// The bytes of the kernel's `__shared__` variables.
    pub static_shared_bytes: usize,
    /// The largest value that [`Launch::shared_bytes`](crate::Launch::shared_bytes) may have. No
    /// opt-in is needed.
    pub max_dynamic_shared_bytes: usize,
    /// The bytes of `__constant__` variables.
    pub constant_bytes: usize,
    /// The bytes of local memory in each thread.
    pub local_bytes: usize,
    /// The registers in each thread.
    pub registers: u32,
}

impl UntypedKernel {
    /// Returns the kernel's resource use and limits.
    pub fn attributes(&self) -> KernelAttributes {
        let function = &self.loaded.function;
        KernelAttributes {
            max_threads_per_block: function.max_threads_per_block,
            static_shared_bytes: function.static_shared_bytes as usize,
            max_dynamic_shared_bytes: self.loaded.max_dynamic_shared_bytes,
            constant_bytes: function.constant_bytes as usize,
            local_bytes: function.local_bytes as usize,
            registers: function.registers,
        }
    }

    /// Returns the kernel's occupancy: how many blocks one multiprocessor holds at once, if each
    /// has this many threads and bytes of dynamic shared memory.
    ///
    /// Multiplied by the device's `multiprocessor_count`, this is the smallest grid that fills the
    /// device, and the largest that can be [cooperative](crate::Launch::cooperative).
    pub fn blocks_per_multiprocessor(&self, threads: u32, shared_bytes: usize) -> Result<u32> {
        during("Kernel::blocks_per_multiprocessor", || {
            let (function, limit) = (self.loaded.function.handle, self.max_threads_per_block());
            if !(1..=limit).contains(&threads) {
                return Err(Error::invalid(format!(
                    "a block of {threads} threads is not between 1 and this kernel's limit of {limit}"
                )));
            }
            self.loaded.check_shared_bytes(shared_bytes)?;
            // SAFETY: the function's module must be loaded, and `self` keeps it so.
            self.device().context().call(|driver| unsafe {
                driver.blocks_per_multiprocessor(function, threads, shared_bytes)
            })
        })
    }

    /// Returns the block size that gives the highest occupancy, if each block has this many bytes
    /// of dynamic shared memory.
    pub fn suggested_block_size(&self, shared_bytes: usize) -> Result<u32> {
        during("Kernel::suggested_block_size", || {
            let (function, limit) = (self.loaded.function.handle, self.max_threads_per_block());
            self.loaded.check_shared_bytes(shared_bytes)?;
            // SAFETY: the function's module must be loaded, and `self` keeps it so.
            self.device()
                .context()
                .call(|driver| unsafe { driver.best_block_size(function, shared_bytes, limit) })
        })
    }

    /// Asks for this percentage of the on-chip memory to be shared memory while the kernel runs.
    ///
    /// This matters where shared memory and the L1 cache are one store, as on NVIDIA's GPUs.
    /// Elsewhere it has no effect.
    pub fn prefer_shared_memory(&self, percent: u32) -> Result<()> {
        during("Kernel::prefer_shared_memory", || {
            if percent > 100 {
                return Err(Error::invalid(format!("{percent} is not a percentage")));
            }
            // SAFETY: the function's module must be loaded, and `self` keeps it so.
            self.device().context().call(|driver| unsafe {
                driver.prefer_shared_memory(self.loaded.function.handle, percent)
            })
        })
    }
}
