//! Whether one submission succeeded. cuDLA tells only of a device's latest task, so it is asked in time.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use gpu_rt::Stream;

use crate::error::{ErrorKind, Result, check};
use crate::loaded::Network;
use crate::release::{self, lock};

/// The stream waits this long for the answer. A submission that waits for the stream may hold cuDLA's lock.
const PATIENCE: Duration = Duration::from_millis(100);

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

    /// The task has ended.
    pub(super) fn ask(&self) -> Result<()> {
        let state = &mut *lock(&self.0);
        let verdict = match state {
            State::Known(verdict) => return verdict.clone(),
            State::Open(network) => {
                let handle = &network.engine.0;
                // SAFETY: the network keeps the handle.
                check(unsafe { handle.library.cudlaGetLastError(handle.raw) })
            }
        };
        let verdict = verdict.or_else(|error| match error.kind() {
            ErrorKind::TaskFailed => Err(error),
            _ => Ok(()),
        });
        *state = State::Known(verdict.clone());
        verdict
    }

    /// Has it asked before the stream goes on to another task.
    pub(super) fn ask_in_turn(self: Arc<Self>, stream: &Stream) -> Result<()> {
        let host = release::host()?;
        Ok(stream.callback_once(move || {
            // cuDLA may call CUDA, which a callback's own thread may not.
            let (answered, answer) = mpsc::channel();
            host.release_later(move || drop(answered.send(self.ask())));
            let _ = answer.recv_timeout(PATIENCE);
        })?)
    }
}
