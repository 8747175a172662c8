//! Streams and events.

use std::ffi::c_void;

use super::sys::{self, hipError_t};
use super::{Hip, distrusted};
use crate::backend::{
    Binding, EventFlags, EventHandle, HostFunction, StreamCalls, StreamFlags, StreamHandle, Ticket,
};
use crate::error::Result;
use crate::status::output;
use crate::sync::poll_until;

/// The runtime leaves what kernels print in C's buffer.
pub(super) fn flush_printed_text() {
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            static mut stdout: *mut libc::FILE;
        }
        // SAFETY: it is C's own stream, which the call locks.
        unsafe { libc::fflush(stdout) };
    }
}

impl StreamCalls for Hip {
    fn create_stream(&self, flags: StreamFlags) -> Result<StreamHandle> {
        let bits = if flags.is_blocking {
            sys::hipStreamDefault
        } else {
            sys::hipStreamNonBlocking
        };
        let stream = output(|stream| {
            // SAFETY: the pointer is to a live handle.
            self.check(unsafe {
                self.runtime
                    .hipStreamCreateWithPriority(stream, bits, flags.priority)
            })
        })?;
        Ok(StreamHandle::from_ptr(stream))
    }

    // Every release takes null for it, and only later ones `hipStreamLegacy`.
    fn legacy_stream(&self) -> StreamHandle {
        StreamHandle(0)
    }

    unsafe fn describe_stream(
        &self,
        stream: StreamHandle,
    ) -> Result<Option<(StreamFlags, Binding)>> {
        let (runtime, stream) = (&self.runtime, stream.as_ptr());
        let status = output(|status| self.check(runtime.hipStreamIsCapturing(stream, status)))?;
        if status != sys::hipStreamCaptureStatus::hipStreamCaptureStatusNone {
            return Ok(None);
        }
        let bits = output(|bits| self.check(runtime.hipStreamGetFlags(stream, bits)))?;
        let flags = StreamFlags {
            priority: output(|value| self.check(runtime.hipStreamGetPriority(stream, value)))?,
            is_blocking: bits & sys::hipStreamNonBlocking == 0,
        };
        let device = output(|device| self.check(runtime.hipStreamGetDevice(stream, device)))?;
        Ok(Some((flags, Binding(device as usize))))
    }

    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()> {
        self.check(self.runtime.hipStreamDestroy(stream.as_ptr()))
    }

    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        let outcome = self.check(self.runtime.hipStreamSynchronize(stream.as_ptr()));
        flush_printed_text();
        outcome
    }

    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        self.succeeded(
            self.runtime.hipStreamQuery(stream.as_ptr()),
            hipError_t::hipErrorNotReady,
        )
    }

    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        self.check(
            self.runtime
                .hipStreamWaitEvent(stream.as_ptr(), event.as_ptr(), 0),
        )
    }

    unsafe fn enqueue_callback(
        &self,
        stream: StreamHandle,
        function: HostFunction,
        data: *mut c_void,
    ) -> Result<()> {
        self.check(
            self.runtime
                .hipLaunchHostFunc(stream.as_ptr(), Some(function), data),
        )
    }

    fn create_event(&self, flags: EventFlags) -> Result<EventHandle> {
        let bits = match flags.has_timing {
            true => sys::hipEventDefault,
            false => sys::hipEventDisableTiming,
        };
        let event = output(|event| {
            // SAFETY: the pointer is to a live handle.
            self.check(unsafe { self.runtime.hipEventCreateWithFlags(event, bits) })
        })?;
        Ok(EventHandle::from_ptr(event))
    }

    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()> {
        self.check(self.runtime.hipEventDestroy(event.as_ptr()))
    }

    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        self.check(self.runtime.hipEventRecord(event.as_ptr(), stream.as_ptr()))
    }

    // `hipEventSynchronize` would block other threads' queries of the event, and their streams' waits.
    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        poll_until(|| self.is_event_complete(event))
    }

    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool> {
        self.succeeded(
            self.runtime.hipEventQuery(event.as_ptr()),
            hipError_t::hipErrorNotReady,
        )
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        let mut milliseconds = 0.0;
        self.check(self.runtime.hipEventElapsedTime(
            &mut milliseconds,
            start.as_ptr(),
            end.as_ptr(),
        ))?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    unsafe fn export_event(&self, _: EventHandle) -> Result<Ticket> {
        distrusted("shared events")
    }

    unsafe fn import_event(&self, _: &Ticket) -> Result<EventHandle> {
        distrusted("shared events")
    }
}
