//! Who used what, and when: the facts from which all waiting is derived.

mod history;
mod timeline;

pub(crate) use history::{History, Uses};
pub(crate) use timeline::{Timeline, Use};

use crate::backend::driver::Driver;
use crate::context::Context;
use crate::error::{ErrorKind, Result};
use crate::process;
use crate::reaper::Progress;

/// What gives something back to the vendor, or to the library that lent it.
pub(crate) type Release = Box<dyn FnOnce(&dyn Driver) -> Result<()> + Send + Sync>;

/// After this many failures on a device that is not lost, completion counts as unknown.
const MAX_FAILURES: usize = 3;

struct NeverDropped<F: Send + 'static>(Option<F>);

impl<F: Send> NeverDropped<F> {
    fn take(&mut self) -> Option<F> {
        self.0.take()
    }
}

impl<F: Send> Drop for NeverDropped<F> {
    fn drop(&mut self) {
        self.take().into_iter().for_each(process::abandon);
    }
}

/// Runs `free` in the background once all of `uses` are complete.
///
/// Everything that a device may still be using is given back through here. If completion cannot be
/// established, `free` never runs, and what it holds leaks.
pub(crate) fn release_after(
    context: &'static Context,
    uses: impl IntoIterator<Item = Use>,
    free: impl FnOnce(&dyn Driver) -> Result<()> + Send + 'static,
) {
    let mut pending: Vec<Use> = uses.into_iter().collect();
    let mut free = NeverDropped(Some(free));
    let mut attempt = move || -> Result<Progress> {
        let _ = context.call(|driver| driver.ignore_other_captures());
        while let Some(last) = pending.last() {
            if !last.query()? {
                return Ok(Progress::NotYet);
            }
            pending.pop();
        }
        context.call(|driver| {
            // A free that fails may have half happened, so the next attempt finds it gone.
            free.take().map_or(Ok(()), |free| free(driver))?;
            Ok(Progress::Done)
        })
    };
    let mut failures = 0;
    context.reaper.defer(move || {
        attempt().unwrap_or_else(|error| {
            failures += 1;
            match error.kind() == ErrorKind::DeviceLost || failures == MAX_FAILURES {
                true => Progress::Done,
                false => Progress::NotYet,
            }
        })
    });
}
