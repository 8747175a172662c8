//! The options with which a program creates a CPU device.

/// The settings of a CPU device, for `Device::new_cpu`.
///
/// An option that is not set here is taken from its environment variable, as it is for the listed
/// CPU devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CpuOptions {
    pub(crate) is_checked: Option<bool>,
    pub(crate) warp_size: Option<u32>,
    pub(crate) memory_limit: Option<usize>,
    pub(crate) schedule_seed: Option<u64>,
}

impl CpuOptions {
    /// Creates options with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes kernels report out-of-bounds accesses, uninitialised reads, races and divergent
    /// barriers. They then run far more slowly.
    ///
    /// A report is a [`DeviceLost`](gpu_rt_hal::ErrorKind::DeviceLost) error that names the kernel,
    /// block, thread and source line. The environment variable is `GPU_RT_CHECK`.
    pub fn checked(mut self, is_checked: bool) -> Self {
        self.is_checked = Some(is_checked);
        self
    }

    /// Sets the device's `hardware_warp_size`: 32 as on NVIDIA GPUs, which is the default, or 64 as
    /// on AMD Instinct GPUs.
    ///
    /// With 64, a block is also limited to 64 KiB of shared memory, as on those GPUs. The
    /// environment variable is `GPU_RT_CPU_WARP_SIZE`.
    pub fn warp_size(mut self, threads: u32) -> Self {
        self.warp_size = Some(threads);
        self
    }

    /// Limits the device's memory, which is otherwise as large as the machine's.
    ///
    /// Pinned memory does not count against the limit. The environment variable is
    /// `GPU_RT_CPU_MEMORY`.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Delays each stream's work by up to a few milliseconds, to expose work that only happens to
    /// run in the right order.
    ///
    /// The same seed gives the same delays. The environment variable is `GPU_RT_CPU_SEED`.
    pub fn schedule_seed(mut self, seed: u64) -> Self {
        self.schedule_seed = Some(seed);
        self
    }
}
