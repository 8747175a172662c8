//! The *reaper*: a device's background thread for vendor frees. Frees can block, and drops must
//! not.
//!
//! A *task* is a closure with a list of work to wait for. It waits for nothing else. If a task
//! waits for all that an earlier task does, it runs after that task. The thread works in *passes*:
//! it polls each timeline that a task waits for, and then runs the tasks that are ready.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use gpu_rt_hal::sync::{Condvar, Mutex, lock, thread, wait, wait_timeout_while};
use gpu_rt_hal::{ErrorKind, Result, exit, process};

/// The thread ends after this long with nothing to do, since a process may create thousands of CPU
/// devices.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// The pause between passes, which doubles while nothing happens. The thread polls because a
/// vendor's own wait would spin a core, and could not be stopped at exit.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// A pass that takes longer than this is taken to be blocked in the vendor, such as by a free that
/// waits for a running kernel.
const BRIEF_FLUSH_TIMEOUT: Duration = Duration::from_millis(100);
/// After this many failed polls in a row on a device that is not lost, the work's status is
/// unknown.
const MAX_FAILURES: usize = 3;

/// A timeline as the reaper sees it: work that completes in the order of its sequence numbers.
pub(crate) trait Clock: Send + Sync {
    /// Returns the last sequence number whose work is over, without waiting. `wanted` is the lowest
    /// that a task waits for.
    fn reached(&self, wanted: u64) -> Result<u64>;
}

/// What a task releases. Draining one kind also drains the kinds listed before it.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// Memory, so an allocation that has failed is worth retrying after the task.
    Memory,
    /// Any other resource, such as a stream, an event or a module.
    Handle,
    /// Nothing. The task only polls, so nobody waits for it.
    Watch,
}

/// What became of the work that a task waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorkStatus {
    Over,
    /// The work may still be running, so what it uses must be leaked.
    Unknown,
}

/// What a task returns.
pub(crate) enum Progress {
    Done,
    /// The task runs again after a pause.
    NotYet,
}

struct Task {
    kind: Kind,
    waits: Vec<(Arc<dyn Clock>, u64)>,
    run: Box<dyn FnMut(WorkStatus) -> Progress + Send>,
}

#[derive(Default)]
pub(crate) struct Reaper {
    state: Mutex<State>,
    wake_up: Condvar,
    has_passed: Condvar,
    first_start: OnceLock<()>,
}

#[derive(Default)]
struct State {
    /// The tasks that the thread has not taken yet, each with its number, in order.
    new: Vec<(u64, Task)>,
    next_number: u64,
    /// For each `Kind`, the numbers of the tasks that are not done.
    pending: [BTreeSet<u64>; 3],
    /// How many passes have begun, and how many have ended.
    begun: u64,
    ended: u64,
    passing_since: Option<Instant>,
    is_pass_requested: bool,
    has_thread: bool,
    is_asleep: bool,
}

impl Reaper {
    /// Runs `run` on the reaper's thread once all of `waits` are over. In a forked child, or if no
    /// thread can be started, the task is forgotten and its resource leaks.
    pub(crate) fn defer(
        &'static self,
        kind: Kind,
        waits: Vec<(Arc<dyn Clock>, u64)>,
        run: impl FnMut(WorkStatus) -> Progress + Send + 'static,
    ) {
        let run = Box::new(run);
        self.add(Task { kind, waits, run });
    }

    fn add(&'static self, task: Task) {
        if process::is_forked() {
            return std::mem::forget(task);
        }
        let mut state = lock(&self.state);
        if !state.has_thread {
            let thread = thread::Builder::new().name("gpu-rt-reaper".into());
            if thread.spawn(|| self.run()).is_err() {
                return std::mem::forget(task);
            }
            self.first_start.get_or_init(exit::watch);
            state.has_thread = true;
        }
        let number = state.next_number;
        state.next_number += 1;
        state.pending[task.kind as usize].insert(number);
        state.new.push((number, task));
        self.request_pass(&mut state);
    }

    /// Waits for one whole pass, which runs every task whose work is over.
    pub(crate) fn flush(&self) {
        let mut state = lock(&self.state);
        let pass = state.begun + 1;
        self.request_pass(&mut state);
        while state.has_thread && state.ended < pass {
            state = wait(&self.has_passed, state);
        }
    }

    /// Like [`flush`](Self::flush), but gives up on a pass that is blocked in the vendor.
    pub(crate) fn flush_briefly(&self) {
        let mut state = lock(&self.state);
        let (pass, start) = (state.begun + 1, Instant::now());
        let since = state.passing_since.unwrap_or(start);
        self.request_pass(&mut state);
        let is_behind = |state: &mut State| state.has_thread && state.ended < pass;
        let timeout = BRIEF_FLUSH_TIMEOUT.saturating_sub(start.saturating_duration_since(since));
        drop(state);
        drop(wait_timeout_while(
            &self.has_passed,
            &self.state,
            timeout,
            is_behind,
        ));
    }

    /// Waits for the tasks of this kind that were deferred before the call.
    pub(crate) fn drain(&self, kind: Kind) {
        self.drain_until(kind, &mut || false);
    }

    /// Like [`drain`](Self::drain), but stops early if `ask` returns `Some`, and returns that.
    /// `ask` is called after a first pass, and again whenever more of the tasks are done.
    pub(crate) fn retry<R>(&self, kind: Kind, mut ask: impl FnMut() -> Option<R>) -> Option<R> {
        let mut answer = None;
        // The last call of `ask` may itself defer frees, which a second round waits for.
        for round in 0..2 {
            let is_pending = || {
                lock(&self.state).pending[..=kind as usize]
                    .iter()
                    .any(|own| !own.is_empty())
            };
            if round == 0 || answer.is_none() && is_pending() {
                self.drain_until(kind, &mut || {
                    answer = ask();
                    answer.is_some()
                });
            }
        }
        answer
    }

