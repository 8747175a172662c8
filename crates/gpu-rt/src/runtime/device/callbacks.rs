//! Users' callbacks that are queued on a stream. After a fault the vendor never runs them, so they
//! are dropped from here.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};

use gpu_rt_hal::sync::{lock, try_lock};
use gpu_rt_hal::{Error, ErrorKind, Result, process};

use crate::runtime::order::{Timeline, after};
use crate::runtime::outcome::Outcome;
use crate::runtime::reaper::{Kind, Progress};

pub(crate) struct Callback {
    /// The user's closure, or `None` once it has been discarded.
    code: Mutex<Option<Box<dyn FnMut() + Send>>>,
    /// The stream that reports the callback's failure.
    pub(crate) stream: Mutex<Weak<Timeline>>,
    /// One outcome for each queued run, if the callback uses memory. The runs conflict on that
    /// memory, so they happen in this order.
    pub(crate) outcomes: Mutex<VecDeque<Outcome>>,
}

fn run_user_code(code: impl FnOnce()) -> Result<()> {
    process::run_callback(code)
        .map_err(|panic| Error::new(ErrorKind::Callback, format!("a callback panicked: {panic}")))
}

impl Callback {
    pub(crate) fn new(code: Box<dyn FnMut() + Send>, timeline: &Arc<Timeline>) -> Arc<Self> {
        Arc::new(Self {
            code: Mutex::new(Some(code)),
            stream: Mutex::new(Arc::downgrade(timeline)),
            outcomes: Mutex::default(),
        })
    }

    /// Stores a failure on the callback's stream, for the next wait to return.
    fn report(&self, result: Result<()>) {
        if let Err(failure) = result
            && let Some(timeline) = lock(&self.stream).upgrade()
        {
            timeline.note_failure(failure);
        }
    }

    /// Runs the closure, unless its memory holds the results of failed work, and settles its
    /// outcome.
    pub(crate) fn run(&self) {
        // Skip the outcomes of replays that failed to be queued.
        let next = || lock(&self.outcomes).pop_front();
        let outcome = std::iter::from_fn(next).find(Outcome::is_open);
        let inputs = outcome.as_ref().map_or(Ok(()), Outcome::check_inputs);
        let verdict = inputs.clone().and_then(|()| match &mut *lock(&self.code) {
            Some(code) => run_user_code(code),
            None => Err(Error::new(ErrorKind::FailedWork, "a callback did not run")),
        });
        let skipped = "a callback was skipped, since its memory comes from work that failed";
        self.report((inputs.map_err(|cause| cause.prefixed(skipped))).and(verdict.clone()));
        outcome.inspect(|outcome| outcome.verdict.settle(verdict));
    }

    /// Drops the closure. That counts as a callback too, since dropping its captures runs user
    /// code.
    pub(crate) fn discard(&self) {
        let code = lock(&self.code).take();
        self.report(run_user_code(|| drop(code)));
    }

    /// Like [`discard`](Self::discard), but returns `NotYet` if the closure is running.
    pub(crate) fn try_discard(&self) -> Progress {
        let Some(code) = try_lock(&self.code).map(|mut code| code.take()) else {
            return Progress::NotYet;
        };
        self.report(run_user_code(|| drop(code)));
        Progress::Done
    }
}

/// The callbacks that one stream may still run, by address.
///
/// While there are any, a reaper task polls the stream for a fault. The program may be waiting for
/// a callback, and so making no call that would notice the fault.
#[derive(Default)]
pub(crate) struct PendingCallbacks(Mutex<HashMap<usize, Weak<Callback>>>);

impl PendingCallbacks {
    /// Adds callbacks that have just been queued on `timeline`, and starts polling it if needed.
    pub(crate) fn watch<'a>(
        self: &Arc<Self>,
        timeline: &Arc<Timeline>,
        callbacks: impl IntoIterator<Item = &'a Arc<Callback>>,
    ) {
        let mut pending = lock(&self.0);
        let is_watched = !pending.is_empty();
        let entry = |callback| (Arc::as_ptr(callback) as usize, Arc::downgrade(callback));
        pending.extend(callbacks.into_iter().map(entry));
        if !is_watched && !pending.is_empty() {
            let (this, stream) = (Arc::clone(self), Arc::clone(timeline));
            after(timeline.context, Kind::Watch, None, move |_| {
                this.poll(&stream)
            });
        }
    }

    /// Discards the callbacks if the device is lost, and forgets those that can no longer run.
    fn poll(&self, timeline: &Timeline) -> Progress {
        let context = timeline.context;
        let polled = timeline.poll_in_background();
        let mut pending = lock(&self.0);
        if polled.is_err_and(|error| error.kind() == ErrorKind::DeviceLost) {
            for callback in std::mem::take(&mut *pending)
                .values()
                .filter_map(Weak::upgrade)
            {
                // The vendor still has the callback's address, so it must never be freed.
                process::abandon(Arc::clone(&callback));
                after(context, Kind::Watch, None, move |_| callback.try_discard());
            }
        }
        let is_idle = timeline.completed() >= timeline.issued();
        pending.retain(|_, callback| !is_idle && callback.strong_count() > 0);
        match pending.is_empty() {
            true => Progress::Done,
            false => Progress::NotYet,
        }
    }
}
