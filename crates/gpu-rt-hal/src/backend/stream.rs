//! Streams and events.

use std::ffi::c_void;
use std::sync::Arc;

use super::{Binding, EventHandle, StreamHandle, Ticket};
use crate::error::{Error, ErrorKind, Result};

/// How a stream is created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamFlags {
    /// The stream's priority. A lower number is more urgent.
    pub priority: i32,
    /// Whether the stream synchronises with the legacy default stream.
    pub is_blocking: bool,
}

/// How an event is created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventFlags {
    /// Whether the event records the time. An exportable event cannot.
    pub has_timing: bool,
    /// Whether a thread that waits for the event sleeps, where it would otherwise spin.
    pub sleeps: bool,
    /// Whether another process can import the event.
    pub is_exportable: bool,
}

/// Rust code that the CPU backend runs as a piece of work.
pub type HostTask = Arc<dyn Fn() + Send + Sync>;
/// A stream callback, like `cudaHostFn_t`.
pub type HostFunction = unsafe extern "C" fn(*mut c_void);

/// The part of [`Backend`](super::Backend) for streams and events.
pub trait StreamCalls {
    /// Creates a stream on the device.
    fn create_stream(&self, flags: StreamFlags) -> Result<StreamHandle>;
    /// Returns the device's legacy default stream, which lives as long as the process.
    fn legacy_stream(&self) -> StreamHandle;
    /// Returns the flags and the device of a stream that another library made, or `None` while the
    /// stream is capturing.
    ///
    /// # Safety
    ///
    /// The stream must be live, and must not be a default stream.
    unsafe fn describe_stream(
        &self,
        stream: StreamHandle,
    ) -> Result<Option<(StreamFlags, Binding)>>;
    /// Destroys a stream.
    ///
    /// # Safety
    ///
    /// The stream must be live, must not be the legacy stream, and must not be used again.
    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()>;
    /// Blocks until all of a stream's work is complete.
    ///
    /// # Safety
    ///
    /// The stream must be live.
    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()>;
    /// Returns whether all of a stream's work is complete.
    ///
    /// # Safety
    ///
    /// The stream must be live.
    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool>;
    /// Makes a stream's later work wait for the latest recording of an event.
    ///
    /// # Safety
    ///
    /// Both handles must be live.
    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()>;
    /// Queues a call of `function(data)`, which may run on any thread. It runs once, or in a
    /// capture once at each replay.
    ///
    /// # Safety
    ///
    /// The stream must be live. Each call of `function(data)` must be sound, and must not unwind.
    unsafe fn enqueue_callback(
        &self,
        stream: StreamHandle,
        function: HostFunction,
        data: *mut c_void,
    ) -> Result<()>;
    /// Queues Rust code as work. Only a backend that [runs on the
    /// host](super::Backend::runs_on_host) can.
    ///
    /// # Safety
    ///
    /// The stream must be live.
    unsafe fn enqueue_host_task(&self, _stream: StreamHandle, _task: HostTask) -> Result<()> {
        let message = "only the cpu backend runs Rust code as work, and this is a GPU";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Creates an event on the device.
    fn create_event(&self, flags: EventFlags) -> Result<EventHandle>;
    /// Destroys an event.
    ///
    /// # Safety
    ///
    /// The event must be live, and must not be used again.
    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()>;
    /// Records an event after a stream's work so far.
    ///
    /// # Safety
    ///
    /// Both handles must be live, and must belong to the same device.
    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()>;
    /// Blocks until an event is complete.
    ///
    /// # Safety
    ///
    /// The event must be live.
    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()>;
    /// Returns whether an event is complete.
    ///
    /// # Safety
    ///
    /// The event must be live.
    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool>;
    /// Returns the time between two complete events, which may be negative. Fails if either has no
    /// timing.
    ///
    /// # Safety
    ///
    /// Both events must be live.
    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64>;
    /// Returns a ticket with which another process can import an event.
    ///
    /// # Safety
    ///
    /// The event must be live, and exportable.
    unsafe fn export_event(&self, event: EventHandle) -> Result<Ticket>;
    /// Opens another process's event.
    ///
    /// # Safety
    ///
    /// The ticket must be for a live event of another process.
    unsafe fn import_event(&self, ticket: &Ticket) -> Result<EventHandle>;
}
