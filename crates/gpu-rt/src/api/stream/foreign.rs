//! *Foreign work*: work that another library queues on a stream, ordered by its declared accesses.

use std::cell::Cell;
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

/// The vendor's stream, as passed to the closure of [`Stream::foreign`].
pub struct RawStream<'a> {
    driver: &'a dyn Backend,
    handle: StreamHandle,
}

impl RawStream<'_> {
    /// Returns the `cudaStream_t` or `hipStream_t`. In a capture, this differs from the handle that
    /// [`Stream::as_raw`] returns.
    ///
    /// On the CPU, only the [raw layer](crate::api::backend) can use the handle.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle.as_ptr()
    }

    /// Queues a Rust closure on a CPU stream, as a GPU library would queue a kernel.
    ///
    /// The task runs on the stream's thread, and again on each replay if it is captured. It cannot
    /// call a device, and if it panics the device is lost. On a GPU this is an
    /// [`Unsupported`](crate::ErrorKind::Unsupported) error.
    pub fn enqueue_on_cpu(&self, task: impl Fn() + Send + Sync + 'static) -> Result<()> {
        // SAFETY: a `RawStream` exists only inside `Stream::foreign` and `foreign_fallible`, which
        // keep the stream live.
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
    /// Lets another library, such as cuBLAS, queue work on this stream that uses this crate's
    /// buffers.
    ///
    /// This calls `queue` with the device current, and returns its result. `queue` gets the
    /// vendor's stream, and the device pointer of each of the `accesses` in the same order. The
    /// work that it queues is ordered like any other work, and is recorded in a capture. Calls to a
    /// device through this crate's safe API fail inside `queue`.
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
    /// - The pointers must be used only by work that `queue` puts on the given stream, or on
    ///   streams that it joins back to that stream. `queue` itself must not use the memory, since
    ///   earlier work may not have run yet.
    /// - The work must read and write only as `accesses` declares.
    /// - The work must reach a texture or a surface through its handle, not through the pointer.
    /// - `queue` must not destroy the stream, begin or end a capture on it, or leave another device
    ///   current.
    /// - `queue` must not wait for a thread that is using this stream or the same buffers, since
    ///   that thread may be waiting for `queue` to return.
    /// - Everything else that the work uses must outlive the work, and in a capture every replay.
    ///   To ensure that, pass it to [`keep_alive`](Self::keep_alive) after this returns. A value
    ///   that is released by [`release_later`](crate::Device::release_later) must be dropped after
    ///   this returns, not in `queue`.
    pub unsafe fn foreign<R>(
        &self,
        accesses: &[Access<'_>],
        queue: impl FnOnce(&RawStream<'_>, &[*mut c_void]) -> R,
    ) -> Result<R> {
        during("Stream::foreign", || {
            let run_queue = self.foreign_work(accesses, queue)?;
            let Some(recording) = graph::of(self.timeline()) else {
                // The fast path takes work that it could call again, but calls it only once.
                let (run_queue, result) = (Cell::new(Some(run_queue)), Cell::new(None));
                let work = |driver: &dyn Backend, stream| {
                    result.set(
                        run_queue
                            .take()
                            .map(|run| run(driver, stream))
                            .transpose()?,
                    );
                    Ok(())
                };
                access::submit_repeated(self.timeline(), accesses, |_, _| false, work)?;
                return Ok(result.take().expect("the work has run"));
            };
            let growing = accesses.iter().map(|access| access.with_growth());
            let contents = Contents::new("foreign work", growing, &[]);
            recording.record(self.timeline(), contents, None, |driver, stream, _| {
                run_queue(driver, stream)
            })
        })
    }

    /// Like [`foreign`](Self::foreign), but for work that can fail after it is queued, such as a
    /// collective operation.
    ///
    /// Once the work is complete, `outcome` is asked whether it succeeded. If it failed, the memory
    /// that it was to write is invalid, as is anything that declared work computes from that
    /// memory. Reading such memory on the host is an [`ErrorKind::FailedWork`] error, until it is
    /// [overwritten](Access::overwrite).
    ///
    /// An outcome can be used for only one call. This cannot be called in a capture.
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
    /// The caller must meet the conditions of [`foreign`](Self::foreign).
    pub unsafe fn foreign_fallible<R>(
        &self,
        accesses: &[Access<'_>],
        outcome: &Outcome,
        queue: impl FnOnce(&RawStream<'_>, &[*mut c_void]) -> R,
    ) -> Result<R> {
        during("Stream::foreign_fallible", || {
            graph::refuse_in_capture(self.timeline(), "foreign work that can fail")?;
            let (run_queue, timeline) = (self.foreign_work(accesses, queue)?, self.timeline());
            outcome.claim()?;
            let queued =
                access::submit_general(timeline, Fallible(accesses, outcome), |driver, raw| {
                    // Evaluate the outcome in the background, so that a success clears the memory's
                    // taint even if the host never reads it.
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
                    run_queue(driver, raw)
                });
            queued.inspect_err(|_| outcome.withdraw())
        })
    }

    /// Wraps `queue` as work to submit. Fails if this device cannot reach the accessed memory.
    fn foreign_work<R, Q: FnOnce(&RawStream<'_>, &[*mut c_void]) -> R>(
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

    /// Declares the accesses of work that another library queues on this stream's [raw
    /// handle](Self::as_raw). Use this where a closure for [`foreign`](Self::foreign) does not fit.
    ///
    /// Call it both before and after that work is queued. Each call makes the stream wait for
    /// earlier work that conflicts with `accesses`, and counts everything queued on the stream so
    /// far as making those accesses. This cannot be called in a capture.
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
