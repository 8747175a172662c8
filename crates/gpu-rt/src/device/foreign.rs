//! Making and releasing another library's handles, which belong to a device and to no stream.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use super::Device;
use crate::error::{Result, during};
use crate::sync::lock;
use crate::{exit, process};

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
    /// and [`trim`](Self::trim) waits for them. One that blocks holds up the rest. After a fault, in
    /// a forked child and at exit, `release` is neither run nor dropped. It does not wait for a
    /// graph's later replays.
    pub fn release_later<F: FnOnce() + Send + 'static>(&self, release: F) {
        if process::is_forked() {
            return std::mem::forget(release);
        }
        stop_before_teardown(TypeId::of::<F>());
        let release = Mutex::new(Some(release));
        drop(self.0.release_on_drop(move |_| {
            let run = || lock(&release).take().map(|release| release());
            // The panic hook has reported it, and dropping its value could panic again.
            std::mem::forget(process::run_foreign(|| catch_unwind(AssertUnwindSafe(run))));
            Ok(())
        }));
    }
}

/// A new kind of release may call a library that was loaded after our last exit handler was set, and
/// so would be torn down while releases still run.
fn stop_before_teardown(kind: TypeId) {
    static SEEN: Mutex<BTreeSet<TypeId>> = Mutex::new(BTreeSet::new());
    if lock(&SEEN).insert(kind) {
        exit::watch();
    }
}
