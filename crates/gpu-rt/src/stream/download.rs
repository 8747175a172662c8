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

use super::background::{Job, Output, Work};
use super::{Completion, CopySource, Stream};
use crate::alloc::{Allocation, Want};
use crate::backend::driver::{Cuboid, Home, Supply};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, during};
use crate::memory::{Buffer, Window};
use crate::transfer::{self, SMALL_BYTES};
use crate::watcher::Waiter;
use crate::{exit, recording};

const OPERATION: &str = "Stream::download_async";
/// The most that the small landings of all futures may pin together.
const PINNED_BUDGET: usize = 16 << 20;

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
        _share: PinnedShare,
    },
    Background {
        job: Arc<Job>,
        context: &'static Context,
        /// Wakes the job once the landing is complete.
        _starter: Waiter,
    },
}

/// Some bytes of the pinned budget.
struct PinnedShare(usize);

impl PinnedShare {
    fn take(bytes: usize) -> Option<Self> {
        let add = |used| (bytes <= SMALL_BYTES.min(PINNED_BUDGET - used)).then(|| used + bytes);
        let is_taken = PINNED_BYTES.fetch_update(Relaxed, Relaxed, add).is_ok();
        is_taken.then(|| Self(bytes))
    }
}

impl Drop for PinnedShare {
    fn drop(&mut self) {
        PINNED_BYTES.fetch_sub(self.0, Relaxed);
    }
}

struct Elements<T: Pod>(Vec<T>);

// SAFETY: a `Pod` is only its bytes, which safe code can already cast to `u8` and send.
unsafe impl<T: Pod> Send for Elements<T> {}

fn read<T: Pod>(device: &Device, landing: &Buffer<T>) -> Output {
    let mut values = transfer::vec_with_room::<T>(landing.len())?;
    let region = landing.view().region();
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
        values.set_len(landing.len());
    }
    Ok(Box::new(Elements(values)))
}

impl Stream {
    /// Queues a download now, in its place among other work, and gives a future of the `Vec`.
    ///
    /// The source may be changed or dropped at once, since the future holds a copy. Up to 1 MiB that is
    /// in pinned memory, of which all futures together take at most 16 MiB. Otherwise it is on the
    /// device, and a background thread makes the `Vec`. A copy that would take over half of the
    /// device's free memory is pinned until the download is over, which makes this call slow.
    pub fn download_async<T: Pod>(&self, from: impl CopySource<T>) -> Download<T> {
        (self.start_download(from.source())).unwrap_or_else(|error| Download {
            completion: Completion::new(OPERATION, Err(error), None),
            reader: None,
            element: PhantomData,
        })
    }

    fn start_download<T: Pod>(&self, from: Window<'_, T>) -> Result<Download<T>> {
        recording::refuse_in_capture(self.timeline(), "a download")?;
        let share = PinnedShare::take(Allocation::bytes_for::<T>(from.len())?);
        let mut landing = self.landing(from.len(), share.is_some())?;
        self.copy(from, &mut landing)?;
        let (awaited, device, context) = (self.awaited()?, self.device.clone(), self.context());
        let reader = match share {
            Some(_share) => Reader::LastPoll {
                work: Mutex::new(Box::new(move || read(&device, &landing))),
                _share,
            },
            None => {
                let (mut _starter, landed) = (awaited.waiter(), awaited.clone());
                let job = Job::new(Box::new(move || {
                    context.call(|driver| driver.ignore_other_captures())?;
                    // This tells the timeline, so that the read does not wait for the stream's later work.
                    landed.is_over()?;
                    read(&device, &landing)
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

    /// The buffer is not initialised.
    fn landing<T: Pod>(&self, len: usize, is_in_budget: bool) -> Result<Buffer<T>> {
        let (bytes, device) = (Allocation::bytes_for::<T>(len)?, self.device.0);
        if is_in_budget {
            let allocation = device.pinned.allocate(bytes, Want::Idle)?;
            // Its block is reclaimed when an event shows that the copy is done.
            allocation.usage().is_shared = true;
            return Ok(Buffer::new(allocation, len));
        }
        // Running out would wait for other streams, and the program needs room for its own buffers.
        let stats = self.device.0.device_pool.stats();
        let cached = stats.reserved_bytes.saturating_sub(stats.used_bytes);
        if bytes <= cached || bytes <= (cached + self.device.available_memory()?) / 2 {
            match self.allocate(len, Want::Any) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                result => return result,
            }
        }
        let allocation = device.allocate_uncached(Supply::Pinned, bytes)?;
        Ok(Buffer::new(allocation, len))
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
