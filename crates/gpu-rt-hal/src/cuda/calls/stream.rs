//! Streams and events.

use std::ffi::c_void;

use super::Cuda;
use super::sys::{self, cudaError};
use crate::backend::{
    Binding, EventFlags, EventHandle, HostFunction, StreamCalls, StreamFlags, StreamHandle, Ticket,
};
use crate::error::Result;
use crate::status::{check, output};

impl StreamCalls for Cuda {
    fn create_stream(&self, flags: StreamFlags) -> Result<StreamHandle> {
        let bits = if flags.is_blocking {
            sys::cudaStreamDefault
        } else {
            sys::cudaStreamNonBlocking
        };
        let stream = output(|stream| {
            // SAFETY: the pointer is to a live handle.
            self.check(unsafe {
                self.runtime
                    .cudaStreamCreateWithPriority(stream, bits, flags.priority)
            })
        })?;
        Ok(StreamHandle::from_ptr(stream))
    }

    // Null would mean the per-thread stream to a library that was built for that.
    fn legacy_stream(&self) -> StreamHandle {
        StreamHandle::from_ptr(sys::cudaStreamLegacy)
    }

    unsafe fn describe_stream(
        &self,
        stream: StreamHandle,
    ) -> Result<Option<(StreamFlags, Binding)>> {
        let (runtime, stream) = (&self.runtime, stream.as_ptr());
        // First, since the other questions can end a capture.
        let status = output(|status| self.check(runtime.cudaStreamIsCapturing(stream, status)))?;
        if status != sys::cudaStreamCaptureStatus::cudaStreamCaptureStatusNone {
            return Ok(None);
        }
        let bits = output(|bits| self.check(runtime.cudaStreamGetFlags(stream, bits)))?;
        let flags = StreamFlags {
            priority: output(|value| self.check(runtime.cudaStreamGetPriority(stream, value)))?,
            is_blocking: bits & sys::cudaStreamNonBlocking == 0,
        };
        let context = output(|context| check(self.driver.cuStreamGetCtx(stream, context)))?;
        Ok(Some((flags, Binding::from_ptr(context))))
    }

    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()> {
        self.check(self.runtime.cudaStreamDestroy(stream.as_ptr()))
    }

    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        self.check(self.runtime.cudaStreamSynchronize(stream.as_ptr()))
    }

    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        self.succeeded(
            self.runtime.cudaStreamQuery(stream.as_ptr()),
            cudaError::cudaErrorNotReady,
        )
    }

    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        self.check(
            self.runtime
                .cudaStreamWaitEvent(stream.as_ptr(), event.as_ptr(), 0),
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
                .cudaLaunchHostFunc(stream.as_ptr(), Some(function), data),
        )
    }

    fn create_event(&self, flags: EventFlags) -> Result<EventHandle> {
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        let bits = bit(!flags.has_timing, sys::cudaEventDisableTiming)
            | bit(flags.sleeps, sys::cudaEventBlockingSync)
            | bit(flags.is_exportable, sys::cudaEventInterprocess);
        let event = output(|event| {
            // SAFETY: the pointer is to a live handle.
            self.check(unsafe { self.runtime.cudaEventCreateWithFlags(event, bits) })
        })?;
        Ok(EventHandle::from_ptr(event))
    }

    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()> {
        self.check(self.runtime.cudaEventDestroy(event.as_ptr()))
    }

    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        self.check(
            self.runtime
                .cudaEventRecord(event.as_ptr(), stream.as_ptr()),
        )
    }

    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        self.check(self.runtime.cudaEventSynchronize(event.as_ptr()))
    }

    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool> {
        self.succeeded(
            self.runtime.cudaEventQuery(event.as_ptr()),
            cudaError::cudaErrorNotReady,
        )
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        let mut milliseconds = 0.0;
        self.check(self.runtime.cudaEventElapsedTime(
            &mut milliseconds,
            start.as_ptr(),
            end.as_ptr(),
        ))?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    unsafe fn export_event(&self, event: EventHandle) -> Result<Ticket> {
        let handle = output(|handle| {
            self.check(self.runtime.cudaIpcGetEventHandle(handle, event.as_ptr()))
        })?;
        Ok(bytemuck::cast(handle.reserved))
    }

    unsafe fn import_event(&self, ticket: &Ticket) -> Result<EventHandle> {
        let handle = sys::cudaIpcEventHandle_t {
            reserved: bytemuck::cast(*ticket),
        };
        let event = output(|event| self.check(self.runtime.cudaIpcOpenEventHandle(event, handle)))?;
        Ok(EventHandle::from_ptr(event))
    }
}
