//! A stream's bounded queue of commands, and the worker thread that runs them in order.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};

use gpu_rt_hal::sync::{lock, wait};
use gpu_rt_hal::{Error, Result};

use super::delays;
use super::graph::Capture;
use super::signal::Signal;
use super::work::Work;
use crate::device::CpuDevice;

/// As on a GPU, a full queue blocks its caller. The capacity is allocated once, so queueing never
/// allocates.
const MAX_COMMANDS: usize = 4096;
const MAX_ARGUMENT_BYTES: usize = 512 << 10;

/// The queues of all devices.
static QUEUES: Mutex<Vec<Weak<Queue>>> = Mutex::new(Vec::new());

enum Command {
    /// Runs work, which takes this many bytes from the queued arguments.
    Work(Work, usize),
    Wait(SyncPoint),
    /// Marks this recording of an event as reached.
    Signal(Arc<Signal>, u64),
}

/// How a stream is ordered with others. The legacy stream and the blocking streams wait for each
/// other's earlier work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StreamKind {
    Independent,
    Blocking,
    Legacy,
}

pub(crate) struct Queue {
    pub(crate) device: &'static CpuDevice,
    pub(crate) kind: StreamKind,
    /// How many queues its device created before this one.
    number: u64,
    state: Mutex<State>,
    has_work: Condvar,
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    commands: VecDeque<Command>,
    arguments: VecDeque<u8>,
    submitted: u64,
    finished: u64,
    /// The lowest value of `finished` that a thread is waiting for.
    wake_at: Option<u64>,
    has_worker: bool,
    is_worker_asleep: bool,
    is_closed: bool,
    capture: Option<Capture<Work>>,
}

/// A point in a stream's work that can be waited for.
#[derive(Clone)]
pub(crate) enum SyncPoint {
    /// Reached when this many of the queue's commands have finished.
    Queued(Arc<Queue>, u64),
    /// Reached when any process reaches this recording of a shared event.
    Shared(Arc<Signal>, u64),
}

impl SyncPoint {
    pub(crate) fn is_reached(&self) -> bool {
        match self {
            Self::Queued(queue, count) => lock(&queue.state).finished >= *count,
            Self::Shared(signal, number) => signal.has_reached(*number),
        }
    }

    pub(crate) fn wait(&self) {
        match self {
            Self::Queued(queue, count) => drop(queue.wait_until(lock(&queue.state), *count)),
            Self::Shared(signal, number) => signal.wait_for(*number),
        }
    }
}

impl Queue {
    pub(crate) fn new(device: &'static CpuDevice, kind: StreamKind) -> Arc<Self> {
        let queue = Arc::new(Self {
            device,
            kind,
            number: device.queues_created.fetch_add(1, Ordering::Relaxed),
            state: Mutex::default(),
            has_work: Condvar::new(),
            progressed: Condvar::new(),
        });
        let mut queues = lock(&QUEUES);
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        queue
    }

    pub(crate) fn all_of(device: &CpuDevice) -> Vec<Arc<Self>> {
        let queues = lock(&QUEUES);
        let queues = queues.iter().filter_map(Weak::upgrade);
        queues
            .filter(|queue| std::ptr::eq(queue.device, device))
            .collect()
    }

    /// Returns the point at which everything queued so far has finished.
    pub(crate) fn end(self: &Arc<Self>) -> SyncPoint {
        SyncPoint::Queued(Arc::clone(self), lock(&self.state).submitted)
    }

    /// Makes later commands of the legacy stream wait for the blocking streams, and those of a
    /// blocking stream wait for the legacy stream.
    pub(crate) fn push_implicit_waits(self: &Arc<Self>) -> Result<()> {
        let others = match self.kind {
            StreamKind::Independent => return Ok(()),
            StreamKind::Blocking => StreamKind::Legacy,
            StreamKind::Legacy => StreamKind::Blocking,
        };
        let queues = Self::all_of(self.device);
        let ends = (queues.iter().filter(|queue| queue.kind == others)).map(Self::end);
        (ends.filter(|end| !end.is_reached())).try_for_each(|end| self.push_wait(end))
    }

    /// Queues work, or adds it to the graph if the stream is capturing.
    ///
    /// # Safety
    ///
    /// The work must be sound to [run](Work::run) with these arguments once earlier commands have
    /// finished.
    pub(crate) unsafe fn push_work<'a>(
        self: &Arc<Self>,
        work: Work,
        arguments: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> Result<()> {
        self.push_implicit_waits()?;
        let mut state = lock(&self.state);
        if let Some(capture) = &mut state.capture {
            capture.add(work, arguments.flatten().copied().collect());
            return Ok(());
        }
        let bytes = arguments.clone().map(<[u8]>::len).sum();
        state = self.make_room(state, bytes)?;
        arguments.for_each(|argument| state.arguments.extend(argument));
        self.push(state, Command::Work(work, bytes));
        Ok(())
    }

    pub(crate) fn push_wait(self: &Arc<Self>, point: SyncPoint) -> Result<()> {
        self.push(self.make_room(lock(&self.state), 0)?, Command::Wait(point));
        Ok(())
    }

