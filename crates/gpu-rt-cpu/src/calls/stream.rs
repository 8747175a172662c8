//! Streams and events. An event's handle is the pointer of a `Box<Event>`.

use std::ffi::c_void;
use std::sync::Arc;

use gpu_rt_hal::backend::{
    Binding, EventFlags, EventHandle, HostFunction, HostTask, StreamCalls, StreamFlags,
    StreamHandle, Ticket,
};
use gpu_rt_hal::{Error, Result};

use super::{Cpu, current, current_entry, enqueue, queue_of};
use crate::stream::event::Event;
use crate::stream::queue::{Queue, StreamKind, SyncPoint};
use crate::stream::work::Work;

/// Returns the point at which a stream's queued work has finished. The default stream never has
/// queued work.
///
/// # Safety
///
/// The handle must be the default stream, or a live stream of this backend.
unsafe fn end_of(stream: StreamHandle) -> Option<SyncPoint> {
    // SAFETY: a stream other than the default one is live, as the caller guarantees.
    (stream.0 != 0).then(|| unsafe { queue_of(stream) }.end())
}

/// # Safety
///
/// The handle must be an event of this backend that stays live for `'a`.
unsafe fn event_of<'a>(event: EventHandle) -> &'a Event {
    // SAFETY: a live event's handle points to the `Event` that `handle_of` boxed.
    unsafe { &*event.as_ptr() }
}

fn handle_of(event: Event) -> EventHandle {
    EventHandle::from_ptr(Box::into_raw(Box::new(event)))
}

/// Waits for the point, and then reports any fault of the current device.
fn wait_for(point: Option<SyncPoint>) -> Result<()> {
    point.inspect(SyncPoint::wait);
    current().check()
}

/// Polls the point, and then reports any fault of the current device.
fn is_reached(point: Option<SyncPoint>) -> Result<bool> {
    let is_reached = point.is_none_or(|point| point.is_reached());
    current().check().map(|()| is_reached)
}

impl StreamCalls for Cpu {
    fn create_stream(&self, flags: StreamFlags) -> Result<StreamHandle> {
        let kind = match flags.is_blocking {
            true => StreamKind::Blocking,
            false => StreamKind::Independent,
        };
        let queue = Queue::new(current(), kind);
        Ok(StreamHandle::from_ptr(Arc::into_raw(queue)))
    }

    fn legacy_stream(&self) -> StreamHandle {
        let entry = current_entry();
        let create = || Queue::new(&entry.device, StreamKind::Legacy);
        StreamHandle::from_ptr(Arc::as_ptr(entry.legacy_stream.get_or_init(create)))
    }

    unsafe fn describe_stream(
        &self,
        stream: StreamHandle,
    ) -> Result<Option<(StreamFlags, Binding)>> {
        // SAFETY: the trait requires a live stream that is not the default one.
        let queue = unsafe { queue_of(stream) };
        let flags = StreamFlags {
            priority: 0,
            is_blocking: queue.kind != StreamKind::Independent,
        };
        let is_capturing = queue.with_capture(|_| ()).is_some();
        Ok((!is_capturing).then_some((flags, Binding(queue.device.ordinal))))
    }

    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: this takes back the reference that `create_stream` leaked, and the trait requires
        // that the handle is not used again.
        unsafe { Arc::<Queue>::from_raw(stream.as_ptr()) }.close();
        Ok(())
    }

    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: the trait requires that the stream is live.
        wait_for(unsafe { end_of(stream) })
    }

    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        // SAFETY: the trait requires that the stream is live.
        is_reached(unsafe { end_of(stream) })
    }

    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        // SAFETY: the trait requires that both handles are live.
        let (queue, event) = unsafe { (queue_of(stream), event_of(event)) };
        (event.latest()).map_or(Ok(()), |point| queue.push_wait(point))
    }

    unsafe fn enqueue_callback(
        &self,
        stream: StreamHandle,
        function: HostFunction,
        data: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the trait requires a live stream, and a function that is sound to call with
        // `data` on any thread.
        unsafe { enqueue(stream, Work::Callback(function, data as usize)) }
    }

    unsafe fn enqueue_host_task(&self, stream: StreamHandle, task: HostTask) -> Result<()> {
        // SAFETY: the trait requires a live stream, and the task is a safe closure.
        unsafe { enqueue(stream, Work::Host(task)) }
    }

    fn create_event(&self, flags: EventFlags) -> Result<EventHandle> {
        Event::new(flags).map(handle_of)
    }

    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()> {
        // SAFETY: this takes back the `Box` that `handle_of` leaked, and the trait requires that
        // the handle is not used again. Queued commands own the event's signal separately.
        drop(unsafe { Box::<Event>::from_raw(event.as_ptr()) });
        Ok(())
    }

    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        // SAFETY: the trait requires that both handles are live.
        unsafe { event_of(event).record(&queue_of(stream)) }
    }

    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        // SAFETY: the trait requires that the event is live.
        wait_for(unsafe { event_of(event) }.latest())
    }

    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool> {
        // SAFETY: the trait requires that the event is live.
        is_reached(unsafe { event_of(event) }.latest())
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        let time_of = |event: EventHandle| {
            // SAFETY: the trait requires that both events are live.
            let reached_at = unsafe { event_of(event) }.reached_at();
            reached_at.ok_or_else(|| Error::invalid("the event has no time"))
        };
        let (start, end) = (time_of(start)?, time_of(end)?);
        // One of the two differences saturates to zero.
        Ok((end - start).as_secs_f64() - (start - end).as_secs_f64())
    }

    unsafe fn export_event(&self, event: EventHandle) -> Result<Ticket> {
        // SAFETY: the trait requires that the event is live.
        let ticket = unsafe { event_of(event) }.ticket();
        ticket.ok_or_else(|| Error::invalid("the event cannot be exported"))
    }

    unsafe fn import_event(&self, ticket: &Ticket) -> Result<EventHandle> {
        Event::import(ticket).map(handle_of)
    }
}
