//! Work that another library queues, ordered like our own.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Stream;
use crate::access::{self, Access, INLINE_ACCESSES};
use crate::backend::driver::{Driver, StreamHandle};
use crate::error::{Result, during};
use crate::{process, recording};

/// The vendor's stream, lent to a closure of [`Stream::foreign`].
pub struct RawStream<'a> {
    driver: &'a dyn Driver,
    handle: StreamHandle,
}

impl RawStream<'_> {
    /// The `cudaStream_t` or `hipStream_t`. In a capture it is not the stream's usual one.
    ///
    /// On the CPU it means something only to the [raw layer](crate::backend).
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
    /// - Whatever else the work uses outlives it, and in a capture every replay. One that is released
    ///   by [`release_later`](crate::Device::release_later) is dropped after this returns, not in `queue`.
    pub unsafe fn foreign<R>(
        &self,
        accesses: &[Access<'_>],
        queue: impl FnOnce(&RawStream<'_>, &[*mut c_void]) -> R,
    ) -> Result<R> {
        during("Stream::foreign", || {
            let pointers: SmallVec<[_; INLINE_ACCESSES]> =
                accesses.iter().map(|a| a.region.address() as _).collect();
            let declared = access::declare(self.context(), accesses)?;
            self.submit("foreign work", &declared, |driver, handle| {
                let queue = || queue(&RawStream { driver, handle }, &pointers);
                Ok(self
                    .timeline()
                    .without_crossing(|| process::run_foreign(queue)))
            })
        })
    }

    /// Orders the stream for work that another library queues on its [raw handle](Self::as_raw),
    /// where a closure for [`foreign`](Self::foreign) will not do. Call it before that work and after.
    ///
    /// The stream waits for earlier work that conflicts with the accesses, and all that is queued on it
    /// so far counts as making them.
    pub fn declare(&self, accesses: &[Access<'_>]) -> Result<()> {
        during("Stream::declare", || {
            recording::refuse_in_capture(
                self.timeline(),
                "work on the raw stream, outside Stream::foreign,",
            )?;
            let declared = access::declare(self.context(), accesses)?;
            access::submit(self.timeline(), &declared, |_, _| Ok(()))
        })
    }
}
