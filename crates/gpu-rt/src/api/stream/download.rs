//! Asynchronous downloads.
//!
//! The stream copies the source to a *bounce buffer*, in order with its other work. A small bounce
//! buffer is pinned, and the future's last poll copies it into the `Vec`. A large one is on the
//! device if there is room, and a background thread downloads it.

use std::fmt;
use std::future::Future;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{self, Poll, Waker, ready};

use bytemuck::Pod;
use gpu_rt_hal::backend::{Cuboid, Home};
use gpu_rt_hal::{Error, ErrorKind, MemoryKind, Result, during, exit, process};

use super::background::{Job, Output, Work};
use super::{Completion, CopySource, Stream};
use crate::api::device::Device;
use crate::api::memory::{Buffer, Window};
use crate::runtime::alloc::{Allocation, Want};
use crate::runtime::context::Context;
use crate::runtime::graph;
use crate::runtime::order::{Use, after};
use crate::runtime::reaper::{Kind, Progress};
use crate::runtime::transfer::{self, SMALL_BYTES};
use crate::runtime::watcher::Waiter;

const OPERATION: &str = "Stream::download_async";
/// The most pinned memory that the small bounce buffers of all futures may take together.
const PINNED_BUDGET: usize = 16 << 20;
/// The bounce buffers on a device may together take its total memory divided by this.
const BUDGET_DIVISOR: usize = 16;

/// How much of `PINNED_BUDGET` is in use.
static PINNED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The future that [`Stream::download_async`] returns. It resolves to the downloaded elements.
///
/// It works under any executor, and borrows nothing.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Download<T> {
    completion: Completion,
    /// `None` once the future has returned its result, or if the download could not be queued.
    reader: Option<Reader>,
    element: PhantomData<fn() -> T>,
}

/// Where the bounce buffer is copied into the `Vec`.
enum Reader {
    /// In the poll that finds the copy to the bounce buffer complete.
    LastPoll {
        /// The lock only makes the future `Sync`.
        work: Mutex<Work>,
        _share: Share,
    },
    /// On a background thread.
    Background {
        job: Arc<Job>,
        context: &'static Context,
        /// Starts the job once the copy to the bounce buffer is complete.
        _starter: Waiter,
    },
}