    /// Waits until the tasks of this kind that exist now are done, or `is_enough` returns true.
    fn drain_until(&self, kind: Kind, is_enough: &mut dyn FnMut() -> bool) {
        let end = lock(&self.state).next_number;
        let count = |state: &State| -> usize {
            let kinds = state.pending[..=kind as usize].iter();
            kinds.map(|numbers| numbers.range(..end).count()).sum()
        };
        self.flush();
        loop {
            let left = count(&lock(&self.state));
            if is_enough() || left == 0 {
                return;
            }
            let mut state = lock(&self.state);
            while count(&state) == left {
                state = wait(&self.has_passed, state);
            }
        }
    }

    fn request_pass(&self, state: &mut State) {
        state.is_pass_requested = true;
        if std::mem::take(&mut state.is_asleep) {
            self.wake_up.notify_one();
        }
    }

    /// The thread's loop: makes a pass, then sleeps until a pause ends or a pass is requested.
    fn run(&self) {
        let (mut schedule, mut pause) = (Schedule::default(), FIRST_PAUSE);
        let mut state = lock(&self.state);
        loop {
            let new = std::mem::take(&mut state.new);
            (state.begun, state.is_pass_requested) = (state.begun + 1, false);
            state.passing_since = Some(Instant::now());
            drop(state);
            let has_new = !new.is_empty();
            (new.into_iter()).for_each(|(number, task)| schedule.add(number, task));
            schedule.poll_clocks();
            let done = schedule.run_ready();
            pause = match has_new || !done.is_empty() {
                true => FIRST_PAUSE,
                false => (pause * 2).min(LONGEST_PAUSE),
            };

            state = lock(&self.state);
            for (kind, number) in done {
                state.pending[kind as usize].remove(&number);
            }
            (state.ended, state.passing_since) = (state.begun, None);
            self.has_passed.notify_all();
            let is_idle = schedule.tasks.is_empty();
            let timeout = if is_idle { IDLE_TIMEOUT } else { pause };
            state.is_asleep = true;
            drop(state);
            state = wait_timeout_while(&self.wake_up, &self.state, timeout, |state| {
                !state.is_pass_requested
            });
            state.is_asleep = false;
            if is_idle && !state.is_pass_requested {
                state.has_thread = false;
                return;
            }
        }
    }
}

/// The tasks that the thread has taken, by number.
#[derive(Default)]
struct Schedule {
    tasks: HashMap<u64, Waiting>,
    /// Keyed by the address of the clock.
    queues: HashMap<*const (), WaitQueue>,
    ready: BTreeSet<u64>,
}

struct Waiting {
    task: Task,
    queues_left: usize,
    status: WorkStatus,
}

/// The tasks that wait for one clock, as pairs of a sequence number and a task's number.
struct WaitQueue {
    clock: Arc<dyn Clock>,
    tasks: BTreeSet<(u64, u64)>,
    failures: usize,
}

impl WaitQueue {
    /// Polls the clock. Returns the sequence number up to which tasks need wait no longer, and the
    /// status of that work.
    fn poll(&mut self) -> (u64, WorkStatus) {
        let wanted = self.tasks.first().map_or(0, |&(seq, _)| seq);
        match exit::unless_begun(|| self.clock.reached(wanted)) {
            Some(Ok(reached)) => {
                self.failures = 0;
                (reached, WorkStatus::Over)
            }
            Some(Err(error))
                if error.kind() != ErrorKind::DeviceLost && self.failures + 1 < MAX_FAILURES =>
            {
                self.failures += 1;
                (0, WorkStatus::Over)
            }
            _ => (u64::MAX, WorkStatus::Unknown),
        }
    }
}

impl Schedule {
    fn add(&mut self, number: u64, mut task: Task) {
        let mut queues_left = 0;
        for (clock, seq) in task.waits.drain(..) {
            let queue = self.queues.entry(Arc::as_ptr(&clock).cast());
            let queue = queue.or_insert_with(|| WaitQueue {
                clock,
                tasks: BTreeSet::new(),
                failures: 0,
            });
            queues_left += usize::from(queue.tasks.insert((seq, number)));
        }
        if queues_left == 0 {
            self.ready.insert(number);
        }
        let waiting = Waiting {
            task,
            queues_left,
            status: WorkStatus::Over,
        };
        self.tasks.insert(number, waiting);
    }

    /// Polls each clock once, and marks tasks as ready. No task runs meanwhile, so none can
    /// overtake an earlier task that waits for the same work.
    fn poll_clocks(&mut self) {
        self.queues.retain(|_, queue| {
            let (reached, status) = queue.poll();
            while let Some(&(seq, number)) = queue.tasks.first()
                && seq <= reached
            {
                queue.tasks.pop_first();
                let Some(waiting) = self.tasks.get_mut(&number) else {
                    continue;
                };
                if status == WorkStatus::Unknown {
                    waiting.status = status;
                }
                waiting.queues_left -= 1;
                if waiting.queues_left == 0 {
                    self.ready.insert(number);
                }
            }
            !queue.tasks.is_empty()
        });
    }

    /// Runs the ready tasks in order, and returns the kind and number of each that is done.
    fn run_ready(&mut self) -> Vec<(Kind, u64)> {
        let mut done = Vec::new();
        self.ready.retain(|&number| {
            let Some(Waiting { task, status, .. }) = self.tasks.get_mut(&number) else {
                return false;
            };
            if let Some(Progress::NotYet) = exit::unless_begun(|| (task.run)(*status)) {
                return true;
            }
            done.push((task.kind, number));
            self.tasks.remove(&number);
            false
        });
        done
    }
}
