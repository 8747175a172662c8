//! Work that another library queues, ordered like our own.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, StreamHandle};
use gpu_rt_hal::{Error, ErrorKind, Result, during, process};
use smallvec::SmallVec;

use super::Stream;
use crate::runtime::access::{self, Access, Fallible, INLINE_ACCESSES};
use crate::runtime::graph::{self, Contents};
use crate::runtime::order::after;
use crate::runtime::outcome::Outcome;
use crate::runtime::reaper::{Kind, Progress, WorkStatus};

/// The vendor's stream, lent to a closure of [`Stream::foreign`].
pub struct RawStream<'a> {
    driver: &'a dyn Backend,
    handle: StreamHandle,
}

impl RawStream<'_> {
    /// The `cudaStream_t` or `hipStream_t`. In a capture it is not the stream's usual one.
    ///
    /// On the CPU it means something only to the [raw layer](crate::api::backend).
    pub fn as_raw(&self) -> *mut c_void {
        self.handle.as_ptr()
    }

    /// On the CPU, queues Rust code as a GPU library would queue a kernel.
    ///
    /// The task runs on the stream's thread, and again on each replay if it is captured. It cannot
    /// call a device, and if it panics the device is lost. On a GPU this is an
    /// [`Unsupported`](crate::ErrorKind::Unsupported) error.
    pub fn enqueue_on_cpu(&self, task: impl Fn() + Send + Sync + 'static) -> Result<()> {
        // SAFETY: the stream is live for as long as it is lent.
        during("RawStream::enqueue_on_cpu", || unsafe {
            self.driver.enqueue_host_task(self.handle, Arc::new(task))
        })
    }
}

impl fmt::Debug for RawStream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawStream({:#x})", self.handle.0)
    }
}

