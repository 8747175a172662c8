//! Events, for timing and for ordering that memory alone does not give.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gpu_rt_hal::backend::{Backend, EventFlags, EventHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Feature, Result, during};

use super::Stream;
use crate::api::device::{Device, Ownership};
use crate::runtime::access;
use crate::runtime::context::Context;
use crate::runtime::device::VendorEvent;
use crate::runtime::graph::{self, GraphNode};
use crate::runtime::watcher::{Position, Watch};

/// A place in a stream, which is complete when all work before it is. `&event` can be awaited.
///
/// Work on the same memory is ordered without events, so they are mostly for timing. One that has
/// never been recorded is complete.
///
/// ```
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let start = stream.record_event()?;
/// let zeros = stream.zeroed::<u8>(1 << 20)?;
/// println!("it took {:?}", stream.record_event()?.elapsed_since(&start)?);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub struct Event(Kind);

enum Kind {
    Vendor(Arc<VendorEvent>),
    /// It was recorded in a capture, where it is only an edge.
    Captured(GraphNode),
}

/// How to make an event, for [`Device::event_with`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct EventOptions(EventFlags);

impl Default for EventOptions {
    fn default() -> Self {
        Self(EventFlags {
            has_timing: true,
            ..EventFlags::default()
        })
    }
}

impl EventOptions {
    /// The defaults: it has timing, and a thread that waits for it may spin.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes it cheaper, and of no use to [`Event::elapsed_since`].
    pub fn without_timing(mut self) -> Self {
        self.0.has_timing = false;
        self
    }

    /// Makes a thread that waits for it sleep, which frees a core and wakes later.
    pub fn sleeping(mut self) -> Self {
        self.0.sleeps = true;
        self
    }

    /// Lets other processes [import](Event::export) it, and takes its timing away. It needs
    /// [`Feature::EventSharing`].
    pub fn exportable(mut self) -> Self {
        self.0.is_exportable = true;
        self.without_timing()
    }
}

impl Device {
    /// An event to [record](Stream::record) any number of times.
    pub fn event(&self) -> Result<Event> {
        during("Device::event", || self.event_with(EventOptions::new()))
    }

    /// Like [`event`](Self::event), for one that has no timing, sleeps or can be exported.
    pub fn event_with(&self, EventOptions(flags): EventOptions) -> Result<Event> {
        during("Device::event_with", || {
            if flags.is_exportable {
                self.context().require(Feature::EventSharing)?;
            }
            let handle = self.context().call(|driver| driver.create_event(flags))?;
            Ok(Event::new(self.context(), handle, flags, Ownership::Owned))
        })
    }
}

impl Stream {
    /// Marks the place behind all work that is queued so far, with a new event.
    ///
    /// One that is recorded in a capture can only be [waited for](Self::wait_event) there.
    pub fn record_event(&self) -> Result<Event> {
        during("Stream::record_event", || {
            if let Some(recording) = graph::of(self.timeline()) {
                return self
                    .context()
                    .check()
                    .map(|()| Event(Kind::Captured(recording.node(self.timeline()))));
            }
            let event = self.device.event()?;
            self.record(&event).map(|()| event)
        })
    }

    /// Moves an event of this device to the place behind all work that is queued so far. Waits that
    /// are already queued keep to its earlier place.
    pub fn record(&self, event: &Event) -> Result<()> {
        during("Stream::record", || {
            graph::refuse_in_capture(self.timeline(), "moving an event")?;
            let event = event.vendor()?;
            self.context().check_owns("the event", event.context)?;
            self.record_vendor(event)
        })
    }

    /// The event is this device's, and this thread is not capturing.
    pub(super) fn record_vendor(&self, event: &VendorEvent) -> Result<()> {
        access::submit(self.timeline(), &[], |driver, stream| {
            let mut timeline = lock(&event.timeline);
            // SAFETY: both handles are live.
            unsafe { driver.record_event(stream, event.handle)? };
            event.watch.move_to(Position {
                queue: Arc::as_ptr(self.timeline()).addr(),
                seq: self.timeline().next_seq(),
            });
            *timeline = Some(Arc::clone(self.timeline()));
            Ok(())
        })
    }

