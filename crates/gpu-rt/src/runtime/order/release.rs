//! Releasing resources on the reaper (a device's background thread), once no work uses them.

use std::sync::Arc;

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::{Mutex, lock};
use gpu_rt_hal::{Result, process};

use super::attempts::{Attempts, Release, release_task};
use super::submit_lock::SubmitLock;
use super::timeline::{Timeline, Use, Uses, note_latest};
use crate::runtime::context::Context;
use crate::runtime::reaper::{Clock, Kind, Progress, WorkStatus};

impl Clock for Timeline {
    fn reached(&self, wanted: u64) -> Result<u64> {
        match self.query(wanted) {
            Ok(()) => Ok(self.completed()),
            // Once a lost device has stopped, all of its work counts as over.
            Err(error) => match self.context.has_stopped() {
                Some(true) => Ok(u64::MAX),
                Some(false) => Ok(self.completed()),
                None => Err(error),
            },
        }
    }
}

/// Runs `task` on the reaper's thread once all of `uses` are over, or their status cannot be known.
pub(crate) fn after(
    context: &'static Context,
    kind: Kind,
    uses: impl IntoIterator<Item = Use>,
    task: impl FnMut(WorkStatus) -> Progress + Send + 'static,
) {
    let pending = uses.into_iter().filter(|work| !work.is_complete());
    let waits = pending.map(|work| (work.timeline as Arc<dyn Clock>, work.seq));
    context.reaper.defer(kind, waits.collect(), task);
}

/// Runs `free` in the background once all of `uses` are over.
///
/// Everything that a device may still be using is given back through here. If completion cannot be
/// established, `free` never runs, and what it holds leaks.
pub(crate) fn release_after(
    context: &'static Context,
    kind: Kind,
    uses: impl IntoIterator<Item = Use>,
    free: impl FnOnce(&dyn Backend) -> Result<()> + Send + 'static,
) {
    after(context, kind, uses, release_task(context, free));
}

/// Like [`release_after`], for memory that is freed by work on a stream. `free` runs under the
/// timeline's submit lock. If another thread holds that lock, the reaper tries again later.
pub(crate) fn release_on_stream(
    timeline: Arc<Timeline>,
    uses: Uses,
    free: impl FnOnce(&dyn Backend, SubmitLock<'_>) -> Result<()> + Send + 'static,
) {
    let mut attempts = Attempts::new(timeline.context, free);
    after(timeline.context, Kind::Memory, uses, move |status| {
        let Some(submit_lock) = timeline.try_submit_lock() else {
            return Progress::NotYet;
        };
        attempts.make(status, |free, driver| free(driver, submit_lock))
    });
}

/// Releases a handle after this value is dropped and all the noted work is over.
pub(crate) struct ReleaseAfterUses {
    context: &'static Context,
    uses: Mutex<Uses>,
    free: Option<Release>,
}

impl ReleaseAfterUses {
    pub(crate) fn new(
        context: &'static Context,
        free: impl FnOnce(&dyn Backend) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            context,
            uses: Mutex::default(),
            free: Some(Box::new(free)),
        }
    }

    /// Notes work that uses the handle.
    pub(crate) fn note(&self, timeline: &Arc<Timeline>, seq: u64) {
        note_latest(&mut lock(&self.uses), timeline, seq);
    }
}

impl Drop for ReleaseAfterUses {
    fn drop(&mut self) {
        match self.free.take() {
            Some(free) if !process::is_forked() => {
                let uses = std::mem::take(&mut *lock(&self.uses));
                release_after(self.context, Kind::Handle, uses, free);
            }
            leaked => std::mem::forget(leaked),
        }
    }
}
