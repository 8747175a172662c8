//! What a device's code must be compiled for.

use std::path::PathBuf;

/// Everything that a compiler needs to know about a device.
#[derive(Clone, Debug)]
pub enum CompileTarget {
    /// An NVIDIA GPU.
    Cuda(GpuTarget),
    /// An AMD GPU.
    Hip(GpuTarget),
    /// A CPU device.
    Cpu(CpuTarget),
}

impl CompileTarget {
    /// Returns the target's name, such as `sm_90`, `gfx942:xnack-` or `cpu`.
    pub fn name(&self) -> &str {
        match self {
            Self::Cuda(gpu) | Self::Hip(gpu) => &gpu.architecture,
            Self::Cpu(_) => "cpu",
        }
    }
}

/// A GPU's architecture, and the runtime that will load the code.
#[derive(Clone, Debug)]
pub struct GpuTarget {
    /// The architecture's name, such as `sm_90`.
    pub architecture: String,
    /// The runtime's major version. A compiler of the same major version is preferred.
    pub runtime_major: u32,
    /// The folder of the runtime's library, where the compiler is looked for first.
    pub runtime_folder: Option<PathBuf>,
}

/// The settings of a CPU device that change the code compiled for it.
#[derive(Clone, Copy, Debug)]
pub struct CpuTarget {
    /// Whether kernels are instrumented to report bad accesses and races.
    pub is_checked: bool,
    /// The number of threads that run in step: 32 or 64.
    pub wavefront_size: u32,
}

impl CpuTarget {
    /// Returns the limits on a block's static shared memory, and on all of its shared memory, in
    /// bytes. They are those of `sm_90`, or with wavefronts of 64 those of `gfx942`.
    pub fn shared_limits(self) -> (u32, u32) {
        match self.wavefront_size {
            32 => (48 << 10, 227 << 10),
            _ => (64 << 10, 64 << 10),
        }
    }
}
