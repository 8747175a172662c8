//! The private half of a backend: what the layers above need, translated and nothing more.
//!
//! Nothing here checks, orders, caches or switches devices.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Attribute, Backend, BackendKind, CopyDirection};
use crate::error::{Error, ErrorKind, Result};
use crate::source::Compiler;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) struct $name(pub(crate) usize);

        impl $name {
            pub(crate) fn from_ptr<T>(pointer: *const T) -> Self {
                Self(pointer as usize)
            }

            pub(crate) fn as_ptr<T>(self) -> *mut T {
                self.0 as *mut T
            }
        }
    )*};
}

handles! {
    /// What makes a device current on a thread: a CUDA context, or an ordinal.
    Binding,
    /// Zero is the backend's default stream, which only the raw layer uses.
    StreamHandle,
    EventHandle,
    GraphHandle,
    FunctionHandle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryKind {
    Device,
    /// Host memory that every device of the backend reaches at the same address.
    Pinned,
}

/// What a fill repeats. The address is a multiple of the pattern's width.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pattern {
    Byte(u8),
    Half(u16),
    Word(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
}

pub(crate) struct Identity {
    pub(crate) name: String,
    pub(crate) architecture: String,
    pub(crate) total_memory: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(crate) handle: FunctionHandle,
    pub(crate) max_threads_per_block: u32,
    pub(crate) static_shared_bytes: u32,
}

/// One pointer to each argument's bytes, and how many bytes there are.
#[derive(Clone, Copy)]
pub(crate) struct RawArguments<'a> {
    pub(crate) pointers: &'a [*const c_void],
    pub(crate) sizes: &'a [usize],
}

pub(crate) type HostTask = Arc<dyn Fn() + Send + Sync>;

/// Methods that take no ordinal act on the calling thread's current device.
///
/// The unsafe methods share one contract. Each handle came from this driver and has not been
/// destroyed. Each address range lies in memory that the device can reach, and stays allocated
/// until the work is complete. What is freed or destroyed is not used again.
pub(crate) trait Driver: Backend {
    fn backend_kind(&self) -> BackendKind;
    /// The runtime library in use, and its version.
    fn library(&self) -> Option<(PathBuf, (u32, u32))>;
    fn count_devices(&self) -> Result<usize>;
    fn identify(&self, ordinal: usize) -> Result<Identity>;
    fn query(&self, ordinal: usize, attribute: Attribute) -> Result<u32>;
    fn compiler(&self, architecture: &str) -> Result<Box<dyn Compiler>>;

    fn select_device(&self, ordinal: usize) -> Result<()>;
    fn selected_device(&self) -> Result<usize>;
    fn binding_of(&self, ordinal: usize) -> Result<Binding>;
    fn current_binding(&self) -> Result<Binding>;
    unsafe fn bind(&self, binding: Binding) -> Result<()>;
    fn wait_for_device(&self) -> Result<()>;

    /// The address is a multiple of 256.
    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize>;
    unsafe fn free_memory(&self, kind: MemoryKind, address: usize) -> Result<()>;
    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        direction: CopyDirection,
    ) -> Result<()>;
    unsafe fn enqueue_fill(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        pattern: Pattern,
    ) -> Result<()>;

    fn create_stream(&self) -> Result<StreamHandle>;
    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()>;
    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()>;
    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool>;
    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()>;
    unsafe fn enqueue_host_task(&self, _stream: StreamHandle, _task: HostTask) -> Result<()> {
        let kind = self.backend_kind();
        let message = format!("only the cpu backend runs Rust code as work, and this is {kind}");
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn create_event(&self, timing: bool) -> Result<EventHandle>;
    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()>;
    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()>;
    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()>;
    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool>;
    /// Both events are complete and were created with timing. The result may be negative.
    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64>;

    /// The image came from this driver's compiler, or passed [`super::image::identify`].
    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>>;
    unsafe fn enqueue_kernel(
        &self,
        stream: StreamHandle,
        function: FunctionHandle,
        geometry: Geometry,
        arguments: RawArguments<'_>,
    ) -> Result<()>;

    /// Lets this thread free and query without ending another library's capture on another thread.
    fn ignore_other_captures(&self) -> Result<()>;
    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()>;
    /// Ends the capture, even on failure, and returns a graph that is ready to run.
    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle>;
    unsafe fn enqueue_graph(&self, stream: StreamHandle, graph: GraphHandle) -> Result<()>;
    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()>;
}

/// Code on a device. Dropping it without unloading it leaks.
pub(crate) trait LoadedModule: Send + Sync {
    /// The kernels of a prebuilt image.
    fn symbols(&self) -> Result<Vec<String>>;
    /// The parameters of a prebuilt image's kernel.
    fn parameter_sizes(&self, symbol: &str) -> Result<Vec<usize>>;
    fn function(&self, symbol: &str) -> Result<Function>;
    /// # Safety
    ///
    /// None of its kernels is running or queued, and the module is not used again.
    unsafe fn unload(&self) -> Result<()>;
}
