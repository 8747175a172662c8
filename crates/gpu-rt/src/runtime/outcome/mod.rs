//! Work that can fail after it is queued, and the doubt that this casts on memory.
//!
//! What such work writes is in doubt, and so is all that is computed from that, until the work is known
//! to have succeeded or the memory is overwritten. Memory with no doubt costs work one test of a flag.

mod map;
mod taint;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use map::TaintMap;
pub(crate) use taint::{Taint, Taints};

use gpu_rt_hal::{Error, ErrorKind, Result, process};

/// Whether one piece of [foreign work](crate::Stream::foreign_fallible) succeeded.
///
/// If it did not, the host cannot read what it was to write, or anything that is computed from that.
/// Clones are the same outcome.
#[derive(Clone)]
pub struct Outcome {
    /// Those of the memory that the work reads.
    inputs: Taint,
    /// Its own, and those of its inputs.
    pub(crate) verdict: Taint,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    is_claimed: AtomicBool,
    has_started: AtomicBool,
}

/// A user's closure. Its drop is their code too, on a thread that must neither unwind nor wait for itself.
struct UserClosure<F>(Option<F>);

impl<F> Drop for UserClosure<F> {
    fn drop(&mut self) {
        let _ = process::run_callback(|| self.0 = None);
    }
}

impl Outcome {
    /// `check` tells whether the work succeeded. It is asked only once that is complete.
    ///
    /// It may be asked more than once, on any thread, so it should be quick. Calls to a device through
    /// this crate fail inside it, and a panic counts as a failure.
    pub fn new<E: fmt::Display>(check: impl Fn() -> Result<(), E> + Send + Sync + 'static) -> Self {
        let check = UserClosure(Some(check));
        Self::of(Taint::asking(Arc::new(move || {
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

    /// For work that settles its own verdict.
    pub(crate) fn reported() -> Self {
        Self::of(Taint::asking(Arc::new(|| {
            Err(Error::new(ErrorKind::FailedWork, "a callback did not run"))
        })))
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

    /// Makes this fail too if what `other` reads comes from failed work. It is for work that computes
    /// from another's inputs, as a collective does from those of its peers.
    ///
    /// Call it before this work can complete, and only if that cannot succeed before `other` has started.
    pub fn include_inputs_of(&self, other: &Self) {
        self.verdict.inherit(other.inputs.clone().into());
    }

    /// Fails if other work has it, whose verdict this work would get.
    pub(crate) fn claim(&self) -> Result<()> {
        match self.progress.is_claimed.swap(true, Ordering::Relaxed) {
            true => Err(Error::invalid(
                "the outcome is other work's; make one for each call",
            )),
            false => Ok(()),
        }
    }

    /// Some of the work may be queued from here on, even if its call panics.
    pub(crate) fn start(&self) {
        self.progress.has_started.store(true, Ordering::Relaxed);
    }

    /// Its call has failed. Unless the work had started, only its inputs count.
    pub(crate) fn withdraw(&self) {
        if !self.progress.has_started.load(Ordering::Relaxed) {
            self.verdict.drop_check();
        }
    }

    /// Whether it is neither withdrawn nor known.
    pub(crate) fn is_open(&self) -> bool {
        self.verdict.has_check()
    }

    /// Takes on the doubts of what the work reads, and gives those of what it writes.
    pub(crate) fn begin(&self, inputs: Taints) -> Taints {
        self.inputs.inherit(inputs);
        self.verdict.clone().into()
    }

    /// Fails if what the work reads comes from failed work. The work has started.
    pub(crate) fn check_inputs(&self) -> Result<()> {
        self.inputs.evaluate()
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Outcome(..)")
    }
}
