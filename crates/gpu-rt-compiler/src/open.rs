//! Finding the compiler for a target.

use gpu_rt_hal::{BackendKind, CompileTarget, Result};

use crate::Compiler;

/// Finds the compiler for a device's target. The compiler that was installed with the device's
/// runtime is preferred.
pub fn open(target: &CompileTarget) -> Result<Box<dyn Compiler>> {
    match target {
        #[cfg(feature = "cuda")]
        CompileTarget::Cuda(gpu) => crate::rtc::nvrtc::open(
            gpu.runtime_major,
            gpu.runtime_folder.as_deref(),
            &gpu.architecture,
        ),
        #[cfg(feature = "hip")]
        CompileTarget::Hip(gpu) => crate::rtc::hiprtc::open(
            gpu.runtime_major,
            gpu.runtime_folder.as_deref(),
            &gpu.architecture,
        ),
        #[cfg(feature = "cpu")]
        CompileTarget::Cpu(cpu) => crate::cpu::open(*cpu),
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => open_any(crate::target::backend_of(target.name())?, target.name()),
    }
}

/// Finds a backend's compiler with no device to match, for a target such as `sm_90`. The first one
/// that is found is used, and no runtime is loaded.
#[allow(unused_variables, reason = "only the GPUs' compilers take a target")]
pub fn open_any(kind: BackendKind, target: &str) -> Result<Box<dyn Compiler>> {
    match kind {
        #[cfg(feature = "cuda")]
        BackendKind::Cuda => crate::rtc::nvrtc::open_any(target),
        #[cfg(feature = "hip")]
        BackendKind::Hip => crate::rtc::hiprtc::open_any(target),
        #[cfg(feature = "cpu")]
        BackendKind::Cpu => crate::cpu::open_default(),
        _ => Err(gpu_rt_hal::status::left_out(
            kind,
            gpu_rt_hal::ErrorKind::Unsupported,
        )),
    }
}