/// A number of bytes that count against a budget until this is dropped.
struct Share(&'static AtomicUsize, usize);

impl Share {
    /// Adds `bytes` to `used`, or returns `None` if that would exceed `budget`.
    fn take(used: &'static AtomicUsize, budget: usize, bytes: usize) -> Option<Self> {
        let add = |used| (bytes <= budget - used).then(|| used + bytes);
        let is_taken = used.fetch_update(Relaxed, Relaxed, add).is_ok();
        is_taken.then(|| Self(used, bytes))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

/// A [`Share`] that is returned only once some work is complete.
///
/// A dropped future's bounce buffer stays allocated until the copy to it is complete, so it must
/// count against the device's budget for as long.
struct ShareUntil(Option<Share>, Use);

impl Drop for ShareUntil {
    fn drop(&mut self) {
        let Self(share, copy) = self;
        if !process::is_forked() && !copy.is_complete() {
            let (mut share, context) = (share.take(), copy.timeline.context);
            after(context, Kind::Memory, [copy.clone()], move |_| {
                share.take();
                Progress::Done
            });
        }
    }
}

/// A `Vec` that the background thread can return even if `T` is not `Send`.
struct Elements<T: Pod>(Vec<T>);

// SAFETY: a `Pod` is only its bytes, which safe code can already cast to `u8` and send.
unsafe impl<T: Pod> Send for Elements<T> {}

/// Waits for the copy to the bounce buffer, and copies the buffer into a new `Vec`.
fn read<T: Pod>(device: &Device, bounce: &Buffer<T>) -> Output {
    let mut values = transfer::vec_with_room::<T>(bounce.len())?;
    let region = bounce.view().region();
    let from = region.cuboid();
    let to = Cuboid::packed(Home::Host, values.as_mut_ptr() as usize, from.size);
    // SAFETY: `to` is the new `Vec`'s capacity, and has the bounce buffer's size. `run` first
    // waits for the copy that filled the bounce buffer, and on success writes every element. Any
    // bytes are a valid `Pod`.
    unsafe {
        device.0.staging.run(to, from, region.read())?;
        values.set_len(bounce.len());
    }
    Ok(Box::new(Elements(values)))
}

impl Stream {
    /// Queues a download, and returns a future that resolves to the elements in a new `Vec`.
    ///
    /// The download takes its place on the stream at this call, not when the future is first
    /// polled. The future holds its own copy of the data, so the source may be changed or dropped
    /// at once. Awaiting the future reports any error. This cannot be called in a capture.
    ///
    /// Where the future keeps its copy depends on the size:
    ///
    /// - Up to 1 MiB is kept in pinned memory, of which all futures together take at most 16 MiB.
    /// - Otherwise the copy is kept on the device, and a background thread fills the `Vec`. All
    ///   futures together take at most a sixteenth of the device's memory, and none takes more than
    ///   half of what is free.
    /// - Beyond those limits, pinned memory is allocated for just this download, which makes the
    ///   call slow.
    pub fn download_async<T: Pod>(&self, from: impl CopySource<T>) -> Download<T> {
        (self.start_download(from.source())).unwrap_or_else(|error| Download {
            completion: Completion::new(OPERATION, Err(error), None),
            reader: None,
            element: PhantomData,
        })
    }

    /// Queues the copy to a bounce buffer, and chooses which thread will read that buffer.
    fn start_download<T: Pod>(&self, from: Window<'_, T>) -> Result<Download<T>> {
        graph::refuse_in_capture(self.timeline(), "a download")?;
        let (len, bytes) = (from.len(), Allocation::bytes_for::<T>(from.len())?);
        let share = (bytes <= SMALL_BYTES)
            .then(|| Share::take(&PINNED_BYTES, PINNED_BUDGET, bytes))
            .flatten();
        let (mut bounce, device_share) = match share {
            Some(_) => (
                Buffer::new(self.device.0.allocate_pinned(bytes)?, len),
                None,
            ),
            None => self.large_bounce(len, bytes)?,
        };
        self.copy(from, &mut bounce)?;
        let device_share =
            device_share.map(|share| ShareUntil(Some(share), self.timeline().latest()));
        let (awaited, device, context) = (self.awaited()?, self.device.clone(), self.context());
        let reader = match share {
            Some(_share) => Reader::LastPoll {
                work: Mutex::new(Box::new(move || read(&device, &bounce))),
                _share,
            },
            None => {
                let (mut _starter, copied) = (awaited.waiter(), awaited.clone());
                let job = Job::new(Box::new(move || {
                    let _share = device_share;
                    context.call(|driver| driver.ignore_other_captures())?;
                    // This marks the copy as complete on its timeline, so that `read` does not wait
                    // for the stream's later work.
                    copied.is_over()?;
                    read(&device, &bounce)
                }));
                _starter.wake_when_over(&Waker::from(Arc::clone(&job)))?;
                Reader::Background {
                    job,
                    context,
                    _starter,
                }
            }
        };
        Ok(Download {
            completion: Completion::new(OPERATION, Ok(awaited), Some(self)),
            reader: Some(reader),
            element: PhantomData,
        })
    }

    /// Allocates an uninitialised bounce buffer on the device, and returns it with its share of the
    /// device's budget. If there is no room, allocates uncached pinned memory, which needs no
    /// share.
    fn large_bounce<T: Pod>(&self, len: usize, bytes: usize) -> Result<(Buffer<T>, Option<Share>)> {
        let device = self.device.0;
        let (stats, total) = (device.device_pool.stats(), device.properties.total_memory);
        let cached = stats.reserved_bytes.saturating_sub(stats.used_bytes);
        // The program needs room for its own buffers, even on a device that is nearly full.
        if let Some(share) = Share::take(&device.bounce_bytes, total / BUDGET_DIVISOR, bytes)
            && (bytes <= cached || bytes <= (cached + self.device.available_memory()?) / 2)
        {
            match self.allocate(len, Want::Any) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                result => return Ok((result?, Some(share))),
            }
        }
        let allocation = device.allocate_uncached(MemoryKind::Pinned, bytes, |driver, bytes| {
            driver.allocate_memory(MemoryKind::Pinned, bytes)
        })?;
        Ok((Buffer::new(allocation, len), None))
    }
}

impl Reader {
    /// Returns the download's result, doing the read on this thread if no other has begun it.
    fn finish(self) -> Option<Output> {
        match self {
            Self::LastPoll { work, _share } => {
                Some(work.into_inner().unwrap_or_else(PoisonError::into_inner)())
            }
            Self::Background { job, .. } => job.finish(),
        }
    }
}

impl<T: Pod> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<Vec<T>>> {
        // In an exit handler the background threads have stopped, so `finish` runs the job on this
        // thread.
        if let Some(Reader::Background { job, context, .. }) = &self.reader
            && !exit::is_on_this_thread()
        {
            during(OPERATION, || context.check())?;
            ready!(job.poll_done(task.waker()));
        }
        ready!(Pin::new(&mut self.completion).poll(task))?;
        Poll::Ready(during(OPERATION, || {
            let output = self.reader.take().and_then(Reader::finish).transpose()?;
            let elements = output.and_then(|output| output.downcast::<Elements<T>>().ok());
            (elements.map(|elements| elements.0))
                .ok_or_else(|| Error::invalid("the future has already given its result"))
        }))
    }
}

impl<T: Pod> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Download<{}>", std::any::type_name::<T>())
    }
}
