//! The *watcher*: the thread that wakes futures when their events complete.
//!
//! It polls the devices, because a vendor's callback would never come after a fault, and would hold
//! up its stream. A stream's events complete in order, so it polls only the first awaited event of
//! each stream. Its pauses grow with a wait's age, and it sleeps while nothing is awaited.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use gpu_rt_hal::sync::{Condvar, Mutex, lock, spawn_daemon, wait};
use gpu_rt_hal::{Error, Result, exit, process};

use crate::runtime::context::Context;

/// The pause between polls is the wait's age divided by this, within the bounds below.
const AGE_PER_PAUSE: u32 = 16;
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
/// The longest pause is at least this for each awaited stream, so that polling many stays cheap.
const PAUSE_PER_QUEUE: Duration = Duration::from_micros(100);

/// An event that futures can wait for.
pub(crate) trait Watched: Send + Sync {
    fn context(&self) -> &'static Context;
    /// Returns the event's list of waiters.
    fn watch(&self) -> &Watch;
    /// Returns whether the event is complete, without blocking.
    fn is_over(&self) -> Result<bool>;
    /// Returns whether the event may be recorded without a call of [`Watch::move_to`], as another
    /// library or process can do.
    fn may_move_unseen(&self) -> bool;
}

/// Where an event was recorded.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    /// An address that identifies the stream.
    pub(crate) queue: usize,
    pub(crate) seq: u64,
}

/// The waiters of one event.
#[derive(Default)]
pub(crate) struct Watch(Mutex<State>);

#[derive(Default)]
struct State {
    position: Option<Position>,
    /// Keyed by the waiter's id.
    wakers: HashMap<u64, Waker>,
    /// Set while there are wakers. The thread holds only a `Weak`, so dropping this cancels the
    /// polling.
    registration: Option<Arc<Registration>>,
}

/// A request that the thread poll an event, which was recorded at `position`.
struct Registration {
    event: Arc<dyn Watched>,
    position: Position,
}

/// The registrations that the thread has not taken yet. `None` until the thread is started.
static INBOX: Mutex<Option<Vec<Weak<Registration>>>> = Mutex::new(None);
static ARRIVED: Condvar = Condvar::new();

fn next_id() -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

fn start_thread() -> Result<()> {
    let mut inbox = lock(&INBOX);
    if inbox.is_none() {
        spawn_daemon("gpu-rt-watcher", run).map_err(|cause| Error::io("start a thread", cause))?;
        exit::watch();
        *inbox = Some(Vec::new());
    }
    Ok(())
}

impl State {
    /// Hands the event to the thread, which must have been started. An event whose position is
    /// unknown gets a queue to itself.
    fn register(&mut self, event: Arc<dyn Watched>) {
        let known = self.position.filter(|_| !event.may_move_unseen());
        let position = known.unwrap_or(Position {
            queue: Arc::as_ptr(&event).addr(),
            seq: 0,
        });
        let registration = self
            .registration
            .insert(Arc::new(Registration { event, position }));
        (lock(&INBOX).get_or_insert_default()).push(Arc::downgrade(registration));
        ARRIVED.notify_one();
    }
}

impl Watch {
    /// Notes that the event has just been recorded.
    pub(crate) fn move_to(&self, position: Position) {
        let mut state = lock(&self.0);
        state.position = Some(position);
        if let Some(old) = state.registration.take() {
            state.register(Arc::clone(&old.event));
        }
    }
}

/// One wait for an event. Dropping it ends the wait.
pub(crate) struct Waiter {
    event: Arc<dyn Watched>,
    /// Assigned when the waiter is first given a waker.
    id: Option<u64>,
}

impl Waiter {
    pub(crate) fn new(event: Arc<dyn Watched>) -> Self {
        Self { event, id: None }
    }

    /// Wakes `waker`, in place of any earlier one, when the event is over or has failed.
    pub(crate) fn wake_when_over(&mut self, waker: &Waker) -> Result<()> {
        start_thread()?;
        let (id, waker) = (*self.id.get_or_insert_with(next_id), waker.clone());
        let mut state = lock(&self.event.watch().0);
        let _earlier = state.wakers.insert(id, waker);
        if state.registration.is_none() {
            state.register(Arc::clone(&self.event));
        }
        // Unlock before the earlier waker is dropped. That runs an executor's code, which may drop
        // a future.
        drop(state);
        Ok(())
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if let Some(id) = self.id.filter(|_| !process::is_forked()) {
            let mut state = lock(&self.event.watch().0);
            let _waker = state.wakers.remove(&id);
            if state.wakers.is_empty() {
                state.registration = None;
            }
            drop(state);
        }
    }
}

