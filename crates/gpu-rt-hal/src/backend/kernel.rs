//! Modules and launches.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::{FunctionHandle, StreamHandle};
use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchMode {
    pub is_cooperative: bool,
    pub cluster: Option<[u32; 3]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub mode: LaunchMode,
}

#[derive(Clone, Copy)]
pub struct Function {
    pub handle: FunctionHandle,
    pub max_threads_per_block: u32,
    pub static_shared_bytes: u32,
    pub constant_bytes: u32,
    pub local_bytes: u32,
    pub registers: u32,
}

/// One pointer to each argument's bytes, and how many bytes there are.
#[derive(Clone, Copy)]
pub struct RawArguments<'a> {
    pub pointers: &'a [*const c_void],
    pub sizes: &'a [usize],
}

impl RawArguments<'_> {
    /// As the vendors take it. They only read it.
    #[inline]
    pub fn table(&self) -> *mut *mut c_void {
        self.pointers.as_ptr().cast_mut().cast()
    }
}

/// Memory that a launch was given.
#[derive(Clone)]
pub struct Reach {
    pub address: usize,
    pub bytes: usize,
    /// If it ends where a growable buffer does, the furthest address that this has grown to.
    pub grown_end: Option<Arc<AtomicUsize>>,
    pub is_written: bool,
    /// Its place among the arguments, unless it was declared besides them.
    pub argument: Option<usize>,
}

/// The geometry is within the limits of the device and of the function.
#[derive(Clone, Copy)]
pub struct RawLaunch<'a> {
    pub function: FunctionHandle,
    pub geometry: Geometry,
    pub arguments: RawArguments<'a>,
    /// Empty unless the device is checked.
    pub reach: &'a [Reach],
}

pub trait KernelCalls {
    /// # Safety
    ///
    /// The image came from this driver's compiler, or passed [`crate::image::identify`].
    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>>;
    /// # Safety
    ///
    /// The stream is live, and the kernel may run, on memory and in a module that outlive it.
    unsafe fn enqueue_kernel(&self, stream: StreamHandle, launch: &RawLaunch<'_>) -> Result<()>;
    /// The same, whichever device is current, if the vendor can take the device from the stream. The
    /// stream is not the legacy one. If this is false, nothing was queued.
    ///
    /// # Safety
    ///
    /// As for `enqueue_kernel`.
    unsafe fn enqueue_kernel_by_stream(
        &self,
        _stream: StreamHandle,
        _launch: &RawLaunch<'_>,
    ) -> bool {
        false
    }
    /// Lets later launches have this much dynamic shared memory.
    ///
    /// # Safety
    ///
    /// The function is loaded.
    unsafe fn allow_shared_bytes(&self, function: FunctionHandle, bytes: usize) -> Result<()>;
    /// # Safety
    ///
    /// The function is loaded.
    unsafe fn prefer_shared_memory(&self, function: FunctionHandle, percent: u32) -> Result<()>;
    /// # Safety
    ///
    /// The function is loaded.
    unsafe fn blocks_per_multiprocessor(
        &self,
        function: FunctionHandle,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<u32>;
    /// The threads in a block, up to `most`, that keep the most threads resident.
    ///
    /// # Safety
    ///
    /// The function is loaded.
    unsafe fn best_block_size(
        &self,
        function: FunctionHandle,
        shared_bytes: usize,
        most: u32,
    ) -> Result<u32>;
}

/// Code on a device. Dropping it without unloading it leaks.
pub trait LoadedModule: Send + Sync {
    /// The kernels of a prebuilt image.
    fn symbols(&self) -> Result<Vec<String>>;
    /// The parameters of a prebuilt image's kernel.
    fn parameter_sizes(&self, symbol: &str) -> Result<Vec<usize>>;
    /// The lanes in a wavefront, if the image says.
    fn hardware_warp_size(&self) -> Option<u32> {
        None
    }
    fn function(&self, symbol: &str) -> Result<Function>;
    /// The address and size of a variable that may be written. If there is none, the error's kind
    /// is that of a missing kernel.
    fn variable(&self, symbol: &str) -> Result<(usize, usize)>;
    /// # Safety
    ///
    /// None of its kernels is running or queued, and the module is not used again.
    unsafe fn unload(&self) -> Result<()>;
}
