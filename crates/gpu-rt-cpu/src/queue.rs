//! A CPU stream: a bounded queue, and the thread that works through it.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};

use gpu_rt_hal::sync::{lock, wait};
use gpu_rt_hal::{Error, Result};

use super::delays;
use super::device::CpuDevice;
use super::event::{Event, Moment};
use super::graph::Capture;
use super::work::Work;

/// As on a GPU, a full queue blocks its caller. Its room is made once, so queueing never allocates.
const MAX_COMMANDS: usize = 4096;
const MAX_ARGUMENT_BYTES: usize = 512 << 10;

static QUEUES: Mutex<Vec<Weak<Queue>>> = Mutex::new(Vec::new());

enum Command {
    /// With the number of argument bytes that are queued for it.
    Work(Work, usize),
    Wait(Moment),
    /// With the number of this recording of it.
    Reach(Arc<Event>, u64),
}

/// The legacy stream and the blocking ones wait for each other's earlier work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Independent,
    Blocking,
    Legacy,
}

pub(super) struct Queue {
    pub(super) device: &'static CpuDevice,
    pub(super) role: Role,
    /// How many its device made before it.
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
    /// The first count of finished commands that somebody is waiting for.
    wake_at: Option<u64>,
    has_worker: bool,
    is_worker_asleep: bool,
    is_closed: bool,
    capture: Option<Capture>,
}

impl Queue {
    pub(super) fn new(device: &'static CpuDevice, role: Role) -> Arc<Self> {
        let queue = Arc::new(Self {
            device,
            role,
            number: device.queues_made.fetch_add(1, Ordering::Relaxed),
            state: Mutex::default(),
            has_work: Condvar::new(),
            progressed: Condvar::new(),
        });
        let mut queues = lock(&QUEUES);
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        queue
    }

    pub(super) fn all_of(device: &CpuDevice) -> Vec<Arc<Self>> {
        let queues = lock(&QUEUES);
        let queues = queues.iter().filter_map(Weak::upgrade);
        queues
            .filter(|queue| std::ptr::eq(queue.device, device))
            .collect()
    }

    /// The moment at which all that is queued has finished.
    pub(super) fn end(self: &Arc<Self>) -> Moment {
        Moment::Queued(Arc::clone(self), lock(&self.state).submitted)
    }

    pub(super) fn has_finished(&self, count: u64) -> bool {
        lock(&self.state).finished >= count
    }

    pub(super) fn wait_for(&self, count: u64) {
        drop(self.wait_until(lock(&self.state), count));
    }

    /// Makes later commands wait for the streams that this one takes turns with.
    pub(super) fn take_turn(self: &Arc<Self>) -> Result<()> {
        let others = match self.role {
            Role::Independent => return Ok(()),
            Role::Blocking => Role::Legacy,
            Role::Legacy => Role::Blocking,
        };
        let queues = Self::all_of(self.device);
        let ends = queues
            .iter()
            .filter(|queue| queue.role == others)
            .map(Self::end);
        ends.filter(|end| !end.is_reached())
            .try_for_each(|end| self.push_wait(end))
    }

    /// # Safety
    ///
    /// The work may [run](Work::run) with these arguments, once earlier commands have finished.
    pub(super) unsafe fn push_work<'a>(
        self: &Arc<Self>,
        work: Work,
        arguments: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> Result<()> {
        self.take_turn()?;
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

    pub(super) fn push_wait(self: &Arc<Self>, moment: Moment) -> Result<()> {
        self.push(self.make_room(lock(&self.state), 0)?, Command::Wait(moment));
        Ok(())
    }

    pub(super) fn push_reach(self: &Arc<Self>, event: Arc<Event>, number: u64) -> Result<()> {
        self.push(
            self.make_room(lock(&self.state), 0)?,
            Command::Reach(event, number),
        );
        Ok(())
    }

    pub(super) fn begin_capture(&self) {
        lock(&self.state).capture = Some(Capture::default());
    }

    pub(super) fn with_capture<R>(&self, visit: impl FnOnce(&mut Capture) -> R) -> Option<R> {
        lock(&self.state).capture.as_mut().map(visit)
    }

    pub(super) fn end_capture(&self) -> Capture {
        lock(&self.state).capture.take().unwrap_or_default()
    }

    /// The worker ends when it has finished what is queued.
    pub(super) fn close(&self) {
        lock(&self.state).is_closed = true;
        self.has_work.notify_one();
    }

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
                .spawn(move || queue.work())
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

    fn work(&self) {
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
            match command {
                // SAFETY: `push_work`'s caller vouched for it, and earlier commands have finished.
                Command::Work(work, _) => unsafe { work.run(self.device, &arguments) },
                Command::Wait(moment) => {
                    moment.wait();
                    // What a lost peer was to write may be uninitialised.
                    if let Moment::Queued(queue, _) = moment
                        && let Err(fault) = queue.device.check()
                    {
                        self.device
                            .fail(format!("it waited for a device that was lost: {fault}"));
                    }
                }
                Command::Reach(event, number) => event.reach(number),
            }
            state = lock(&self.state);
            state.finished += 1;
            if state.wake_at.is_some_and(|count| count <= state.finished) {
                state.wake_at = None;
                self.progressed.notify_all();
            }
        }
    }
}
