//! One safe, fast runtime API for NVIDIA GPUs, AMD GPUs and the CPU.
//!
//! Building needs no SDK. A program loads CUDA 12 or 13, or ROCm 6 or 7, at run time. Where there
//! is no GPU, it runs the same kernels on the CPU.
//!
//! ```
//! use gpu_rt::{Device, Launch};
//!
//! const SOURCE: &str = r#"
//! extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned n) {
//!     unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
//!     if (i < n) y[i] += a * x[i];
//! }"#;
//!
//! let device = Device::any()?;
//! let stream = device.stream()?;
//! let saxpy = device.compile(SOURCE)?.kernel::<(f32, *const f32, *mut f32, u32)>("saxpy")?;
//!
//! let x = stream.upload(&[1.0, 2.0, 3.0])?;
//! let mut y = stream.upload(&[10.0, 20.0, 30.0])?;
//! // SAFETY: the kernel touches only the first 3 elements of x and y.
//! unsafe { stream.launch(&saxpy, Launch::over(3), (2.0, &x, &mut y, 3))? };
//! assert_eq!(stream.download(&y)?, [12.0, 24.0, 36.0]);
//! # Ok::<(), gpu_rt::Error>(())
//! ```
//!
//! # What you can rely on
//!
//! - Work on the same memory runs in the order of the calls, on any streams and threads.
//! - Anything may be dropped or forgotten at any time, on any thread. No drop waits for a device.
//! - `unsafe` is needed only to launch kernels, use other libraries' work and handles, load
//!   prebuilt code, import from other processes, register mapped memory, and allocate uninitialised
//!   memory.
//! - Misuse of the API, or running out of memory, returns an [`Error`], and the device still works
//!   afterwards.
//!
//! Start at [`Device`] and [`Stream`]. [`Device::supports`] tells which [`Feature`]s a device has.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `cuda`, `hip`, `cpu` | That backend. All three are on by default |
//! | `half` | `f16` and `bf16` as elements and kernel parameters |
//! | `ndarray` | Copies to and from arrays and views of any strides |
//! | `tracing` | Spans for compiling, launching, copying and waiting |
//! | `link-static` | The CUDA runtime inside the program, which then needs only NVIDIA's driver |

mod api;
mod runtime;

/// Provides the traits that data needs: `Pod` for a buffer's elements, and `NoUninit` for a struct
/// that a kernel takes by value.
pub use bytemuck;
/// Provides `f16` and `bf16`, which the feature `half` allows as buffer elements, kernel parameters
/// and DLPack tensor elements.
#[cfg(feature = "half")]
pub use half;
/// Provides the arrays that a [`Stream`] can copy to and from, with the feature `ndarray`.
#[cfg(feature = "ndarray")]
pub use ndarray;

/// Passes arbitrary bytes to each parser in this crate and the crates that it is built on. Panics
/// if one misbehaves.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    gpu_rt_hal::image::fuzz::check(bytes);
    gpu_rt_compiler::precompiled::fuzz::check(bytes);
    gpu_rt_compiler::fuzz::check(&String::from_utf8_lossy(bytes));
    if let Ok(handle) = ShareHandle::from_bytes(bytes) {
        assert!(ShareHandle::from_bytes(&handle.to_bytes()).is_ok_and(|again| again == handle));
    }
}

pub use api::device::{Device, DeviceProperties, Ownership, PointerAttributes};
pub use api::graph::{CaptureStatus, Graph, GraphUpdate, Scratch};
pub use api::kernel::{
    ArgumentFor, Arguments, ByValue, Dim, Kernel, KernelAttributes, Launch, Module, Parameter,
    Parameters, TensorLayout, TensorMap, UntypedArgument, UntypedKernel,
};
pub use api::library::Library;
pub use api::memory::{
    Advice, Alias, Buffer, GrowableBuffer, KeptMemory, Location, ManagedBuffer, MappedBuffer,
    Memory, MemoryMut, MemoryPool, PinnedBuffer, PitchedBuffer, ReadGuard, ReadOnly,
    ReadOnlyBuffer, RegisteredBuffer, Variable, View, ViewMut, Window, WindowMut, WriteGuard,
};
pub use api::release::DropLater;
pub use api::sharing::{ExportableBuffer, ShareHandle};
pub use api::stream::{
    Completion, CopySource, CopyTarget, Download, Event, EventOptions, Lendable, Loan, RawStream,
    Stream, StreamOptions,
};
pub use api::texture::{Array, Resource, Surface, Texel, Texture};
pub use api::{backend, dlpack, host};
pub use gpu_rt_compiler::CompileOptions;
pub use gpu_rt_compiler::cache::{CompileCache, CompileCacheStats};
pub use gpu_rt_compiler::precompiled::{Precompiled, PrecompiledTarget};
#[cfg(feature = "cpu")]
pub use gpu_rt_cpu::CpuOptions;
pub use gpu_rt_hal::{
    Addressing, ArrayShape, Attribute, BackendKind, ChannelKind, Extent, Feature, Filter, Format,
    Limit, MemoryKind, Origin, PoolAttribute, Sampling, Uuid, WarpSize,
};
pub use gpu_rt_hal::{Error, ErrorKind, LibraryErrorKind, Rejected, Result};
pub use runtime::access::Access;
pub use runtime::alloc::MemoryStats;
pub use runtime::graph::GraphNode;
pub use runtime::outcome::Outcome;
