//! A device's background thread for vendor frees, which can block, so that drops never do.
//!
//! A chore waits only for the work that it names. One that names all that an earlier chore does
//! runs after that one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use gpu_rt_hal::sync::{Condvar, Mutex, lock, thread, wait, wait_timeout_while};
use gpu_rt_hal::{ErrorKind, Result, exit, process};

/// The thread ends after this long with nothing to do, since a process may make thousands of CPU devices.
const PATIENCE: Duration = Duration::from_secs(2);
/// It polls, since a vendor's own wait would spin a core and could not be stopped at exit.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// A pass that takes longer is waiting in the vendor, as a free does for a running kernel.
const BRIEF: Duration = Duration::from_millis(100);
/// After this many failures on a device that is not lost, completion counts as unknown.
const MAX_FAILURES: usize = 3;

/// Work that completes in order of its ticks.
pub(crate) trait Clock: Send + Sync {
    /// The last tick that is over, without waiting. `wanted` is the first that a chore waits for.
    fn reached(&self, wanted: u64) -> Result<u64>;
}

/// What a chore does. To wait for one kind is to wait for those before it too.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// It gives memory back, so a request that fails is worth making again.
    Memory,
    Handle,
    /// It releases nothing, so nobody waits for it.
    Watch,
}

/// What became of the work that a chore names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorkStatus {
    Over,
    Unknown,
}

pub(crate) enum Progress {
    Done,
    /// The chore runs again after a pause.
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
    has_news: Condvar,
    has_passed: Condvar,
    first_start: OnceLock<()>,
}

#[derive(Default)]
struct State {
    /// Each with its number, in order.
    new: Vec<(u64, Task)>,
    next_number: u64,
    /// By kind, the numbers of the chores that are not done.
    pending: [BTreeSet<u64>; 3],
    /// How many passes over the chores have begun, and ended.
    begun: u64,
    ended: u64,
    passing_since: Option<Instant>,
    is_hurried: bool,
    has_thread: bool,
    is_asleep: bool,
}

impl Reaper {
    /// Where no thread can run it, the chore is forgotten and its resource leaks.
    pub(crate) fn defer(
        &'static self,
        kind: Kind,
        waits: Vec<(Arc<dyn Clock>, u64)>,
        run: impl FnMut(WorkStatus) -> Progress + Send + 'static,
    ) {
        let run = Box::new(run);
        let task = Task { kind, waits, run };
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
        state.pending[kind as usize].insert(number);
        state.new.push((number, task));
        self.hurry(&mut state);
    }

    /// Waits for the chores that have nothing left to wait for.
    pub(crate) fn flush(&self) {
        let mut state = lock(&self.state);
        let pass = state.begun + 1;
        self.hurry(&mut state);
        while state.has_thread && state.ended < pass {
            state = wait(&self.has_passed, state);
        }
    }

    /// Like [`flush`](Self::flush), but it gives up on a pass that the vendor is holding up.
    pub(crate) fn flush_briefly(&self) {
        let mut state = lock(&self.state);
        let (pass, start) = (state.begun + 1, Instant::now());
        let since = state.passing_since.unwrap_or(start);
        self.hurry(&mut state);
        let is_behind = |state: &mut State| state.has_thread && state.ended < pass;
        let patience = BRIEF.saturating_sub(start.saturating_duration_since(since));
        drop(state);
        drop(wait_timeout_while(
            &self.has_passed,
            &self.state,
            patience,
            is_behind,
        ));
    }

    /// Waits for the chores of this kind that were deferred before the call.
    pub(crate) fn drain(&self, kind: Kind) {
        self.retry(kind, || None::<()>);
    }

    /// Like [`drain`](Self::drain), but it stops once `ask` has an answer. That is asked at first, and
    /// whenever some of those chores have been done.
    pub(crate) fn retry<R>(&self, kind: Kind, mut ask: impl FnMut() -> Option<R>) -> Option<R> {
        let end = lock(&self.state).next_number;
        let count = |state: &State| -> usize {
            let kinds = state.pending[..=kind as usize].iter();
            kinds.map(|numbers| numbers.range(..end).count()).sum()
        };
        self.flush();
        loop {
            let left = count(&lock(&self.state));
            let answer = ask();
            if answer.is_some() || left == 0 {
                return answer;
            }
            let mut state = lock(&self.state);
            while count(&state) == left {
                state = wait(&self.has_passed, state);
            }
        }
    }

    fn hurry(&self, state: &mut State) {
        state.is_hurried = true;
        if std::mem::take(&mut state.is_asleep) {
            self.has_news.notify_one();
        }
    }

    fn run(&self) {
        let (mut schedule, mut pause) = (Schedule::default(), FIRST_PAUSE);
        let mut state = lock(&self.state);
        loop {
            let new = std::mem::take(&mut state.new);
            (state.begun, state.is_hurried) = (state.begun + 1, false);
            state.passing_since = Some(Instant::now());
            drop(state);
            let has_new = !new.is_empty();
            (new.into_iter()).for_each(|(number, task)| schedule.add(number, task));
            schedule.ask_clocks();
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
            let nap = if is_idle { PATIENCE } else { pause };
            state.is_asleep = true;
            drop(state);
            state = wait_timeout_while(&self.has_news, &self.state, nap, |state| !state.is_hurried);
            state.is_asleep = false;
            if is_idle && !state.is_hurried {
                state.has_thread = false;
                return;
            }
        }
    }
}

/// The thread's own chores, by number.
#[derive(Default)]
struct Schedule {
    tasks: BTreeMap<u64, Waiting>,
    queues: BTreeMap<*const (), WaitQueue>,
    ready: BTreeSet<u64>,
}

struct Waiting {
    task: Task,
    queues_left: usize,
    status: WorkStatus,
}

/// The chores that wait for one clock, each with its tick first.
struct WaitQueue {
    clock: Arc<dyn Clock>,
    tasks: BTreeSet<(u64, u64)>,
    failures: usize,
}

impl WaitQueue {
    /// The last tick that is no longer waited for.
    fn ask(&mut self) -> (u64, WorkStatus) {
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
            let line = self.queues.entry(Arc::as_ptr(&clock).cast());
            let line = line.or_insert_with(|| WaitQueue {
                clock,
                tasks: BTreeSet::new(),
                failures: 0,
            });
            queues_left += usize::from(line.tasks.insert((seq, number)));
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

    /// Each is asked once, and before any chore runs, so that no chore overtakes an earlier one.
    fn ask_clocks(&mut self) {
        self.queues.retain(|_, line| {
            let (reached, status) = line.ask();
            while let Some(&(seq, number)) = line.tasks.first()
                && seq <= reached
            {
                line.tasks.pop_first();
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
            !line.tasks.is_empty()
        });
    }

    /// Returns those that are done.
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
