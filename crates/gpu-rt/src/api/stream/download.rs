//! Downloads that are awaited.
//!
//! The source is copied to a landing buffer, in its place on the stream. A small landing is pinned, and
//! the last poll reads it. Any other is on the device, and a background thread downloads it.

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
/// The most that the small landings of all futures may pin together.
const PINNED_BUDGET: usize = 16 << 20;
/// The landings on a device may together take one of this many parts of its memory.
const DEVICE_PARTS: usize = 16;

static PINNED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The future of [`Stream::download_async`].
#[must_use = "futures do nothing unless they are awaited"]
pub struct Download<T> {
    completion: Completion,
    /// None once it has given its result, or if the call failed.
    reader: Option<Reader>,
    element: PhantomData<fn() -> T>,
}

/// What makes the `Vec` from the landing.
enum Reader {
    LastPoll {
        /// The lock only makes the future `Sync`.
        work: Mutex<Work>,
        _share: Share,
    },
    Background {
        job: Arc<Job>,
        context: &'static Context,
        /// Wakes the job once the landing is complete.
        _starter: Waiter,
    },
}

/// Some bytes of a budget.
struct Share(&'static AtomicUsize, usize);

impl Share {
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

/// A dropped future's landing stays until the copy to it is done, and so must its share of the device.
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

struct Elements<T: Pod>(Vec<T>);

// SAFETY: a `Pod` is only its bytes, which safe code can already cast to `u8` and send.
unsafe impl<T: Pod> Send for Elements<T> {}

fn read<T: Pod>(device: &Device, bounce: &Buffer<T>) -> Output {
    let mut values = transfer::vec_with_room::<T>(bounce.len())?;
    let region = bounce.view().region();
    let from = region.cuboid();
    let to = Cuboid::packed(Home::Host, values.as_mut_ptr() as usize, from.size);
    // SAFETY: the `Vec` has room for the landing. Either route waits for the copy that wrote all of that,
    // and on success writes all of the room. Any bytes are a valid `Pod`.
    unsafe {
        match from.home {
            _ if region.bytes == 0 => {}
            Home::Host => region.read().perform_on_host(|| {
                from.copy_on_host(to);
                Ok(())
            })?,
            _ => device.0.staging.run(to, from, region.read())?,
        }
        values.set_len(bounce.len());
    }
    Ok(Box::new(Elements(values)))
}

impl Stream {
    /// Queues a download now, in its place among other work, and gives a future of the `Vec`.
    ///
    /// The source may be changed or dropped at once, since the future holds a copy. Up to 1 MiB that is
    /// in pinned memory, of which all futures together take at most 16 MiB. Otherwise it is on the
    /// device, and a background thread makes the `Vec`. All futures together take at most a sixteenth
    /// of a device's memory, and none over half of what is free. A copy beyond that is pinned until the
    /// download is over, which makes this call slow.
    pub fn download_async<T: Pod>(&self, from: impl CopySource<T>) -> Download<T> {
        (self.start_download(from.source())).unwrap_or_else(|error| Download {
            completion: Completion::new(OPERATION, Err(error), None),
            reader: None,
            element: PhantomData,
        })
    }

    fn start_download<T: Pod>(&self, from: Window<'_, T>) -> Result<Download<T>> {
        graph::refuse_in_capture(self.timeline(), "a download")?;
        let (len, bytes) = (from.len(), Allocation::bytes_for::<T>(from.len())?);
        let share = (bytes <= SMALL_BYTES)
            .then(|| Share::take(&PINNED_BYTES, PINNED_BUDGET, bytes))
            .flatten();
        let (mut bounce, device_share) = match share {
            Some(_) => (self.small_bounce(len, bytes)?, None),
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
                let (mut _starter, landed) = (awaited.waiter(), awaited.clone());
                let job = Job::new(Box::new(move || {
                    let _share = device_share;
                    context.call(|driver| driver.ignore_other_captures())?;
                    // This tells the timeline, so that the read does not wait for the stream's later work.
                    landed.is_over()?;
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

    /// No landing is initialised.
    fn small_bounce<T: Pod>(&self, len: usize, bytes: usize) -> Result<Buffer<T>> {
        let allocation = self.device.0.pinned.allocate(bytes, Want::Idle)?;
        // Its block is reclaimed when an event shows that the copy is done.
        allocation.usage().is_shared = true;
        Ok(Buffer::new(allocation, len))
    }

    /// It has a share if it is on the device.
    fn large_bounce<T: Pod>(&self, len: usize, bytes: usize) -> Result<(Buffer<T>, Option<Share>)> {
        let device = self.device.0;
        let (stats, total) = (device.device_pool.stats(), device.properties.total_memory);
        let cached = stats.reserved_bytes.saturating_sub(stats.used_bytes);
        // The program needs room for its own buffers, even on a device that is nearly full.
        if let Some(share) = Share::take(&device.bounce_bytes, total / DEVICE_PARTS, bytes)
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
        // In an exit handler no other thread works any more, so this one runs the job.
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
