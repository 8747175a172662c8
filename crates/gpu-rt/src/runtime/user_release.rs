//! Running a user's releases and drops in the background.
//!
//! A device's reaper must not run code that calls this crate, since some of those calls wait for
//! the reaper. So when the work that uses a value from `Stream::keep_alive` is complete, the reaper
//! hands the value to the device's *drop thread*, where any call is allowed. The drop thread is a
//! second [`Reaper`], whose tasks wait for nothing.

use std::any::TypeId;
use std::cell::Cell;
use std::sync::{LazyLock, Mutex};

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result, exit, process};

use crate::runtime::context::Context;
use crate::runtime::order::{NeverDropped, Release};
use crate::runtime::reaper::{Kind, Progress, Reaper};

/// Runs the releases that belong to no device.
static HOST_REAPER: LazyLock<Reaper> = LazyLock::new(Reaper::default);

/// How many times a wait drains the releases. A release may defer another, as when a kept graph
/// keeps a value. Draining until none is left might never end, since other threads add more.
const ROUNDS: usize = 4;

thread_local! {
    pub(crate) static IS_DROP_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Wraps a user's release for a device's reaper. Calls to a device fail inside it.
pub(crate) fn foreign_release(kind: TypeId, release: impl FnOnce() + Send + 'static) -> Release {
    stop_before_teardown(kind);
    let release = Mutex::new(release);
    Box::new(move |_| {
        process::run_foreign(|| process::ignore_panic(|| release.into_inner().map(|run| run())));
        Ok(())
    })
}

/// Runs a user's release in the background, with no device. Calls to a device fail inside it.
pub(crate) fn release_on_host<F: FnOnce() + Send + 'static>(release: F) {
    stop_before_teardown(TypeId::of::<F>());
    let mut release = NeverDropped::new(release);
    HOST_REAPER.defer(Kind::Handle, Vec::new(), move |_| {
        process::run_foreign(|| process::ignore_panic(|| release.take().map(|run| run())));
        Progress::Done
    });
}

/// Waits for the earlier calls of [`release_on_host`] to run.
pub(crate) fn wait_for_host() {
    (0..ROUNDS).for_each(|_| HOST_REAPER.drain(Kind::Handle));
}

/// Returns a release that hands `value` to the device's drop thread.
pub(crate) fn dropping<T: Send + 'static>(context: &'static Context, value: T) -> Release {
    stop_before_teardown(TypeId::of::<T>());
    // The lock only makes the release `Sync`.
    let mut value = NeverDropped::new(Mutex::new(value));
    Box::new(move |_| {
        context
            .drop_thread
            .defer(Kind::Handle, Vec::new(), move |_| {
                IS_DROP_THREAD.set(true);
                // If the device cannot be made current, the value leaks.
                let _ = context.call_to_release(|driver| {
                    let _ = driver.ignore_other_captures();
                    process::ignore_panic(|| drop(value.take()));
                    Ok(())
                });
                Progress::Done
            });
        Ok(())
    })
}

/// Waits for the device's earlier releases and drops, and for the releases that those drops defer.
pub(crate) fn wait_for_device(context: &Context) -> Result<()> {
    if IS_DROP_THREAD.get() {
        let message = "the drop of a kept value cannot wait for releases, since it is one of them";
        return Err(Error::new(ErrorKind::NotAllowed, message));
    }
    context.reaper.drain(Kind::Handle);
    for _ in 0..ROUNDS {
        context.drop_thread.drain(Kind::Handle);
        context.reaper.drain(Kind::Handle);
    }
    Ok(())
}

/// Sets our exit handler again for each new type of release.
///
/// The release may call a library that was loaded after our last handler was set. Handlers run
/// newest first, so that library would be torn down while releases still run.
fn stop_before_teardown(kind: TypeId) {
    static SEEN: Mutex<Vec<TypeId>> = Mutex::new(Vec::new());
    watch_exit_once(&SEEN, kind);
}

/// Sets our exit handler again, unless `key` is already in `seen`. Handlers cannot be removed, so
/// setting one at every call would leak.
pub(crate) fn watch_exit_once<K: PartialEq>(seen: &Mutex<Vec<K>>, key: K) {
    let mut seen = lock(seen);
    if !seen.contains(&key) {
        seen.push(key);
        drop(seen);
        exit::watch();
    }
}
