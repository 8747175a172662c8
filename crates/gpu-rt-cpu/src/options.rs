//! What can be chosen about a CPU device.

/// The settings of a CPU device, for `Device::new_cpu`.
///
/// One that is not set here comes from its environment variable, as for every other CPU device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CpuOptions {
    pub(crate) is_checked: Option<bool>,
    pub(crate) warp_size: Option<u32>,
    pub(crate) memory_limit: Option<usize>,
    pub(crate) schedule_seed: Option<u64>,
}

impl CpuOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes kernels report accesses out of bounds, races on shared memory and divergent barriers, and
    /// run far more slowly. A report is a [`DeviceLost`](crate::ErrorKind::DeviceLost) error with the
    /// kernel, block, thread and source line. The variable is `GPU_RT_CHECK`.
    pub fn checked(mut self, is_checked: bool) -> Self {
        self.is_checked = Some(is_checked);
        self
    }

    /// Sets its `hardware_warp_size`: 32 as on NVIDIA's
    /// GPUs, which is the default, or 64 as on AMD's Instinct ones. With 64, a block also has their
    /// 64 KiB of shared memory. The variable is `GPU_RT_CPU_WARP_SIZE`.
    pub fn warp_size(mut self, threads: u32) -> Self {
        self.warp_size = Some(threads);
        self
    }

    /// The size of its memory, which is otherwise the machine's. Pinned memory does not count against
    /// it. The variable is `GPU_RT_CPU_MEMORY`.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Delays the work on each stream by a few milliseconds, so that work which only happens to run in
    /// order does not. The same seed gives the same delays. The variable is `GPU_RT_CPU_SEED`.
    pub fn schedule_seed(mut self, seed: u64) -> Self {
        self.schedule_seed = Some(seed);
        self
    }
}
