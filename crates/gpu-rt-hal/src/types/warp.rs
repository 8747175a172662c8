//! The number of threads in a warp.

/// The size of a warp in a module's kernels; see `CompileOptions::warp_size`.
///
/// The choices differ only where the hardware has wavefronts of 64, as AMD's Instinct GPUs do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarpSize {
    /// 32 threads, as on NVIDIA's GPUs. Each half of a wavefront of 64 is a warp.
    Cuda,
    /// A whole wavefront: the device's `hardware_warp_size`.
    Hardware,
}

/// The number of threads in a warp on NVIDIA's GPUs.
pub const CUDA_WARP_SIZE: u32 = 32;
