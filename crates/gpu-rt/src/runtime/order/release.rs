//! Giving things back in the background, once no work uses them.

use std::sync::Arc;

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::{Mutex, lock};
use gpu_rt_hal::{Result, process};

use super::{SubmitLock, Timeline, Use, Uses, note_latest};
use crate::runtime::context::Context;
use crate::runtime::reaper::{Clock, Kind, Progress, WorkStatus};

/// What gives something back to the vendor, or to the library that lent it.
pub(crate) type Release = Box<dyn FnOnce(&dyn Backend) -> Result<()> + Send + Sync>;

/// After this many failures to make the device current, a release is given up.
const MAX_FAILURES: usize = 3;

/// Its value leaks, unless it is taken.
pub(crate) struct NeverDropped<F: Send + 'static>(Option<F>);

impl<F: Send> NeverDropped<F> {
    pub(crate) fn new(value: F) -> Self {
        Self(Some(value))
    }

    pub(crate) fn take(&mut self) -> Option<F> {
        self.0.take()
    }
}

impl<F: Send> Drop for NeverDropped<F> {
    fn drop(&mut self) {
        self.take().into_iter().for_each(process::abandon);
    }
}

impl Clock for Timeline {
    fn reached(&self, wanted: u64) -> Result<u64> {
        match self.query(wanted) {
            Ok(()) => Ok(self.completed()),
            Err(error) => match self.context.has_stopped() {
                Some(true) => Ok(u64::MAX),
                Some(false) => Ok(self.completed()),
                None => Err(error),
            },
        }
    }
}

/// Runs a chore in the background once all of `uses` are over, or cannot be known to be.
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
    let mut attempts = Attempts::new(context, free);
    after(context, kind, uses, move |status| {
        attempts.make(status, |free, driver| free(driver))
    });
}

/// Like [`release_after`], for memory whose release is a stream's work. It never waits for the turn.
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

struct Attempts<F: Send + 'static> {
    context: &'static Context,
    free: NeverDropped<F>,
    made: usize,
}

impl<F: Send> Attempts<F> {
    fn new(context: &'static Context, free: F) -> Self {
        Self {
            context,
            free: NeverDropped::new(free),
            made: 0,
        }
    }

    fn make(
        &mut self,
        status: WorkStatus,
        run: impl FnOnce(F, &dyn Backend) -> Result<()>,
    ) -> Progress {
        if status == WorkStatus::Unknown {
            return Progress::Done;
        }
        let _ = self.context.call_to_release(|driver| {
            let _ = driver.ignore_other_captures();
            // A free that fails may have half happened, so it is not made again.
            self.free.take().map_or(Ok(()), |free| run(free, driver))
        });
        self.made += 1;
        match self.free.0.is_some() && self.made < MAX_FAILURES {
            true => Progress::NotYet,
            false => Progress::Done,
        }
    }
}

/// Releases a handle once it is dropped and the work that it was told of is over.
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