impl Stream {
    /// Lets another library, such as cuBLAS, queue work on this stream and these buffers.
    ///
    /// With the device current, `queue` gets the vendor's stream and the device pointer of each
    /// access, in order. What it queues is ordered like any other work, and is recorded in a
    /// capture. Calls to a device through this crate's safe API fail inside it.
    ///
    /// ```
    /// # use gpu_rt::{Access, Device};
    /// # let stream = Device::open("cpu")?.stream()?;
    /// let numbers = stream.zeroed::<u32>(1)?;
    /// // SAFETY: the task writes only the buffer that is declared as written.
    /// unsafe {
    ///     stream.foreign(&[Access::write(&numbers)], |raw, pointers| {
    ///         // On a GPU: cublasSetStream(handle, raw.as_raw()), then any cuBLAS call.
    ///         let address = pointers[0] as usize;
    ///         raw.enqueue_on_cpu(move || *(address as *mut u32) = 7)
    ///     })??;
    /// }
    /// assert_eq!(stream.download(&numbers)?, [7]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// - The pointers are used only by work that `queue` puts on the given stream, or joins back to
    ///   it, and that work keeps to the declared accesses. Earlier work may not have run yet.
    /// - For a texture or a surface, it uses the handle, and not the pointer.
    /// - `queue` does not destroy the stream, begin or end a capture on it, leave another device
    ///   current, or wait for a thread that is using this stream or the same buffers.
    /// - Whatever else the work uses outlives it, and in a capture every replay. To ensure that, pass
    ///   it to [`keep_alive`](Self::keep_alive) after this returns. A value that is released by
    ///   [`release_later`](crate::Device::release_later) is dropped after this returns, not in `queue`.
    pub unsafe fn foreign<R>(
        &self,
        accesses: &[Access<'_>],
        queue: impl FnOnce(&RawStream<'_>, &[*mut c_void]) -> R,
    ) -> Result<R> {
        during("Stream::foreign", || {
            let lend = self.lending(accesses, queue)?;
            let Some(recording) = graph::of(self.timeline()) else {
                return access::submit(self.timeline(), accesses, lend);
            };
            let growing = accesses.iter().map(|access| access.with_growth());
            let contents = Contents::new("foreign work", growing, &[]);
            recording.record(self.timeline(), contents, None, |driver, stream, _| {
                lend(driver, stream)
            })
        })
    }

    /// Like [`foreign`](Self::foreign), for work that can fail after it is queued, as a collective can.
    ///
    /// Once it is complete, the outcome is asked. If it failed, then what it was to write, and whatever
    /// declared work computes from that, is an [`ErrorKind::FailedWork`](crate::ErrorKind::FailedWork)
    /// error to read on the host, until that is [overwritten](Access::overwrite). An outcome serves
    /// one call, which cannot be captured.
    ///
    /// ```
    /// # use gpu_rt::{Access, Device, ErrorKind, Outcome};
    /// # let stream = Device::open("cpu")?.stream()?;
    /// let mut result = stream.zeroed::<u32>(1)?;
    /// let outcome = Outcome::new(|| Err("the solver did not converge"));
    /// // SAFETY: the work touches no memory.
    /// unsafe { stream.foreign_fallible(&[Access::write(&result)], &outcome, |_, _| ())? };
    /// assert_eq!(stream.download(&result).unwrap_err().kind(), ErrorKind::FailedWork);
    /// stream.fill(&mut result, 1)?;
    /// assert_eq!(stream.download(&result)?, [1]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// As for [`foreign`](Self::foreign).
    pub unsafe fn foreign_fallible<R>(
        &self,
        accesses: &[Access<'_>],
        outcome: &Outcome,
        queue: impl FnOnce(&RawStream<'_>, &[*mut c_void]) -> R,
    ) -> Result<R> {
        during("Stream::foreign_fallible", || {
            graph::refuse_in_capture(self.timeline(), "foreign work that can fail")?;
            let (lend, timeline) = (self.lending(accesses, queue)?, self.timeline());
            outcome.claim()?;
            let queued =
                access::submit_general(timeline, Fallible(accesses, outcome), |driver, raw| {
                    // Asking in the background frees the memory of its doubt, even if nobody reads it.
                    let (verdict, work) =
                        (outcome.verdict.clone(), timeline.at(timeline.next_seq()));
                    after(self.context(), Kind::Watch, [work], move |status| {
                        verdict.settle(match status {
                            WorkStatus::Over => verdict.evaluate(),
                            WorkStatus::Unknown => {
                                Err(Error::new(ErrorKind::FailedWork, "its device failed"))
                            }
                        });
                        Progress::Done
                    });
                    outcome.start();
                    lend(driver, raw)
                });
            queued.inspect_err(|_| outcome.withdraw())
        })
    }

    /// `queue` as a stream's work. It fails if the device cannot reach the memory.
    fn lending<R, Q: FnOnce(&RawStream<'_>, &[*mut c_void]) -> R>(
        &self,
        accesses: &[Access<'_>],
        queue: Q,
    ) -> Result<impl FnOnce(&dyn Backend, StreamHandle) -> Result<R> + use<R, Q>> {
        access::check_reachable(self.context(), accesses)?;
        let pointers: SmallVec<[_; INLINE_ACCESSES]> =
            accesses.iter().map(|a| a.region.address() as _).collect();
        Ok(move |driver: &dyn Backend, handle| {
            Ok(process::run_foreign(|| {
                queue(&RawStream { driver, handle }, &pointers)
            }))
        })
    }

    /// Orders the stream for work that another library queues on its [raw handle](Self::as_raw),
    /// where a closure for [`foreign`](Self::foreign) will not do. Call it before that work and after.
    ///
    /// The stream waits for earlier work that conflicts with the accesses, and all that is queued on it
    /// so far counts as making them.
    pub fn declare(&self, accesses: &[Access<'_>]) -> Result<()> {
        during("Stream::declare", || {
            graph::refuse_in_capture(
                self.timeline(),
                "work on the raw stream, outside Stream::foreign,",
            )?;
            access::check_reachable(self.context(), accesses)?;
            access::submit(self.timeline(), accesses, |_, _| Ok(()))
        })
    }
}
