//! Events, for timing and for ordering that memory alone does not give.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Stream;
use crate::backend::driver::EventHandle;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, during};
use crate::order::{Timeline, release_after};
use crate::recording;

/// A place in a stream, which is complete when all work before it is.
///
/// Work on the same memory is ordered without events, so they are mostly for timing.
pub struct Event {
    context: &'static Context,
    handle: EventHandle,
    /// HIP reads an event's stream whenever it is asked about the event.
    timeline: Arc<Timeline>,
}

impl Stream {
    /// Marks the place behind all work that is queued so far.
    pub fn record_event(&self) -> Result<Event> {
        during("Stream::record_event", || {
            recording::refuse_in_capture(self.timeline(), "an event")?;
            let context = self.context();
            let event = Event {
                context,
                handle: context.call(|driver| driver.create_event(true))?,
                timeline: Arc::clone(self.timeline()),
            };
            // SAFETY: both handles are live.
            self.submit(&mut [], |driver, stream| unsafe {
                driver.record_event(stream, event.handle)
            })?;
            Ok(event)
        })
    }

    /// Makes later work on this stream wait for `event`, of any device of the same backend.
    ///
    /// The host does not wait. Nor does a [staged upload](Self::upload), which follows only the
    /// work that uses its memory.
    pub fn wait_event(&self, event: &Event) -> Result<()> {
        during("Stream::wait_event", || {
            recording::refuse_in_capture(self.timeline(), "waiting for an event")?;
            if event.context.kind != self.context().kind {
                self.context().check_owns("the event", event.context)?;
            }
            event.context.check()?;
            // SAFETY: both handles are live, and the event may be destroyed once the wait is queued.
            self.submit(&mut [], |driver, stream| unsafe {
                driver.enqueue_wait(stream, event.handle)
            })
        })
    }
}

impl Event {
    /// Waits until it is complete.
    pub fn synchronize(&self) -> Result<()> {
        during("Event::synchronize", || {
            self.context
                // SAFETY: the event is live.
                .call(|driver| unsafe { driver.wait_for_event(self.handle) })
        })
    }

    /// Whether it is complete, without waiting.
    pub fn is_complete(&self) -> Result<bool> {
        during("Event::is_complete", || {
            self.context
                // SAFETY: the event is live.
                .call(|driver| unsafe { driver.is_event_complete(self.handle) })
        })
    }

    /// Waits for both events, and gives the device's time from `start` to this one.
    ///
    /// It is an error if this one came first, or if they are of different devices.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        during("Event::elapsed_since", || {
            self.context
                .check_owns("the starting event", start.context)?;
            // SAFETY: both events are live and have timing, and they are complete once waited for.
            let seconds = self.context.call(|driver| unsafe {
                driver.wait_for_event(start.handle)?;
                driver.wait_for_event(self.handle)?;
                driver.seconds_between(start.handle, self.handle)
            })?;
            Duration::try_from_secs_f64(seconds).map_err(|_| {
                let message = format!("the starting event came {:.6} s after this one", -seconds);
                Error::new(ErrorKind::InvalidArgument, message)
            })
        })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let (handle, timeline) = (self.handle, Arc::clone(&self.timeline));
        // SAFETY: this owned the event, and every backend keeps one that queued work still needs.
        release_after(self.context, None, move |driver| unsafe {
            let _outlives_the_event = &timeline;
            driver.destroy_event(handle)
        });
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({:#x} on {})", self.handle.0, self.context)
    }
}
