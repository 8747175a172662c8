//! Transforms through cuFFT and hipFFT, whose functions differ only in their names.

use gpu_rt::{Result, Stream};

use super::route::Transform;
use crate::slice::Slice;
use crate::vendor::by_version;

/// Compiles `plan.rs` for one major version of one library. There, `pick!(a | b)` is `a` for cuFFT
/// and `b` for hipFFT.
macro_rules! library {
    ($name:ident, $bindings:path, $pick:ident, $($status:tt)*) => {
        #[path = "."]
        #[allow(clippy::duplicate_mod, reason = "each copy has other bindings")]
        mod $name {
            use $bindings as sys;
            use super::$pick as pick;
            crate::vendor::status!($($status)*);
            pub(super) mod plan;
        }
    };
}

#[cfg(feature = "cufft")]
macro_rules! pick_cuda {
    ($library:ident.($cuda:ident | $hip:ident) $arguments:tt) => { $library.$cuda $arguments };
    ($cuda:path | $hip:path) => { $cuda };
}
#[cfg(feature = "cufft")]
use pick_cuda;
#[cfg(feature = "cufft")]
library!(
    cuda12,
    cufft_sys::v12,
    pick_cuda,
    sys::cufftResult,
    CUFFT_ALLOC_FAILED,
    CUFFT_NOT_SUPPORTED
);
#[cfg(feature = "cufft")]
library!(
    cuda13,
    cufft_sys::v13,
    pick_cuda,
    sys::cufftResult,
    CUFFT_ALLOC_FAILED,
    CUFFT_NOT_SUPPORTED
);

#[cfg(feature = "hipfft")]
macro_rules! pick_hip {
    ($library:ident.($cuda:ident | $hip:ident) $arguments:tt) => { $library.$hip $arguments };
    ($cuda:path | $hip:path) => { $hip };
}
#[cfg(feature = "hipfft")]
use pick_hip;
#[cfg(feature = "hipfft")]
library!(
    rocm6,
    hipfft_sys::v6,
    pick_hip,
    sys::hipfftResult,
    HIPFFT_ALLOC_FAILED,
    HIPFFT_NOT_SUPPORTED
);
#[cfg(feature = "hipfft")]
library!(
    rocm7,
    hipfft_sys::v7,
    pick_hip,
    sys::hipfftResult,
    HIPFFT_ALLOC_FAILED,
    HIPFFT_NOT_SUPPORTED
);

#[cfg(feature = "cufft")]
#[inline]
pub(super) fn on_cuda(
    stream: &Stream,
    transform: Transform,
    input: Option<Slice<'_>>,
    output: Slice<'_>,
) -> Result<()> {
    by_version!(stream.device(), 12 => cuda12, cuda13, plan::run(stream, transform, input, output))
}

#[cfg(feature = "hipfft")]
pub(super) fn on_hip(
    stream: &Stream,
    transform: Transform,
    input: Option<Slice<'_>>,
    output: Slice<'_>,
) -> Result<()> {
    by_version!(stream.device(), 6 => rocm6, rocm7, plan::run(stream, transform, input, output))
}
