//! One rank's state, which its [`Communicator`](crate::Communicator) shares with its watchdog.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::Thread;
use std::time::Duration;

use gpu_rt::{Device, Stream};

use crate::agreement::Agreement;
use crate::error::{Error, ErrorKind, Result, invalid};
use crate::id::UniqueId;
use crate::progress::{Count, Progress};
use crate::sync::{lock, poll};
use crate::vendor::{self, Handle, Library};

/// How long an abort is waited for, where the vendor's threads should not outlive the caller.
const GRACE: Duration = Duration::from_secs(5);
/// How long a verdict waits to hear that a later launch has not failed. That launch may itself be
/// waiting for a peer that needs the result first.
const LAUNCH_PATIENCE: Duration = Duration::from_millis(50);

pub(crate) struct Member {
    pub(crate) device: Device,
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(crate) timeout: Duration,
    pub(crate) library: &'static dyn Library,
    /// Only the watchdog puts or takes it. Nobody else holds the lock across a call that waits.
    pub(crate) handle: Mutex<Option<Handle>>,
    pub(crate) progress: Progress,
    pub(crate) agreement: Arc<Agreement>,
    /// RCCL waits for an event of its last launch, and a HIP event reads its stream.
    /// A lone rank's collectives may launch nothing, so the last stream with a message is kept apart.
    pub(crate) last_hip_streams: Mutex<[Option<Stream>; 2]>,
    pub(crate) watchdog: OnceLock<Thread>,
    pub(crate) has_joined: AtomicBool,
    /// Odd while a launch has begun and has not succeeded. One that fails can end the running kernels first.
    pub(crate) launch_steps: AtomicU64,
    /// It has been dropped, or the process is exiting.
    pub(crate) is_leaving: AtomicBool,
    pub(crate) has_ended: AtomicBool,
    /// It is set before the abort, so whoever sees aborted work end can see this too.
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
            agreement: Agreement::join(id, rank)?,
            last_hip_streams: Mutex::default(),
            watchdog: OnceLock::new(),
            has_joined: AtomicBool::new(false),
            launch_steps: AtomicU64::new(0),
            is_leaving: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
            failure: OnceLock::new(),
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => self.agreement.check_unbroken(),
        }
    }

    /// Lets go of the memory of the operations that have ended, and says how far they came.
    pub(crate) fn release_ended(&self) -> Result<Count> {
        // An abort follows a failure or a launch, so with neither after this reading, they ended well.
        let count = self.progress.count();
        let is_launching = self.launch_steps.load(SeqCst) % 2 == 1;
        self.check()?;
        if !is_launching {
            self.progress.note_success(count);
            self.agreement.exposed.release(self.rank, count);
        }
        Ok(count)
    }

    /// Whether the launch that ends at this count succeeded. Its kernels have ended.
    pub(crate) fn judge(&self, end: Count) -> Result<()> {
        let steps = self.launch_steps.load(SeqCst);
        let is_launching = || steps % 2 == 1 && self.launch_steps.load(SeqCst) == steps;
        poll(|waited| match self.check() {
            _ if self.progress.has_succeeded(end) => Some(Ok(())),
            Ok(()) if is_launching() && waited < LAUNCH_PATIENCE => None,
            verdict => Some(verdict.and_then(|()| self.check())),
        })
    }

    /// Has the watchdogs of this process's ranks abort, and gives the first cause.
    pub(crate) fn fail(&self, cause: Error) -> Error {
        let (rank, size) = (self.rank, self.size);
        let named = || cause.prefixed(format_args!("rank {rank} of {size} has stopped"));
        self.agreement.note_progress();
        let first = self.failure.get_or_init(named).clone();
        self.agreement.break_off(&first);
        first
    }

    pub(crate) fn abort_all(members: &[Arc<Self>], cause: &Error) {
        members
            .iter()
            .for_each(|member| drop(member.fail(cause.clone())));
        wait_until_ended(members, GRACE);
    }

    /// Has the watchdog close it once it is idle.
    pub(crate) fn leave(&self) {
        self.is_leaving.store(true, SeqCst);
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

    /// The device is current.
    pub(crate) fn with_handle<T>(&self, call: impl FnOnce(&mut Handle) -> Result<T>) -> Result<T> {
        self.check()?;
        match &mut *lock(&self.handle) {
            Some(handle) => call(handle),
            None => self.check().and(Err(invalid("the communicator is closed"))),
        }
    }

    /// How the vendor's last call ended, if it has. The device is current.
    pub(crate) fn settled(&self) -> Option<Result<()>> {
        let is_settled = self.with_handle(|handle| self.library.is_settled(handle));
        is_settled
            .map(|is_settled| is_settled.then_some(()))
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

/// Whether their watchdogs all ended in time.
pub(crate) fn wait_until_ended(members: &[Arc<Member>], patience: Duration) -> bool {
    poll(|waited| {
        let have_ended = members.iter().all(|member| member.has_ended.load(SeqCst));
        (have_ended || waited > patience).then_some(have_ended)
    })
}
