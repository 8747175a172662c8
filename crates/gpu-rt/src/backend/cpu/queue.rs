//! A CPU stream: a bounded queue and the thread that works through it, with events as places in it.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::time::Instant;

use super::work::{Recording, Work};
use crate::error::{Error, Result};
use crate::sync::{lock, wait};

/// As on a GPU, a full queue blocks its caller. Its room is made once, so queueing never allocates.
const MAX_COMMANDS: usize = 4096;
const MAX_ARGUMENT_BYTES: usize = 512 << 10;

static QUEUES: Mutex<Vec<Weak<Queue>>> = Mutex::new(Vec::new());

enum Command {
    /// With the number of argument bytes that are queued for it.
    Work(Work, usize),
    Wait(Place),
    Stamp(Arc<Event>),
}

/// Reached when that many of the queue's commands have finished.
#[derive(Clone)]
pub(super) struct Place(Arc<Queue>, u64);

impl Place {
    pub(super) fn is_reached(&self) -> bool {
        lock(&self.0.state).finished >= self.1
    }

    pub(super) fn wait(&self) {
        let state = lock(&self.0.state);
        drop(self.0.wait_until(state, self.1));
    }
}

#[derive(Default)]
pub(super) struct Event {
    pub(super) has_timing: bool,
    pub(super) place: Mutex<Option<Place>>,
    pub(super) reached_at: Mutex<Option<Instant>>,
}

#[derive(Default)]
pub(super) struct Queue {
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
    capture: Option<Recording>,
}

impl Queue {
    pub(super) fn new() -> Arc<Self> {
        let queue = Arc::<Self>::default();
        let mut queues = lock(&QUEUES);
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        queue
    }

    pub(super) fn wait_for_all() {
        let queues: Vec<_> = lock(&QUEUES).iter().filter_map(Weak::upgrade).collect();
        for queue in queues {
            queue.end().wait();
        }
    }

    /// The place behind all that is queued.
    pub(super) fn end(self: &Arc<Self>) -> Place {
        Place(Arc::clone(self), lock(&self.state).submitted)
    }

    /// # Safety
    ///
    /// The work may [run](Work::run) with these arguments, once earlier commands have finished.
    pub(super) unsafe fn push_work<'a>(
        self: &Arc<Self>,
        work: Work,
        arguments: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> Result<()> {
        let mut state = lock(&self.state);
        if let Some(recording) = &mut state.capture {
            recording.push((work, arguments.flatten().copied().collect()));
            return Ok(());
        }
        let bytes = arguments.clone().map(<[u8]>::len).sum();
        state = self.make_room(state, bytes)?;
        arguments.for_each(|argument| state.arguments.extend(argument));
        self.push(state, Command::Work(work, bytes));
        Ok(())
    }

    pub(super) fn push_wait(self: &Arc<Self>, place: Place) -> Result<()> {
        self.push(self.make_room(lock(&self.state), 0)?, Command::Wait(place));
        Ok(())
    }

    pub(super) fn record(self: &Arc<Self>, event: &Arc<Event>) -> Result<()> {
        if event.has_timing {
            self.push(
                self.make_room(lock(&self.state), 0)?,
                Command::Stamp(Arc::clone(event)),
            );
        }
        *lock(&event.place) = Some(self.end());
        Ok(())
    }

    pub(super) fn begin_capture(&self) {
        lock(&self.state).capture = Some(Recording::new());
    }

    pub(super) fn end_capture(&self) -> Recording {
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
        while state.commands.len() >= MAX_COMMANDS
            || !state.commands.is_empty() && state.arguments.len() + bytes > MAX_ARGUMENT_BYTES
        {
            let half_done = state.finished + state.commands.len().div_ceil(2) as u64;
            state = self.wait_until(state, half_done);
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
            drop(state);
            match command {
                // SAFETY: `push_work`'s caller vouched for it, and earlier commands have finished.
                Command::Work(work, _) => unsafe { work.run(&arguments) },
                Command::Wait(place) => place.wait(),
                Command::Stamp(event) => *lock(&event.reached_at) = Some(Instant::now()),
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
