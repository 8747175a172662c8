//! Making and releasing another library's handles, which belong to a device and to no stream.

use std::any::{Any, TypeId};

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::{Result, during, process};

use super::Device;
use crate::runtime::graph::Pause;
use crate::runtime::order::Release;
use crate::runtime::user_release::foreign_release;

/// Says who releases another library's stream, event or memory after this crate has wrapped it.
///
/// If wrapping fails, an `Owned` handle still belongs to the caller, and a `KeptBy` value is
/// dropped. If this crate created a stream, or already owns or keeps it, wrapping the stream again
/// does not change that, and the new `KeptBy` value is dropped at once.
#[derive(Debug)]
#[non_exhaustive]
pub enum Ownership {
    /// The other library releases the handle. The wrapping function says how long it must stay
    /// alive.
    Borrowed,
    /// This crate releases the handle with the vendor's plain call, such as `cudaStreamDestroy` or
    /// `cudaFree`.
    Owned,
    /// The handle lives as long as this value, such as another crate's wrapper or an `Arc` of one.
    /// This crate drops the value once nothing uses the handle, in the way that
    /// [`Device::release_later`] runs a closure.
    KeptBy(Box<dyn Any + Send + Sync>),
}

impl Ownership {
    /// Returns the call that releases the handle, if any. `destroy` is the vendor's call for it.
    pub(crate) fn into_release(
        self,
        destroy: impl FnOnce(&dyn Backend) -> Result<()> + Send + Sync + 'static,
    ) -> Option<Release> {
        match self {
            Self::Borrowed => None,
            Self::Owned => Some(Box::new(destroy)),
            Self::KeptBy(owner) => Some(foreign_release((*owner).type_id(), || drop(owner))),
        }
    }
}

impl Device {
    /// Runs another library's calls, such as `cublasCreate`, with this device current, and restores
    /// the thread's current device afterwards.
    ///
    /// The calls are neither ordered with any stream nor captured. To queue work, use
    /// [`Stream::foreign`](crate::Stream::foreign). Inside `calls`, this crate's safe API fails if
    /// it needs a device. For calls that may block while a capture is open, use
    /// [`outside_captures`](Self::outside_captures).
    pub fn while_current<R>(&self, calls: impl FnOnce() -> R) -> Result<R> {
        during("Device::while_current", || {
            self.context().call(|_| Ok(process::run_foreign(calls)))
        })
    }

    /// Like [`while_current`](Self::while_current), for calls that a vendor may refuse while any
    /// capture is open, such as those that create an FFT plan. It may be called inside a capture.
    ///
    /// A call such as `cudaDeviceSynchronize` or `hipMemcpy` fails while any thread is capturing,
    /// and invalidates the capture. So on a GPU this pauses this crate's captures, which continue
    /// unharmed afterwards: those on this device with CUDA, and on every device with HIP. Other
    /// libraries' captures are not paused.
    ///
    /// Pausing waits for each call that is being recorded, but never for a capture to end. Other
    /// threads' captures then wait for `calls`, and work outside captures does not. So:
    ///
    /// - `calls` must not wait for a thread that captures, or that calls this method.
    /// - In a capture, the closure of [`Stream::foreign`](crate::Stream::foreign) must not wait for
    ///   a thread that calls this method, for example through a lock that the thread holds.
    ///
    /// If a capture is open and the runtime cannot pause it, as before CUDA 12.3, this fails with
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture). `calls` is not run, and the capture stays
    /// valid.
    pub fn outside_captures<R>(&self, calls: impl FnOnce() -> R) -> Result<R> {
        during("Device::outside_captures", || {
            self.context().call(|_| {
                let _pause = Pause::new(self.context())?;
                Ok(process::run_foreign(calls))
            })
        })
    }

    /// Runs `release`, such as a `cufftDestroy`, once the work on this device's streams is
    /// complete. This returns at once and cannot fail, so it suits a `Drop`.
    ///
    /// `release` waits for the work of this crate's calls that have already returned. It does not
    /// wait for a [`Stream::foreign`](crate::Stream::foreign) call that is under way, for another
    /// library's streams, or for a graph's later replays.
    ///
    /// Releases run in order on a background thread, as if in
    /// [`while_current`](Self::while_current), and [`trim`](Self::trim) waits for them. A release
    /// that blocks holds up later releases. After a GPU's fault, in a forked child and at exit,
    /// `release` is neither run nor dropped.
    ///
    /// A release that waits for the whole device, as `cublasDestroy` does, invalidates any capture
    /// that is open. If there may be one, make that call in
    /// [`outside_captures`](Self::outside_captures), from the `Drop` of a
    /// [kept value](crate::Stream::keep_alive).
    pub fn release_later<F: FnOnce() + Send + 'static>(&self, release: F) {
        if process::is_forked() {
            return std::mem::forget(release);
        }
        drop(
            self.0
                .release_on_drop(foreign_release(TypeId::of::<F>(), release)),
        );
    }
}
