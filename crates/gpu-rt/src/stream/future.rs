//! Waiting without blocking a thread, under any executor.

use std::fmt;
use std::future::{Future, IntoFuture};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, ready};
use std::time::{Duration, Instant};

use bytemuck::Pod;

use super::{CopySource, Event, EventOptions, Stream};
use crate::context::Context;
use crate::device::event::VendorEvent;
use crate::error::{Error, Result, during};
use crate::exit;
use crate::memory::PinnedBuffer;
use crate::recording;
use crate::sync::lock;
use crate::transfer;
use crate::watcher::Watch;

/// The first poll asks for this long, since a short kernel ends sooner than a thread wakes.
const EAGERNESS: Duration = Duration::from_micros(30);
/// Or for this long, if the stream's last wait took less than twice that.
const EAGERNESS_AFTER_SHORT_WAIT: Duration = Duration::from_micros(150);

/// The future of a stream's work or of an event: what `(&stream).await` and `(&event).await` wait for.
///
/// It works under any executor, borrows nothing, and resolves to an error if the device is lost.
/// Dropping or forgetting it does not affect the work.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Completion {
    operation: &'static str,
    watch: Result<Arc<Watch>>,
    /// The stream whose callbacks' panics it reports.
    stream: Option<Stream>,
    first_poll: Option<Instant>,
}

/// The future of [`Stream::download_async`].
#[must_use = "futures do nothing unless they are awaited"]
pub struct Download<T> {
    completion: Completion,
    landing: Option<PinnedBuffer<T>>,
}

fn watch(
    context: &'static Context,
    is_over: impl Fn() -> Result<bool> + Send + Sync + 'static,
) -> Arc<Watch> {
    Arc::new(Watch {
        context,
        is_over: Box::new(is_over),
        waker: Mutex::default(),
    })
}

impl Stream {
    /// A future of all work that is queued so far, and of none that is queued later.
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
        self.completion_of("Stream::completion", Ok(()))
    }

    /// Queues a download now, in its place among other work, and gives a future of the `Vec`.
    ///
    /// The source may be changed or dropped at once. The future holds pinned memory of the same
    /// size, from which its last poll makes the `Vec`.
    pub fn download_async<T: Pod>(&self, from: impl CopySource<T>) -> Download<T> {
        let from = from.source();
        let landing = recording::refuse_in_capture(self.timeline(), "a download").and_then(|()| {
            // SAFETY: it is read only after the copy, which writes all of it.
            let mut landing = unsafe { self.device.uninit_pinned(from.len())? };
            self.copy(from, &mut landing).map(|()| landing)
        });
        Download {
            completion: self.completion_of(
                "Stream::download_async",
                landing.as_ref().map(drop).map_err(Error::clone),
            ),
            landing: landing.ok(),
        }
    }

    /// A future has an event to itself, since the timeline's are moved on when it has too many.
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

    fn completion_of(&self, operation: &'static str, queued: Result<()>) -> Completion {
        let watch = queued.and_then(|()| {
            recording::refuse_in_capture(self.timeline(), "waiting for the stream")?;
            self.context().check()?;
            let (work, event) = (self.timeline().latest(), self.event_for_future()?);
            self.record_vendor(&event)?;
            Ok(watch(self.context(), move || {
                let is_complete = event.is_complete()?;
                if is_complete {
                    work.timeline.reach(work.tick);
                }
                Ok(is_complete)
            }))
        });
        Completion {
            operation,
            watch,
            stream: Some(self.clone()),
            first_poll: None,
        }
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
    /// A future of its being complete. If it is recorded again meanwhile, that place counts.
    pub fn completion(&self) -> Completion {
        let watch = self
            .vendor()
            .cloned()
            .map(|event| watch(event.context, move || event.is_complete()));
        Completion {
            operation: "Event::completion",
            watch,
            stream: None,
            first_poll: None,
        }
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
    fn is_over(&mut self, waker: &task::Waker) -> Result<bool> {
        let watch = self.watch.as_ref().map_err(Error::clone)?;
        let is_new = self.first_poll.is_none();
        let first_poll = *self.first_poll.get_or_insert_with(Instant::now);
        let was_short = self
            .stream
            .as_ref()
            .map(|stream| &stream.state.last_wait_was_short);
        let eagerness = match was_short.is_some_and(|was_short| was_short.load(Relaxed)) {
            true => EAGERNESS_AFTER_SHORT_WAIT,
            false => EAGERNESS,
        };
        let note = |is_short| was_short.inspect(|was_short| was_short.store(is_short, Relaxed));
        while !(watch.is_over)()? {
            if (!is_new || first_poll.elapsed() >= eagerness) && !exit::is_on_this_thread() {
                note(false);
                return watch.wake_when_over(waker).map(|()| false);
            }
            std::hint::spin_loop();
        }
        note(first_poll.elapsed() < 2 * EAGERNESS_AFTER_SHORT_WAIT);
        self.stream
            .as_ref()
            .map_or(Ok(()), |stream| stream.timeline().report_panic())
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

impl<T: Pod> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<Vec<T>>> {
        ready!(Pin::new(&mut self.completion).poll(task))?;
        Poll::Ready(during(self.completion.operation, || {
            let landing = self
                .landing
                .take()
                .ok_or_else(|| Error::invalid("the future has already given its result"))?;
            let mut values = transfer::vec_with_room(landing.len())?;
            values.extend_from_slice(&landing.read()?);
            Ok(values)
        }))
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Completion({})", self.operation)
    }
}

impl<T: Pod> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Download").field(&self.landing).finish()
    }
}
