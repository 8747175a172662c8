//! Finding out whether one submission of a task succeeded.
//!
//! cuDLA reports only on a device's latest task, so each task's result is fetched before the stream
//! runs the next task.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use gpu_rt::{Outcome, Stream, host};

use crate::error::{Error, ErrorKind, Result, check};
use crate::loaded::Network;
use crate::sync::lock;

/// How long the stream waits for the query. The wait is bounded because a submission that is
/// waiting for the stream may hold cuDLA's lock.
const STREAM_TIMEOUT: Duration = Duration::from_millis(100);
/// How long a reader of the outputs waits for the query before it treats the task as failed.
const READER_TIMEOUT: Duration = Duration::from_secs(5);

/// The result of one submission, queried from cuDLA on first use.
pub(super) struct TaskResult(Mutex<State>);

enum State {
    Pending(Arc<Network>),
    Known(Result<()>),
}

impl TaskResult {
    pub(super) fn new(network: &Arc<Network>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State::Pending(Arc::clone(network)))))
    }

    pub(super) fn set(&self, result: Result<()>) {
        *lock(&self.0) = State::Known(result);
    }

    /// Returns the result, and calls cuDLA on this thread if the result is not known yet.
    fn query(&self) -> Result<()> {
        // Only the first query may ask cuDLA, since a later one could get the next task's result.
        // The state's own lock cannot be held for this long, because a stream callback takes it.
        static QUERYING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = lock(&QUERYING);
        let network = match &*lock(&self.0) {
            State::Known(result) => return result.clone(),
            State::Pending(network) => Arc::clone(network),
        };
        let handle = &network.engine.0;
        // SAFETY: `network` keeps the device handle alive.
        let result = check(unsafe { handle.library.cudlaGetLastError(handle.raw) });
        self.set(result.clone());
        result
    }

    /// Returns the result of a task that has ended, or `None` on timeout.
    ///
    /// A new thread makes the query, since cuDLA may call CUDA, which is not allowed in a stream
    /// callback. The thread for releases would not do, because a user's release may block it.
    fn query_in_background(self: &Arc<Self>, timeout: Duration) -> Option<Result<()>> {
        if let State::Known(result) = &*lock(&self.0) {
            return Some(result.clone());
        }
        let (this, (sender, receiver)) = (Arc::clone(self), mpsc::channel());
        let query = move || host::call(move || this.query())?;
        let thread = std::thread::Builder::new().name("cudla-result".into());
        thread.spawn(move || sender.send(query())).ok()?;
        receiver.recv_timeout(timeout).ok()
    }

    /// Returns the `Outcome` through which `gpu-rt` asks for the result before the host reads the
    /// task's outputs.
    pub(super) fn outcome(self: &Arc<Self>) -> Outcome {
        let this = Arc::clone(self);
        let no_answer = || {
            Error::new(
                ErrorKind::CompletionUnknown,
                "cuDLA did not say how a task ended",
            )
        };
        Outcome::new(move || {
            this.query_in_background(READER_TIMEOUT)
                .unwrap_or_else(|| Err(no_answer()))
        })
    }

    /// Queues a callback that fetches the result before the stream runs another task.
    pub(super) fn query_before_next_task(self: Arc<Self>, stream: &Stream) -> Result<()> {
        Ok(stream.callback_once(move || drop(self.query_in_background(STREAM_TIMEOUT)))?)
    }
}
