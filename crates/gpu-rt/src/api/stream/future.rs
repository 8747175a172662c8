//! Futures for streams and events, which wait without blocking a thread, under any executor.

use std::fmt;
use std::future::{Future, IntoFuture};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{self, Poll};
use std::time::{Duration, Instant};

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Result, during, exit};

use super::{Event, EventOptions, Stream};
use crate::runtime::device::VendorEvent;
use crate::runtime::graph;
use crate::runtime::order::Use;
use crate::runtime::watcher::Waiter;

/// How long a future's first poll spins, since a short kernel ends sooner than a thread can wake.
const SPIN_TIME: Duration = Duration::from_micros(30);
/// How long the first poll spins if the stream's last wait took less than twice this time.
const SPIN_TIME_AFTER_SHORT_WAIT: Duration = Duration::from_micros(150);

/// A future that resolves when a stream's work or an event is complete.
///
/// [`Stream::completion`] and [`Event::completion`] return it, and awaiting a `&Stream` or an event
/// uses it. It works under any executor, borrows nothing, and resolves to an error if the device is
/// lost. Dropping or forgetting it does not affect the work.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Completion {
    operation: &'static str,
    /// What to wait for, or the error to return if the wait could not be set up.
    wait: Result<(Awaited, Waiter)>,
    /// The awaited stream, whose callbacks' panics the future reports. `None` for an event.
    stream: Option<Stream>,
    first_poll: Option<Instant>,
}

/// An event, and the work that is complete when it is, if that is known.
#[derive(Clone)]
pub(super) struct Awaited {
    event: Arc<VendorEvent>,
    work: Option<Use>,
}

impl Awaited {
    /// Returns whether the event is complete, without blocking. If it is, marks the work as
    /// complete on its timeline.
    pub(super) fn is_over(&self) -> Result<bool> {
        let Self { event, work } = self;
        let is_complete = event.is_complete()?;
        if let Some(work) = work.as_ref().filter(|_| is_complete) {
            work.timeline.reach(work.seq);
        }
        Ok(is_complete)
    }

    pub(super) fn waiter(&self) -> Waiter {
        Waiter::new(self.event.clone())
    }
}

impl Stream {
    /// Returns a future that resolves when all work queued on this stream so far is complete. It
    /// does not wait for work that is queued later.
    ///
    /// ```
    /// # async fn example(stream: gpu_rt::Stream) -> gpu_rt::Result<()> {
    /// let buffer = stream.zeroed::<u32>(2)?;
    /// stream.completion().await?;
    /// assert_eq!(stream.download_async(&buffer).await?, [0, 0]);
    /// # Ok(())
    /// # }
    /// ```
    pub fn completion(&self) -> Completion {
        Completion::new("Stream::completion", self.awaited(), Some(self))
    }

    /// Returns an event that no other future uses, reusing the last one if it is free.
    ///
    /// A future cannot use the timeline's events, which are recorded again when there are too many.
    fn event_for_future(&self) -> Result<Arc<VendorEvent>> {
        let mut last = lock(&self.state.awaited_event);
        if let Some(unused) = last.as_ref().filter(|event| Arc::strong_count(event) == 1) {
            return Ok(Arc::clone(unused));
        }
        let event = self
            .device
            .event_with(EventOptions::new().without_timing())?;
        Ok(Arc::clone(last.insert(Arc::clone(event.vendor()?))))
    }

    /// Records an event after all work that is queued so far, for a future to wait for.
    pub(super) fn awaited(&self) -> Result<Awaited> {
        graph::refuse_in_capture(self.timeline(), "waiting for the stream")?;
        self.context().check()?;
        let (work, event) = (Some(self.timeline().latest()), self.event_for_future()?);
        self.record_vendor(&event)?;
        Ok(Awaited { event, work })
    }
}

impl IntoFuture for &Stream {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        self.completion()
    }
}

impl Event {
    /// Returns a future that resolves when the event is complete.
    ///
    /// If the event is recorded again meanwhile, the future waits for the new recording.
    pub fn completion(&self) -> Completion {
        let awaited = self
            .vendor()
            .cloned()
            .map(|event| Awaited { event, work: None });
        Completion::new("Event::completion", awaited, None)
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        self.completion()
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        self.completion()
    }
}

impl Completion {
    pub(super) fn new(
        operation: &'static str,
        awaited: Result<Awaited>,
        stream: Option<&Stream>,
    ) -> Self {
        Self {
            operation,
            wait: awaited.map(|awaited| {
                let waiter = awaited.waiter();
                (awaited, waiter)
            }),
            stream: stream.cloned(),
            first_poll: None,
        }
    }

    /// Returns whether the wait is over, and if not, arranges for `waker` to be woken.
    ///
    /// The first poll spins briefly. A poll in an exit handler spins to the end, since the thread
    /// that wakes futures has stopped by then.
    fn is_over(&mut self, waker: &task::Waker) -> Result<bool> {
        let (awaited, waiter) = self.wait.as_mut().map_err(|error| error.clone())?;
        let is_new = self.first_poll.is_none();
        let first_poll = *self.first_poll.get_or_insert_with(Instant::now);
        let was_short = self
            .stream
            .as_ref()
            .map(|stream| &stream.state.last_wait_was_short);
        let spin_time = match was_short.is_some_and(|was_short| was_short.load(Relaxed)) {
            true => SPIN_TIME_AFTER_SHORT_WAIT,
            false => SPIN_TIME,
        };
        let note = |is_short| was_short.inspect(|was_short| was_short.store(is_short, Relaxed));
        while !awaited.is_over()? {
            if (!is_new || first_poll.elapsed() >= spin_time) && !exit::is_on_this_thread() {
                note(false);
                return waiter.wake_when_over(waker).map(|()| false);
            }
            std::hint::spin_loop();
        }
        note(first_poll.elapsed() < 2 * SPIN_TIME_AFTER_SHORT_WAIT);
        self.stream
            .as_ref()
            .map_or(Ok(()), |stream| stream.timeline().take_failure())
            .map(|()| true)
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        match during(self.operation, || self.is_over(task.waker())) {
            Ok(false) => Poll::Pending,
            result => Poll::Ready(result.map(drop)),
        }
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Completion({})", self.operation)
    }
}