/// Polls an event, and wakes its waiters if it is complete or has failed. Returns the registration
/// if the event is still pending.
fn check(registration: Arc<Registration>) -> Option<Arc<Registration>> {
    let event = &registration.event;
    let answer = exit::unless_begun(|| {
        let _ = (event.context()).call(|driver| driver.ignore_other_captures());
        event.is_over()
    });
    if let Ok(false) = answer? {
        return Some(registration);
    }
    let mut state = lock(&event.watch().0);
    // If the event was recorded again meanwhile, its waiters belong to the new registration.
    state
        .registration
        .take_if(|current| Arc::ptr_eq(current, &registration))?;
    let wakers = std::mem::take(&mut state.wakers);
    drop(state);
    // Drop this before waking, so that the event is released as soon as its future is dropped.
    drop(registration);
    for waker in wakers.into_values() {
        // A waker may poll the future, or panic.
        process::ignore_panic(|| waker.wake());
    }
    None
}

/// The awaited events of one stream. Its times count from the thread's start.
#[derive(Default)]
struct Queue {
    /// Keyed by sequence number, and then by a unique id.
    registrations: BTreeMap<(u64, u64), Weak<Registration>>,
    /// How many registrations were left when the cancelled ones were last removed.
    live_count: usize,
    last_arrival: Duration,
    /// When to poll next.
    due: Duration,
}

impl Queue {
    /// Adds a registration. Cancelled ones are removed whenever the queue has doubled.
    fn add(&mut self, registration: &Arc<Registration>) {
        if self.registrations.len() > 2 * self.live_count {
            self.registrations
                .retain(|_, registration| registration.strong_count() > 0);
            self.live_count = self.registrations.len();
        }
        let key = (registration.position.seq, next_id());
        self.registrations.insert(key, Arc::downgrade(registration));
    }

    /// Polls the events in order and wakes their waiters, up to the first that is still pending.
    fn check(&mut self) {
        let mut next = (0, 0);
        while let Some((&key, registration)) = self.registrations.range(next..).next() {
            match registration.upgrade().and_then(check) {
                // This event may have been recorded elsewhere, so later events may be complete
                // although it is not.
                Some(pending) if pending.event.may_move_unseen() => next = (key.0, key.1 + 1),
                Some(_) => break,
                None => drop(self.registrations.remove(&key)),
            }
        }
    }
}

/// Returns when to poll next for a wait of this `age`, while `queues` streams are awaited.
fn next_due(now: Duration, age: Duration, queues: usize) -> Duration {
    let shared = PAUSE_PER_QUEUE.saturating_mul(queues.try_into().unwrap_or(u32::MAX));
    let pause = (age / AGE_PER_PAUSE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE.max(shared));
    // Round to a multiple of a power of two, so that many queues share one wake-up.
    let step = 1 << pause.as_micros().ilog2();
    Duration::from_micros((now.as_micros() as u64 / step + 1) * step)
}

/// Takes the new registrations. If there are none, first waits for at most `pause`, or with no
/// limit if that is `None`.
fn take_arrivals(pause: Option<Duration>) -> Vec<Weak<Registration>> {
    let mut inbox = lock(&INBOX);
    if inbox.as_ref().is_none_or(Vec::is_empty) {
        inbox = match pause {
            None => wait(&ARRIVED, inbox),
            Some(pause) => {
                let waited = ARRIVED.wait_timeout(inbox, pause);
                waited.unwrap_or_else(PoisonError::into_inner).0
            }
        };
    }
    std::mem::take(inbox.get_or_insert_default())
}

/// The thread's loop: takes new registrations, and polls each queue that is due.
fn run() {
    let start = Instant::now();
    let mut queues = HashMap::<usize, Queue>::new();
    // One entry for each queue, sorted by when it is due.
    let mut schedule = BTreeSet::<(Duration, usize)>::new();
    loop {
        let pause = (schedule.first()).map(|(due, _)| due.saturating_sub(start.elapsed()));
        let (arrivals, now) = (take_arrivals(pause), start.elapsed());
        for registration in arrivals.iter().filter_map(Weak::upgrade) {
            let id = registration.position.queue;
            let queue = queues.entry(id).or_default();
            queue.add(&registration);
            schedule.remove(&(queue.due, id));
            (queue.last_arrival, queue.due) = (now, now);
            schedule.insert((now, id));
        }
        while let Some(&(due, id)) = schedule.first().filter(|(due, _)| *due <= now) {
            schedule.remove(&(due, id));
            let count = queues.len();
            let queue = queues.entry(id).or_default();
            queue.check();
            if queue.registrations.is_empty() {
                queues.remove(&id);
            } else {
                queue.due = next_due(now, now - queue.last_arrival, count);
                schedule.insert((queue.due, id));
            }
        }
    }
}
