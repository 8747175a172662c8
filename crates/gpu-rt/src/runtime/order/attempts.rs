//! Making the vendor call that releases a resource, and leaking the resource if that is not safe.

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::{Result, process};

use crate::runtime::context::Context;
use crate::runtime::reaper::{Progress, WorkStatus};

/// A call that gives a resource back to the vendor, or to the library that lent it.
pub(crate) type Release = Box<dyn FnOnce(&dyn Backend) -> Result<()> + Send + Sync>;

/// After this many failures to make the device current, a release is given up.
const MAX_FAILURES: usize = 3;

/// Holds a value that is leaked on drop, unless it has been taken.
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

/// A release that is retried while its device cannot be made current.
pub(super) struct Attempts<F: Send + 'static> {
    context: &'static Context,
    free: NeverDropped<F>,
    count: usize,
}

impl<F: Send> Attempts<F> {
    pub(super) fn new(context: &'static Context, free: F) -> Self {
        Self {
            context,
            free: NeverDropped::new(free),
            count: 0,
        }
    }

    /// Makes one attempt: passes the release to `run` with the device current. If it is unknown
    /// whether work still uses the resource, the release is leaked instead.
    pub(super) fn make(
        &mut self,
        status: WorkStatus,
        run: impl FnOnce(F, &dyn Backend) -> Result<()>,
    ) -> Progress {
        if status == WorkStatus::Unknown {
            return Progress::Done;
        }
        let _ = self.context.call_to_release(|driver| {
            let _ = driver.ignore_other_captures();
            // A free that fails may have partly happened, so it is never repeated.
            self.free.take().map_or(Ok(()), |free| run(free, driver))
        });
        self.count += 1;
        match self.free.0.is_some() && self.count < MAX_FAILURES {
            true => Progress::NotYet,
            false => Progress::Done,
        }
    }
}

/// Returns a reaper task that calls `free` with the device current.
pub(super) fn release_task(
    context: &'static Context,
    free: impl FnOnce(&dyn Backend) -> Result<()> + Send + 'static,
) -> impl FnMut(WorkStatus) -> Progress + Send + 'static {
    let mut attempts = Attempts::new(context, free);
    move |status| attempts.make(status, |free, driver| free(driver))
}
