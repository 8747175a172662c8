//! Making and releasing another library's handles, which belong to a device and to no stream.

use std::any::{Any, TypeId};

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::{Result, during, process};

use super::Device;
use crate::runtime::order::Release;
use crate::runtime::user_release::foreign_release;

/// Who releases a stream, an event or memory that another library made, once it is wrapped here.
///
/// If wrapping fails, an owned handle is still the caller's, and a keeper is dropped. A stream that
/// is ours, or is owned or kept already, stays so, and a second keeper is dropped at once.
#[derive(Debug)]
#[non_exhaustive]
pub enum Ownership {
    /// Its maker does, no earlier than the wrapping call allows.
    Borrowed,
    /// This crate does, with the vendor's plain call, such as `cudaStreamDestroy` or `cudaFree`.
    Owned,
    /// It lives as long as this value, such as another crate's handle or an `Arc` of one. The value is
    /// dropped when nothing uses it any more, in the manner of [`Device::release_later`].
    KeptBy(Box<dyn Any + Send + Sync>),
}

impl Ownership {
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
    /// the thread's own afterwards.
    ///
    /// Nothing is ordered or captured: for queueing work there is
    /// [`Stream::foreign`](crate::Stream::foreign). Calls to a device through this crate's safe API
    /// fail inside it.
    pub fn while_current<R>(&self, calls: impl FnOnce() -> R) -> Result<R> {
        during("Device::while_current", || {
            self.context().call(|_| Ok(process::run_foreign(calls)))
        })
    }

    /// Runs `release`, such as a `cublasDestroy`, once the work on this device's streams is
    /// complete. This returns at once and cannot fail, so it suits a `Drop`.
    ///
    /// That is the work of this crate's calls that have returned. It includes neither a
    /// [`Stream::foreign`](crate::Stream::foreign) that is under way, nor another library's streams.
    ///
    /// Releases run in order on a background thread, as if in [`while_current`](Self::while_current),
    /// and [`trim`](Self::trim) waits for them. One that blocks holds up the rest. After a GPU's fault, in
    /// a forked child and at exit, `release` is neither run nor dropped. It does not wait for a
    /// graph's later replays.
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