    pub(crate) fn push_signal(self: &Arc<Self>, signal: Arc<Signal>, number: u64) -> Result<()> {
        let state = self.make_room(lock(&self.state), 0)?;
        self.push(state, Command::Signal(signal, number));
        Ok(())
    }

    pub(crate) fn begin_capture(&self, capture: Capture<Work>) {
        lock(&self.state).capture = Some(capture);
    }

    pub(crate) fn with_capture<R>(&self, visit: impl FnOnce(&mut Capture<Work>) -> R) -> Option<R> {
        lock(&self.state).capture.as_mut().map(visit)
    }

    pub(crate) fn end_capture(&self) -> Capture<Work> {
        (lock(&self.state).capture.take()).unwrap_or_else(Capture::new)
    }

    /// Makes the worker thread exit once it has finished what is queued.
    pub(crate) fn close(&self) {
        lock(&self.state).is_closed = true;
        self.has_work.notify_one();
    }

    /// Closes all of a device's queues if the command that has just run caused the device's first
    /// fault. A lost device's streams can no longer be destroyed, and must not keep their worker
    /// threads.
    pub(crate) fn close_if_newly_lost(device: &CpuDevice, was_lost: bool) {
        if !was_lost && device.is_lost() {
            Self::all_of(device).iter().for_each(|queue| queue.close());
        }
    }

    /// Waits until a command with `bytes` of arguments fits, and starts the worker thread if there
    /// is none.
    fn make_room<'a>(
        self: &'a Arc<Self>,
        mut state: MutexGuard<'a, State>,
        bytes: usize,
    ) -> Result<MutexGuard<'a, State>> {
        while state.commands.len() >= MAX_COMMANDS
            || !state.commands.is_empty() && state.arguments.len() + bytes > MAX_ARGUMENT_BYTES
        {
            let half_done = state.finished + state.commands.len().div_ceil(2) as u64;
            state = self.wait_until(state, half_done);
        }
        if !state.has_worker {
            let queue = Arc::clone(self);
            let thread = std::thread::Builder::new().name("gpu-rt-stream".into());
            thread
                .spawn(move || queue.run_worker())
                .map_err(|cause| Error::io("start a stream's thread", cause))?;
            state.has_worker = true;
            state.commands.reserve(MAX_COMMANDS);
            state.arguments.reserve(MAX_ARGUMENT_BYTES);
        }
        Ok(state)
    }

    fn push(&self, mut state: MutexGuard<'_, State>, command: Command) {
        state.commands.push_back(command);
        state.submitted += 1;
        let was_asleep = std::mem::take(&mut state.is_worker_asleep);
        drop(state);
        if was_asleep {
            self.has_work.notify_one();
        }
    }

    /// Blocks until `count` commands have finished, releasing the lock meanwhile.
    fn wait_until<'a>(
        &self,
        mut state: MutexGuard<'a, State>,
        count: u64,
    ) -> MutexGuard<'a, State> {
        while state.finished < count {
            state.wake_at = Some(state.wake_at.map_or(count, |first| first.min(count)));
            state = wait(&self.progressed, state);
        }
        state
    }

    /// Runs the commands in order, without holding the lock, until the queue is closed and empty.
    fn run_worker(&self) {
        let mut arguments = Vec::with_capacity(4096);
        let mut state = lock(&self.state);
        loop {
            let Some(command) = state.commands.pop_front() else {
                if state.is_closed {
                    (state.has_worker, state.is_worker_asleep) = (false, false);
                    (state.commands, state.arguments) = Default::default();
                    return;
                }
                state.is_worker_asleep = true;
                state = wait(&self.has_work, state);
                continue;
            };
            if let Command::Work(_, bytes) = command {
                arguments.clear();
                arguments.extend(state.arguments.drain(..bytes));
            }
            let position = state.finished;
            drop(state);
            if let (Command::Work(..), Some(seed)) = (&command, self.device.settings.seed) {
                std::thread::sleep(delays::before(seed, self.number, position));
            }
            let was_lost = self.device.is_lost();
            match command {
                // SAFETY: `push_work` requires that the work is sound to run once earlier commands
                // have finished, and they have.
                Command::Work(work, _) => unsafe { work.run(self.device, &arguments) },
                Command::Wait(point) => {
                    point.wait();
                    // Memory that a lost device was to write may be uninitialised, so the fault
                    // spreads to this device.
                    if let SyncPoint::Queued(queue, _) = point
                        && let Err(fault) = queue.device.check()
                    {
                        self.device
                            .fail(|| format!("it waited for a device that was lost: {fault}"));
                    }
                }
                Command::Signal(signal, number) => signal.reach(number),
            }
            Self::close_if_newly_lost(self.device, was_lost);
            state = lock(&self.state);
            state.finished += 1;
            if state.wake_at.is_some_and(|count| count <= state.finished) {
                state.wake_at = None;
                self.progressed.notify_all();
            }
        }
    }
}
