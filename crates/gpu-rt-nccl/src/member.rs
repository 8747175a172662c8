//! One rank's state, which its [`Communicator`](crate::Communicator) shares with its watchdog, the
//! thread that enforces the timeout.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::Thread;
use std::time::Duration;

use gpu_rt::{Device, Stream};

use crate::error::{Error, ErrorKind, Result, invalid};
use crate::id::UniqueId;
use crate::local_peers::LocalPeers;
use crate::progress::{Count, Progress};
use crate::sync::{lock, poll};
use crate::vendor::{self, Handle, Library};

/// How long `abort_all` waits for the aborts, so that the vendor's threads do not outlive its
/// caller.
const ABORT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long `launch_result` waits to learn whether a launch in progress fails. The wait is bounded
/// because that launch may be waiting for a peer that needs this result first.
const LAUNCH_RESULT_TIMEOUT: Duration = Duration::from_millis(50);

/// One rank of a communicator.
pub(crate) struct Member {
    pub(crate) device: Device,
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(crate) timeout: Duration,
    pub(crate) library: &'static dyn Library,
    /// The vendor's communicator. Only the watchdog sets or takes it, and no other thread holds the
    /// lock across a call that waits.
    pub(crate) handle: Mutex<Option<Handle>>,
    pub(crate) progress: Progress,
    pub(crate) peers: Arc<LocalPeers>,
    /// The streams of the last launch without and with a send or receive, at index 0 and 1, kept
    /// alive as a workaround. RCCL waits for an event of its last launch, and a HIP event reads its
    /// stream. There are two because a lone rank's collectives may launch nothing.
    pub(crate) last_hip_streams: Mutex<[Option<Stream>; 2]>,
    pub(crate) watchdog: OnceLock<Thread>,
    pub(crate) has_joined: AtomicBool,
    /// Incremented when a launch begins and when it succeeds, so it is odd in between. A launch
    /// that fails can end the running kernels before its error is recorded.
    pub(crate) launch_steps: AtomicU64,
    /// Whether the `Communicator` has been dropped, or the process is exiting.
    pub(crate) is_closing: AtomicBool,
    /// Whether the watchdog has finished.
    pub(crate) has_ended: AtomicBool,
    /// This rank's first failure. It is set before the abort, so a thread that sees aborted work
    /// end also sees the failure.
    failure: OnceLock<Error>,
}

impl Member {
    pub(crate) fn new(
        device: &Device,
        id: &UniqueId,
        (rank, size): (usize, usize),
        timeout: Duration,
    ) -> Result<Self> {
        if rank >= size || i32::try_from(size).is_err() {
            return Err(invalid(format!(
                "there is no rank {rank} in a communicator of size {size}, or no such size"
            )));
        }
        Ok(Self {
            library: device.while_current(|| vendor::load(device))??,
            device: device.clone(),
            rank,
            size,
            timeout,
            handle: Mutex::default(),
            progress: Progress::new(device)?,
            peers: LocalPeers::join(id, rank)?,
            last_hip_streams: Mutex::default(),
            watchdog: OnceLock::new(),
            has_joined: AtomicBool::new(false),
            launch_steps: AtomicU64::new(0),
            is_closing: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
            failure: OnceLock::new(),
        })
    }

    /// Fails if this rank, or a peer in this process, has failed.
    pub(crate) fn check(&self) -> Result<()> {
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => self.peers.check(),
        }
    }

    /// Releases the memory of the operations that have succeeded, and returns the progress counter.
    pub(crate) fn release_ended(&self) -> Result<Count> {
        // Only a failure or a launch in progress can abort an operation. If there is neither after
        // the counter is read, every operation up to that count has succeeded.
        let count = self.progress.count();
        let is_launching = self.launch_steps.load(SeqCst) % 2 == 1;
        self.check()?;
        if !is_launching {
            self.progress.note_success(count);
            self.peers.retained.release(self.rank, count);
        }
        Ok(count)
    }

    /// Returns the result of the launch that ends at count `end`. Its kernels must have ended.
    pub(crate) fn launch_result(&self, end: Count) -> Result<()> {
        let steps = self.launch_steps.load(SeqCst);
        let is_launching = || steps % 2 == 1 && self.launch_steps.load(SeqCst) == steps;
        poll(|waited| match self.check() {
            _ if self.progress.has_succeeded(end) => Some(Ok(())),
            Ok(()) if is_launching() && waited < LAUNCH_RESULT_TIMEOUT => None,
            result => Some(result.and_then(|()| self.check())),
        })
    }

    /// Records a failure, which makes the watchdogs abort this process's ranks. Returns this rank's
    /// first failure.
    pub(crate) fn fail(&self, cause: Error) -> Error {
        let (rank, size) = (self.rank, self.size);
        let named = || cause.prefixed(format_args!("rank {rank} of {size} has stopped"));
        self.peers.note_progress();
        let first = self.failure.get_or_init(named).clone();
        self.peers.fail(&first);
        first
    }

    /// Fails all of `members`, and waits a limited time for their aborts.
    pub(crate) fn abort_all(members: &[Arc<Self>], cause: &Error) {
        for member in members {
            member.fail(cause.clone());
        }
        wait_until_ended(members, ABORT_TIMEOUT);
    }

    /// Tells the watchdog to close the communicator once it is idle.
    pub(crate) fn request_close(&self) {
        self.is_closing.store(true, SeqCst);
        self.wake_watchdog();
    }

    pub(crate) fn wake_watchdog(&self) {
        if let Some(watchdog) = self.watchdog.get() {
            watchdog.unpark();
        }
    }

    pub(crate) fn timed_out(&self, what: &str) -> Error {
        let message = format!(
            "{what} within {:?}; another rank may be dead, slow, or making other calls",
            self.timeout
        );
        Error::new(ErrorKind::Timeout, message)
    }

    /// Runs `call` on the vendor's handle, unless the communicator has failed or closed. The device
    /// must be current.
    pub(crate) fn with_handle<T>(&self, call: impl FnOnce(&mut Handle) -> Result<T>) -> Result<T> {
        self.check()?;
        match &mut *lock(&self.handle) {
            Some(handle) => call(handle),
            None => self.check().and(Err(invalid("the communicator is closed"))),
        }
    }

    /// Returns the result of the vendor's last call, or `None` while it is in progress. The device
    /// must be current.
    pub(crate) fn poll_last_call(&self) -> Option<Result<()>> {
        self.with_handle(|handle| self.library.poll_last_call(handle))
            .transpose()
    }

    pub(crate) fn check_device(&self, what: &str, owner: &Device) -> Result<()> {
        let device = &self.device;
        if owner == device {
            return Ok(());
        }
        let message = format!("the {what} belongs to {owner}, and the communicator to {device}");
        Err(Error::new(ErrorKind::WrongDevice, message))
    }

    pub(crate) fn check_rank(&self, what: &str, rank: usize) -> Result<()> {
        if rank < self.size {
            return Ok(());
        }
        Err(invalid(format!(
            "the {what} is rank {rank}, and the communicator has ranks 0 to {}",
            self.size - 1
        )))
    }
}

/// Waits for the members' watchdogs to finish, and returns whether all did so in time.
pub(crate) fn wait_until_ended(members: &[Arc<Member>], timeout: Duration) -> bool {
    poll(|waited| {
        let have_ended = members.iter().all(|member| member.has_ended.load(SeqCst));
        (have_ended || waited > timeout).then_some(have_ended)
    })
}