    /// Makes later work on this stream wait for `event`, of any device of the same backend.
    ///
    /// The host does not wait. An event from a capture that is still open brings this stream into
    /// that capture.
    pub fn wait_event(&self, event: &Event) -> Result<()> {
        during("Stream::wait_event", || {
            if let Kind::Captured(node) = event.0
                && let Some(recording) = graph::with_node(node)
            {
                return self.join(&recording, &[node]);
            }
            let event = event.vendor()?;
            graph::refuse_in_capture(self.timeline(), "waiting for an event from outside")?;
            if event.context.kind != self.context().kind {
                self.context().check_owns("the event", event.context)?;
            }
            event.context.check()?;
            // SAFETY: both handles are live, and the event may be destroyed once the wait is queued.
            access::submit(self.timeline(), &[], |driver, stream| unsafe {
                let seq = self.timeline().next_seq();
                self.state.unseen_until.fetch_max(seq, Ordering::Relaxed);
                driver.enqueue_wait(stream, event.handle)
            })
        })
    }
}

impl Event {
    pub(crate) fn new(
        context: &'static Context,
        handle: EventHandle,
        flags: EventFlags,
        ownership: Ownership,
    ) -> Self {
        // SAFETY: it runs once nothing holds the event, and every backend keeps one that work still needs.
        let destroy = move |driver: &dyn Backend| unsafe { driver.destroy_event(handle) };
        Self(Kind::Vendor(Arc::new(VendorEvent {
            context,
            handle,
            flags,
            timeline: Mutex::default(),
            is_shared: AtomicBool::new(false),
            release: ownership.into_release(destroy),
            watch: Watch::default(),
        })))
    }

    pub(crate) fn vendor(&self) -> Result<&Arc<VendorEvent>> {
        match &self.0 {
            Kind::Vendor(event) => Ok(event),
            Kind::Captured(_) => Err(Error::new(
                ErrorKind::Capture,
                "the event was recorded in a capture, so only a stream can wait for it, and only there",
            )),
        }
    }

    /// Waits until it is complete. If another thread records it meanwhile, the later recording may count.
    pub fn synchronize(&self) -> Result<()> {
        during("Event::synchronize", || {
            let event = self.vendor()?;
            // SAFETY: the event is live.
            event
                .context
                .call(|driver| unsafe { driver.wait_for_event(event.handle) })
        })
    }

    /// Whether it is complete, without waiting.
    pub fn is_complete(&self) -> Result<bool> {
        during("Event::is_complete", || self.vendor()?.is_complete())
    }

    /// Waits for both events, and gives the device's time from `start` to this one.
    ///
    /// It is an error if this one came first, or if they are of different devices.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        during("Event::elapsed_since", || {
            let (start, end) = (start.vendor()?, self.vendor()?);
            end.context.check()?;
            end.context
                .check_owns("the starting event", start.context)?;
            let may_be_recorded = |event: &VendorEvent| {
                event.is_shared.load(Ordering::Relaxed) || lock(&event.timeline).is_some()
            };
            if ![start, end]
                .iter()
                .all(|event| event.flags.has_timing && may_be_recorded(event))
            {
                return Err(Error::invalid(
                    "both events must have timing, and have been recorded",
                ));
            }
            // SAFETY: both events are live, and they are complete once waited for.
            let seconds = end.context.call(|driver| unsafe {
                driver.wait_for_event(start.handle)?;
                driver.wait_for_event(end.handle)?;
                driver.seconds_between(start.handle, end.handle)
            })?;
            Duration::try_from_secs_f64(seconds).map_err(|_| {
                Error::invalid(format!(
                    "the starting event came {:.6} s after this one",
                    -seconds
                ))
            })
        })
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Vendor(event) => write!(f, "Event({:#x} on {})", event.handle.0, event.context),
            Kind::Captured(_) => f.write_str("Event(in a capture)"),
        }
    }
}
