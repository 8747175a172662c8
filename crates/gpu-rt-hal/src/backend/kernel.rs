//! Modules and launches.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::{FunctionHandle, RawTensorMap, StreamHandle};
use crate::error::{Error, ErrorKind, Result};

/// The ways in which a launch can differ from a plain one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchMode {
    /// Whether all blocks are resident at once, so that they can synchronise with each other.
    pub is_cooperative: bool,
    /// The number of blocks in a thread block cluster, along x, y and z.
    pub cluster: Option<[u32; 3]>,
    /// Whether the kernel waits for the stream's earlier work itself, as a programmatic dependent
    /// launch does.
    pub is_programmatic: bool,
    /// Whether the launch may start before the kernel before it has ended. It is programmatic, and
    /// its function [can wait](Function::can_wait_for_earlier_grids).
    pub starts_early: bool,
}

/// A launch's configuration.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The number of blocks along x, y and z.
    pub grid: [u32; 3],
    /// The number of threads in a block along x, y and z.
    pub block: [u32; 3],
    /// The dynamic shared memory of each block.
    pub shared_bytes: u32,
    /// How the launch differs from a plain one.
    pub mode: LaunchMode,
}

/// A loaded kernel, and the resources that it uses.
#[derive(Clone, Copy)]
pub struct Function {
    /// The handle to launch it by.
    pub handle: FunctionHandle,
    /// The largest block that it can be launched with.
    pub max_threads_per_block: u32,
    /// The size of its `__shared__` variables.
    pub static_shared_bytes: u32,
    /// The constant memory that it uses.
    pub constant_bytes: u32,
    /// The local memory of each thread.
    pub local_bytes: u32,
    /// The registers of each thread.
    pub registers: u32,
    /// Whether `cudaGridDependencySynchronize` waits in this code. Where it does nothing, no launch
    /// may start early.
    pub can_wait_for_earlier_grids: bool,
}

/// A launch's arguments.
#[derive(Clone, Copy)]
pub struct RawArguments<'a> {
    /// A pointer to each argument's bytes.
    pub pointers: &'a [*const c_void],
    /// The size of each argument.
    pub sizes: &'a [usize],
}

impl RawArguments<'_> {
    /// Returns the pointers as the vendors' `void **kernelParams`. The vendors only read them.
    #[inline]
    pub fn table(&self) -> *mut *mut c_void {
        self.pointers.as_ptr().cast_mut().cast()
    }
}

/// A range of memory that a launch was given, and that a checked device lets it access.
#[derive(Clone)]
pub struct Reach {
    /// The address of the first byte.
    pub address: usize,
    /// The length of the range.
    pub bytes: usize,
    /// If the range ends where a growable buffer ends, the furthest address that the buffer has
    /// grown to.
    pub grown_end: Option<Arc<AtomicUsize>>,
    /// Whether the kernel may write the range.
    pub is_written: bool,
    /// The index of the argument that gave the range, or `None` if it was declared separately.
    pub argument: Option<usize>,
}

/// A launch that has been checked against the limits of the device and of the kernel.
#[derive(Clone, Copy)]
pub struct RawLaunch<'a> {
    /// The kernel.
    pub function: FunctionHandle,
    /// The grid, the block and the shared memory.
    pub geometry: Geometry,
    /// The arguments.
    pub arguments: RawArguments<'a>,
    /// The memory that the kernel may access. It is empty unless the device is checked.
    pub reach: &'a [Reach],
}

/// The part of [`Backend`](super::Backend) for modules and launches.
pub trait KernelCalls {
    /// Loads compiled code on the device.
    ///
    /// # Safety
    ///
    /// The image must have been compiled for this backend's
    /// [target](super::DeviceCalls::compile_target), or [`image::identify`](crate::image::identify)
    /// must have accepted it for this backend. The vendors' loaders would read past the end of a
    /// truncated image.
    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>>;
    /// Queues a launch.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the kernel must be sound to run with these arguments. The
    /// kernel's module and memory must outlive the run.
    unsafe fn enqueue_kernel(&self, stream: StreamHandle, launch: &RawLaunch<'_>) -> Result<()>;
    /// Tries to queue a launch without the stream's device being current, which saves switching
    /// devices. Returns false, having queued nothing, if the vendor cannot take the device from the
    /// stream or the launch fails. The stream is not the legacy one.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the kernel must be sound to run with these arguments. The
    /// kernel's module and memory must outlive the run.
    unsafe fn enqueue_kernel_by_stream(
        &self,
        _stream: StreamHandle,
        _launch: &RawLaunch<'_>,
    ) -> bool {
        false
    }
    /// Raises the dynamic shared memory that later launches of a kernel may have.
    ///
    /// # Safety
    ///
    /// The function's module must be loaded.
    unsafe fn allow_shared_bytes(&self, function: FunctionHandle, bytes: usize) -> Result<()>;
    /// Sets the percentage of the L1 cache that a kernel would like as shared memory.
    ///
    /// # Safety
    ///
    /// The function's module must be loaded.
    unsafe fn prefer_shared_memory(&self, function: FunctionHandle, percent: u32) -> Result<()>;
    /// Returns how many blocks of this size fit on one multiprocessor at once.
    ///
    /// # Safety
    ///
    /// The function's module must be loaded.
    unsafe fn blocks_per_multiprocessor(
        &self,
        function: FunctionHandle,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<u32>;
    /// Returns the block size, up to `most` threads, that gives the highest occupancy.
    ///
    /// # Safety
    ///
    /// The function's module must be loaded.
    unsafe fn best_block_size(
        &self,
        function: FunctionHandle,
        shared_bytes: usize,
        most: u32,
    ) -> Result<u32>;
    /// Returns the bytes of a `CUtensorMap`.
    ///
    /// # Safety
    ///
    /// The shape and the tile must have one length, and the strides must be one fewer.
    unsafe fn encode_tensor_map(&self, _map: &RawTensorMap<'_>) -> Result<[u8; 128]> {
        let message = "only CUDA has tensor maps";
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

/// Code that is loaded on a device. Dropping it without calling [`unload`](Self::unload) leaks it.
pub trait LoadedModule: Send + Sync {
    /// Returns the symbols of a prebuilt image's kernels.
    fn symbols(&self) -> Result<Vec<String>>;
    /// Returns the size of each parameter of a prebuilt image's kernel.
    fn parameter_sizes(&self, symbol: &str) -> Result<Vec<usize>>;
    /// Returns the wavefront size that the code was compiled for, if the image records it.
    fn hardware_warp_size(&self) -> Option<u32> {
        None
    }
    /// Looks a kernel up by its symbol.
    fn function(&self, symbol: &str) -> Result<Function>;
    /// Returns the address and size of a writable variable. If there is none, the error's kind is
    /// `KernelNotFound`.
    fn variable(&self, symbol: &str) -> Result<(usize, usize)>;
    /// Unloads the module.
    ///
    /// # Safety
    ///
    /// None of the module's kernels may be running or queued, and the module must not be used
    /// again.
    unsafe fn unload(&self) -> Result<()>;
}
