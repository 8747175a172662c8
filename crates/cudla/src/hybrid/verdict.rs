//! Whether one submission succeeded. cuDLA tells only of a device's latest task, so it is asked in time.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use gpu_rt::{Outcome, Stream, host};

use crate::error::{Error, ErrorKind, Result, check};
use crate::loaded::Network;
use crate::sync::lock;

/// The stream waits this long for the answer. A submission that waits for the stream may hold cuDLA's lock.
const STREAMS_PATIENCE: Duration = Duration::from_millis(100);
/// A reader waits this long, and then takes the task to have failed.
const READERS_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Verdict(Mutex<State>);

enum State {
    Open(Arc<Network>),
    Known(Result<()>),
}

impl Verdict {
    pub(super) fn new(network: &Arc<Network>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State::Open(Arc::clone(network)))))
    }

    pub(super) fn set(&self, verdict: Result<()>) {
        *lock(&self.0) = State::Known(verdict);
    }

    fn ask(&self) -> Result<()> {
        let network = match &*lock(&self.0) {
            State::Known(verdict) => return verdict.clone(),
            State::Open(network) => Arc::clone(network),
        };
        let handle = &network.engine.0;
        // SAFETY: the network keeps the handle.
        let verdict = check(unsafe { handle.library.cudlaGetLastError(handle.raw) });
        self.set(verdict.clone());
        verdict
    }

    /// The task has ended. Another thread asks, since cuDLA may call CUDA, which a callback's may not.
    fn hear(self: &Arc<Self>, patience: Duration) -> Option<Result<()>> {
        if let State::Known(verdict) = &*lock(&self.0) {
            return Some(verdict.clone());
        }
        let (own, (answered, answer)) = (Arc::clone(self), mpsc::channel());
        host::release_later(move || drop(answered.send(own.ask())));
        answer.recv_timeout(patience).ok()
    }

    pub(super) fn outcome(self: &Arc<Self>) -> Outcome {
        let own = Arc::clone(self);
        let silence = || {
            Error::new(
                ErrorKind::CompletionUnknown,
                "cuDLA did not say how a task ended",
            )
        };
        Outcome::new(move || own.hear(READERS_PATIENCE).unwrap_or_else(|| Err(silence())))
    }

    /// Has it asked before the stream goes on to another task.
    pub(super) fn ask_in_turn(self: Arc<Self>, stream: &Stream) -> Result<()> {
        Ok(stream.callback_once(move || drop(self.hear(STREAMS_PATIENCE)))?)
    }
}
