//! How many threads a kernel takes for a warp.

/// What a module's kernels take for a warp; see `CompileOptions::warp_size`.
///
/// The two differ only where the hardware has wavefronts of 64, as AMD's Instinct GPUs do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarpSize {
    /// 32 threads, as on NVIDIA's GPUs. Each half of a wavefront of 64 is a warp.
    Cuda,
    /// A whole wavefront: the device's `hardware_warp_size`.
    Hardware,
}

pub const CUDA_WARP_SIZE: u32 = 32;
