//! Streams and events.

use std::ffi::c_void;
use std::sync::Arc;

use gpu_rt_hal::backend::{
    Binding, EventFlags, EventHandle, HostFunction, HostTask, StreamCalls, StreamFlags,
    StreamHandle, Ticket,
};
use gpu_rt_hal::{Error, Result};

use super::{Cpu, borrow};
use crate::event::{Event, Moment};
use crate::queue::{Queue, Role};
use crate::work::Work;

/// # Safety
///
/// The stream is live, or the default one.
unsafe fn end_of(stream: StreamHandle) -> Option<Moment> {
    (stream.0 != 0).then(|| borrow::<Queue>(stream.as_ptr()).end())
}

/// # Safety
///
/// The event is live.
unsafe fn moment_of(event: EventHandle) -> Option<Moment> {
    borrow::<Event>(event.as_ptr()).moment()
}

fn handle_of(event: Event) -> EventHandle {
    EventHandle::from_ptr(Arc::into_raw(Arc::new(event)))
}

impl Cpu {
    fn wait_for(&self, moment: Option<Moment>) -> Result<()> {
        moment.inspect(Moment::wait);
        self.current().check()
    }

    fn is_reached(&self, moment: Option<Moment>) -> Result<bool> {
        let is_reached = moment.is_none_or(|moment| moment.is_reached());
        self.current().check().map(|()| is_reached)
    }
}

impl StreamCalls for Cpu {
    fn create_stream(&self, flags: StreamFlags) -> Result<StreamHandle> {
        let role = if flags.is_blocking {
            Role::Blocking
        } else {
            Role::Independent
        };
        Ok(StreamHandle::from_ptr(Arc::into_raw(Queue::new(
            self.current(),
            role,
        ))))
    }

    fn legacy_stream(&self) -> StreamHandle {
        let device = self.current();
        StreamHandle::from_ptr(Arc::as_ptr(
            device
                .legacy
                .get_or_init(|| Queue::new(device, Role::Legacy)),
        ))
    }

    unsafe fn describe_stream(
        &self,
        stream: StreamHandle,
    ) -> Result<Option<(StreamFlags, Binding)>> {
        let queue = borrow::<Queue>(stream.as_ptr());
        let flags = StreamFlags {
            priority: 0,
            is_blocking: queue.role != Role::Independent,
        };
        let is_capturing = queue.with_capture(|_| ()).is_some();
        Ok((!is_capturing).then_some((flags, Binding(queue.device.ordinal))))
    }

    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()> {
        Arc::<Queue>::from_raw(stream.as_ptr()).close();
        Ok(())
    }

    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        self.wait_for(end_of(stream))
    }

    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        self.is_reached(end_of(stream))
    }

    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        moment_of(event).map_or(Ok(()), |moment| {
            borrow::<Queue>(stream.as_ptr()).push_wait(moment)
        })
    }

    unsafe fn enqueue_callback(
        &self,
        stream: StreamHandle,
        function: HostFunction,
        data: *mut c_void,
    ) -> Result<()> {
        self.enqueue(stream, Work::Callback(function, data as usize))
    }

    unsafe fn enqueue_host_task(&self, stream: StreamHandle, task: HostTask) -> Result<()> {
        self.enqueue(stream, Work::Host(task))
    }

    fn create_event(&self, flags: EventFlags) -> Result<EventHandle> {
        Event::new(flags).map(handle_of)
    }

    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()> {
        drop(Arc::<Event>::from_raw(event.as_ptr()));
        Ok(())
    }

    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        borrow::<Event>(event.as_ptr()).record(&borrow(stream.as_ptr()))
    }

    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        self.wait_for(moment_of(event))
    }

    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool> {
        self.is_reached(moment_of(event))
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        let time_of = |event: EventHandle| {
            let reached_at = borrow::<Event>(event.as_ptr()).reached_at();
            reached_at.ok_or_else(|| Error::invalid("the event has no time"))
        };
        let (start, end) = (time_of(start)?, time_of(end)?);
        // One of the two differences saturates to zero.
        Ok((end - start).as_secs_f64() - (start - end).as_secs_f64())
    }

    unsafe fn export_event(&self, event: EventHandle) -> Result<Ticket> {
        let ticket = borrow::<Event>(event.as_ptr()).ticket();
        ticket.ok_or_else(|| Error::invalid("the event cannot be exported"))
    }

    unsafe fn import_event(&self, ticket: &Ticket) -> Result<EventHandle> {
        Event::import(ticket).map(handle_of)
    }
}
