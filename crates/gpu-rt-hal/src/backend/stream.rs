//! Streams and events.

use std::ffi::c_void;
use std::sync::Arc;

use super::{Binding, EventHandle, StreamHandle, Ticket};
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamFlags {
    pub priority: i32,
    /// It takes turns with the legacy stream.
    pub is_blocking: bool,
}

/// An exportable event has no timing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventFlags {
    pub has_timing: bool,
    pub sleeps: bool,
    pub is_exportable: bool,
}

pub type HostTask = Arc<dyn Fn() + Send + Sync>;
pub type HostFunction = unsafe extern "C" fn(*mut c_void);

pub trait StreamCalls {
    fn create_stream(&self, flags: StreamFlags) -> Result<StreamHandle>;
    /// It lives as long as the process.
    fn legacy_stream(&self) -> StreamHandle;
    /// The flags and the device of a stream that another library made. None while it is capturing.
    ///
    /// # Safety
    ///
    /// The stream is live, and is not a default one.
    unsafe fn describe_stream(
        &self,
        stream: StreamHandle,
    ) -> Result<Option<(StreamFlags, Binding)>>;
    /// # Safety
    ///
    /// The stream is live, and is not used again.
    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()>;
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()>;
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool>;
    /// # Safety
    ///
    /// Both handles are live.
    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()>;
    /// The function may be called with `data` on any thread: once, or at each replay if captured.
    ///
    /// # Safety
    ///
    /// The stream is live, and each of those calls is sound and does not unwind.
    unsafe fn enqueue_callback(
        &self,
        stream: StreamHandle,
        function: HostFunction,
        data: *mut c_void,
    ) -> Result<()>;
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn enqueue_host_task(&self, _stream: StreamHandle, _task: HostTask) -> Result<()> {
        let message = "only the cpu backend runs Rust code as work, and this is a GPU";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn create_event(&self, flags: EventFlags) -> Result<EventHandle>;
    /// # Safety
    ///
    /// The event is live, and is not used again.
    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()>;
    /// # Safety
    ///
    /// Both handles are live, and of one device.
    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()>;
    /// # Safety
    ///
    /// The event is live.
    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()>;
    /// # Safety
    ///
    /// The event is live.
    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool>;
    /// Both events are complete. It fails for one that has no time, and the result may be negative.
    ///
    /// # Safety
    ///
    /// Both events are live.
    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64>;
    /// # Safety
    ///
    /// The event is live, and exportable.
    unsafe fn export_event(&self, event: EventHandle) -> Result<Ticket>;
    /// # Safety
    ///
    /// The ticket is of a live event of another process.
    unsafe fn import_event(&self, ticket: &Ticket) -> Result<EventHandle>;
}
