//! Keeps the host from reading the results of work that failed after it was queued.
//!
//! - An *outcome* ([`Outcome`]) belongs to one piece of such work, such as a callback or a
//!   collective.
//! - A *taint* ([`Taint`]) is a mark on memory that depends on work which may yet fail. The work
//!   taints what it writes, and each later operation passes the taints of its inputs to its
//!   outputs.
//! - A taint's *verdict* is success or an error. To *evaluate* a taint is to find its verdict,
//!   which is possible once the work is complete.
//! - A *check* is a closure that tells whether one piece of work succeeded.
//!
//! The host evaluates the taints of memory before reading it, and gets an error if one has failed.
//! A taint is *cleared* when its verdict is success, and removed when the memory is overwritten.
//! For memory with no taints, an operation only tests one flag.

mod map;
mod taint;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use map::TaintMap;
pub(crate) use taint::{Taint, Taints};

use gpu_rt_hal::{Error, ErrorKind, Result, process};

/// Tells whether one piece of [foreign work](crate::Stream::foreign_fallible) succeeded.
///
/// If the work failed, the host gets an error when it reads what the work was to write, or anything
/// computed from that. Clones refer to the same outcome.
#[derive(Clone)]
pub struct Outcome {
    /// Inherits the taints of the memory that the work reads.
    inputs: Taint,
    /// The taint on what the work writes. It fails if the work or `inputs` does.
    pub(crate) verdict: Taint,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    is_claimed: AtomicBool,
    has_started: AtomicBool,
}

/// A user's closure that is dropped as a callback. Its drop is user code too, and may run on a
/// thread that must neither unwind nor wait for itself.
struct UserClosure<F>(Option<F>);

impl<F> Drop for UserClosure<F> {
    fn drop(&mut self) {
        let _ = process::run_callback(|| self.0 = None);
    }
}

impl Outcome {
    /// Creates an outcome. `check` tells whether the work succeeded, and is called only once the
    /// work is complete.
    ///
    /// `check` may be called more than once, on any thread, so it should be quick. Calls to a
    /// device through this crate fail inside it, and a panic counts as a failure.
    pub fn new<E: fmt::Display>(check: impl Fn() -> Result<(), E> + Send + Sync + 'static) -> Self {
        let check = UserClosure(Some(check));
        Self::of(Taint::with_check(Arc::new(move || {
            let (UserClosure(check), mut failure) = (&check, None);
            let ask = || {
                failure = check
                    .iter()
                    .find_map(|check| Some(check().err()?.to_string()))
            };
            let panic = process::run_callback(ask);
            let failure = panic.err().or(failure);
            failure.map_or(Ok(()), |cause| {
                Err(Error::new(ErrorKind::FailedWork, cause))
            })
        })))
    }

    /// Creates an outcome for a callback, which settles the verdict as it runs. If it never runs,
    /// the outcome is a failure.
    pub(crate) fn reported() -> Self {
        Self::of(Taint::with_check(Arc::new(|| {
            Err(Error::new(ErrorKind::FailedWork, "a callback did not run"))
        })))
    }

    /// Creates the outcome of work that is known to have failed with `error`.
    pub(crate) fn failed(error: Error) -> Self {
        Self::of(Taint::with_check(Arc::new(move || Err(error.clone()))))
    }

    fn of(verdict: Taint) -> Self {
        let inputs = Taint::inheriting(Taints::default());
        verdict.inherit(inputs.clone().into());
        Self {
            inputs,
            verdict,
            progress: Arc::default(),
        }
    }

    /// Makes this outcome fail too if the work of `other` reads the results of failed work. Use it
    /// for work that computes from other work's inputs, as a collective computes from its peers'
    /// inputs.
    ///
    /// Call it before this outcome's work can complete, and only if that work cannot succeed before
    /// the work of `other` has started. Otherwise the inputs of `other` could be judged too early.
    pub fn include_inputs_of(&self, other: &Self) {
        self.verdict.inherit(other.inputs.clone().into());
    }

    /// Reserves the outcome for one piece of work. Fails if it was used before, since the new work
    /// would get the old verdict.
    pub(crate) fn claim(&self) -> Result<()> {
        match self.progress.is_claimed.swap(true, Ordering::Relaxed) {
            true => Err(Error::invalid(
                "the outcome is other work's; make one for each call",
            )),
            false => Ok(()),
        }
    }

    /// Notes that some of the work may be queued from here on, even if its call panics.
    pub(crate) fn start(&self) {
        self.progress.has_started.store(true, Ordering::Relaxed);
    }

    /// Notes that the call which was to queue the work has failed. Unless the work had started, the
    /// check is dropped and only the inputs decide the verdict.
    pub(crate) fn withdraw(&self) {
        if !self.progress.has_started.load(Ordering::Relaxed) {
            self.verdict.drop_check();
        }
    }

    /// Returns whether the outcome still has its check, and so is neither withdrawn nor known.
    pub(crate) fn is_open(&self) -> bool {
        self.verdict.has_check()
    }

    /// Inherits the taints of what the work reads, and returns the taints for what it writes.
    pub(crate) fn begin(&self, inputs: Taints) -> Taints {
        self.inputs.inherit(inputs);
        self.verdict.clone().into()
    }

    /// Fails if the work reads the results of failed work. Call it only once the work is running.
    pub(crate) fn check_inputs(&self) -> Result<()> {
        self.inputs.evaluate()
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Outcome(..)")
    }
}
