//! Streams and events.

use std::ffi::c_void;

use super::vendor::stream as vendor;
use super::{GpuBackend, names};
use crate::backend::{
    Binding, EventFlags, EventHandle, HostFunction, StreamCalls, StreamFlags, StreamHandle, Ticket,
};
use crate::error::Result;
use crate::status::output;

impl GpuBackend {
    /// Returns whether the stream is in a capture, even one that has failed.
    ///
    /// # Safety
    ///
    /// The stream must be live.
    pub(crate) unsafe fn is_capturing(&self, stream: StreamHandle) -> Result<bool> {
        // SAFETY: the caller passes a live stream, and the pointer is to a live value.
        let status = output(|status| unsafe {
            call!(self.(cudaStreamIsCapturing | hipStreamIsCapturing)(stream.as_ptr(), status))
        })?;
        Ok(status != names::CAPTURE_NONE)
    }
}

impl StreamCalls for GpuBackend {
    fn create_stream(&self, flags: StreamFlags) -> Result<StreamHandle> {
        let bits = match flags.is_blocking {
            true => names::STREAM_BLOCKING,
            false => names::STREAM_NON_BLOCKING,
        };
        // SAFETY: the pointer is to a live value.
        let stream = output(|stream| unsafe {
            call!(self.(cudaStreamCreateWithPriority | hipStreamCreateWithPriority)(
                stream, bits, flags.priority
            ))
        })?;
        Ok(StreamHandle::from_ptr(stream))
    }

    fn legacy_stream(&self) -> StreamHandle {
        vendor::legacy_stream()
    }

    unsafe fn describe_stream(
        &self,
        stream: StreamHandle,
    ) -> Result<Option<(StreamFlags, Binding)>> {
        let (raw, mut bits, mut priority) = (stream.as_ptr(), 0, 0);
        // SAFETY: the caller passes a live stream, and the other pointers are to live values.
        let binding = unsafe {
            // This is asked first, because the other queries can end a capture.
            if self.is_capturing(stream)? {
                return Ok(None);
            }
            call!(self.(cudaStreamGetFlags | hipStreamGetFlags)(raw, &mut bits))?;
            call!(self.(cudaStreamGetPriority | hipStreamGetPriority)(raw, &mut priority))?;
            vendor::binding_of_stream(self, stream)?
        };
        let flags = StreamFlags {
            priority,
            is_blocking: bits & names::STREAM_NON_BLOCKING == 0,
        };
        Ok(Some((flags, binding)))
    }

    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: the caller passes a live stream, and does not use it again.
        unsafe { call!(self.(cudaStreamDestroy | hipStreamDestroy)(stream.as_ptr())) }
    }

    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        let stream = stream.as_ptr();
        // SAFETY: the caller passes a live stream.
        let result = unsafe { call!(self.(cudaStreamSynchronize | hipStreamSynchronize)(stream)) };
        hip_only!(vendor::flush_printed_text());
        result
    }

    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        let stream = stream.as_ptr();
        // SAFETY: the caller passes a live stream.
        let outcome = unsafe { raw_call!(self.(cudaStreamQuery | hipStreamQuery)(stream)) };
        self.succeeded(outcome, names::NOT_READY)
    }

    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        let (stream, event) = (stream.as_ptr(), event.as_ptr());
        // SAFETY: the caller passes a live stream and a live event.
        unsafe { call!(self.(cudaStreamWaitEvent | hipStreamWaitEvent)(stream, event, 0)) }
    }

    unsafe fn enqueue_callback(
        &self,
        stream: StreamHandle,
        function: HostFunction,
        data: *mut c_void,
    ) -> Result<()> {
        let (stream, function) = (stream.as_ptr(), Some(function));
        // SAFETY: the caller passes a live stream, and a function that the runtime may call with
        // `data` on any thread and that does not unwind.
        unsafe { call!(self.(cudaLaunchHostFunc | hipLaunchHostFunc)(stream, function, data)) }
    }

    fn create_event(&self, flags: EventFlags) -> Result<EventHandle> {
        let bits = vendor::event_bits(flags);
        // SAFETY: the pointer is to a live value.
        let event = output(|event| unsafe {
            call!(self.(cudaEventCreateWithFlags | hipEventCreateWithFlags)(event, bits))
        })?;
        Ok(EventHandle::from_ptr(event))
    }

    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()> {
        // SAFETY: the caller passes a live event, and does not use it again.
        unsafe { call!(self.(cudaEventDestroy | hipEventDestroy)(event.as_ptr())) }
    }

    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        // SAFETY: the caller passes a live stream and a live event, of one device.
        unsafe { call!(self.(cudaEventRecord | hipEventRecord)(event.as_ptr(), stream.as_ptr())) }
    }

    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        // SAFETY: the caller passes a live event.
        unsafe { vendor::wait_for_event(self, event) }
    }

    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool> {
        // SAFETY: the caller passes a live event.
        let outcome = unsafe { raw_call!(self.(cudaEventQuery | hipEventQuery)(event.as_ptr())) };
        self.succeeded(outcome, names::NOT_READY)
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        let (start, end) = (start.as_ptr(), end.as_ptr());
        // SAFETY: the caller passes two live events, and the other pointer is to a live `float`.
        let milliseconds = output(|time| unsafe {
            call!(self.(cudaEventElapsedTime | hipEventElapsedTime)(time, start, end))
        })?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    unsafe fn export_event(&self, event: EventHandle) -> Result<Ticket> {
        // SAFETY: the caller passes a live, exportable event, and the other pointer is to a live
        // struct.
        cuda_only!("shared events", unsafe {
            output(|handle| self.check(self.runtime.cudaIpcGetEventHandle(handle, event.as_ptr())))
                .map(|handle| bytemuck::cast(handle.reserved))
        })
    }

    unsafe fn import_event(&self, ticket: &Ticket) -> Result<EventHandle> {
        // SAFETY: the caller passes a ticket for another process's live event, and the pointer is
        // to a live value.
        cuda_only!("shared events", unsafe {
            let reserved = bytemuck::cast(*ticket);
            let handle = names::IpcEventHandle { reserved };
            output(|event| self.check(self.runtime.cudaIpcOpenEventHandle(event, handle)))
                .map(|event| EventHandle::from_ptr(event))
        })
    }
}
