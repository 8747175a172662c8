//! The thread that wakes futures.
//!
//! It asks the devices, since a vendor's callback would never come after a fault, and would hold up
//! its stream. A stream's events complete in order, so it asks only about the first of each stream.
//! Its pauses grow with each wait's age, and with no waits it sleeps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use gpu_rt_hal::sync::{Condvar, Mutex, lock, spawn_daemon, wait};
use gpu_rt_hal::{Error, Result, exit, process};

use crate::runtime::context::Context;

/// A wait is noticed late by at most this part of its length, within the bounds below.
const LATENESS: u32 = 16;
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
/// With very many awaited streams the longest pause is this for each, so that asking stays cheap.
const PAUSE_PER_QUEUE: Duration = Duration::from_micros(100);

/// An event that futures can wait for.
pub(crate) trait Watched: Send + Sync {
    fn context(&self) -> &'static Context;
    fn watch(&self) -> &Watch;
    /// It never blocks.
    fn is_over(&self) -> Result<bool>;
    /// Whether it may be recorded without a call of [`Watch::move_to`].
    fn may_move_unseen(&self) -> bool;
}

/// Where an event was recorded.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    /// An address that stands for the stream.
    pub(crate) queue: usize,
    pub(crate) seq: u64,
}

/// Who waits for an event.
#[derive(Default)]
pub(crate) struct Watch(Mutex<State>);

#[derive(Default)]
struct State {
    position: Option<Position>,
    /// By their waiters' ids.
    wakers: BTreeMap<u64, Waker>,
    /// Set while there are wakers. Dropping it cancels the thread's entry.
    ticket: Option<Arc<Ticket>>,
}

/// An awaited event, in one position.
struct Ticket {
    event: Arc<dyn Watched>,
    position: Position,
}

/// The tickets that the thread has not taken yet. None until it is started.
static INBOX: Mutex<Option<Vec<Weak<Ticket>>>> = Mutex::new(None);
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
    /// Hands the event to the thread, which has been started. If its position is unknown, it gets a
    /// queue to itself.
    fn issue_ticket(&mut self, event: Arc<dyn Watched>) {
        let known = self.position.filter(|_| !event.may_move_unseen());
        let position = known.unwrap_or(Position {
            queue: Arc::as_ptr(&event).addr(),
            seq: 0,
        });
        let ticket = self.ticket.insert(Arc::new(Ticket { event, position }));
        (lock(&INBOX).get_or_insert_default()).push(Arc::downgrade(ticket));
        ARRIVED.notify_one();
    }
}

impl Watch {
    /// Notes that the event has just been recorded.
    pub(crate) fn move_to(&self, position: Position) {
        let mut state = lock(&self.0);
        state.position = Some(position);
        if let Some(old) = state.ticket.take() {
            state.issue_ticket(Arc::clone(&old.event));
        }
    }
}

/// One wait for an event. Dropping it ends the wait.
pub(crate) struct Waiter {
    event: Arc<dyn Watched>,
    /// Given when it first has a waker.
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
        if state.ticket.is_none() {
            state.issue_ticket(Arc::clone(&self.event));
        }
        // A waker is an executor's code, and may drop a future as it is dropped.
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
                state.ticket = None;
            }
            drop(state);
        }
    }
}

/// Wakes the event's waiters if it is over, and gives the ticket back if it is pending.
fn check(ticket: Arc<Ticket>) -> Option<Arc<Ticket>> {
    let event = &ticket.event;
    let answer = exit::unless_begun(|| {
        let _ = (event.context()).call(|driver| driver.ignore_other_captures());
        event.is_over()
    });
    if let Ok(false) = answer? {
        return Some(ticket);
    }
    let mut state = lock(&event.watch().0);
    // If the event has moved meanwhile, its waiters are the new ticket's.
    state.ticket.take_if(|own| Arc::ptr_eq(own, &ticket))?;
    let wakers = std::mem::take(&mut state.wakers);
    drop(state);
    // First, so that the event is released by the time that its future is dropped.
    drop(ticket);
    for waker in wakers.into_values() {
        // A waker may poll or panic, and dropping what a panic holds could panic again.
        std::mem::forget(std::panic::catch_unwind(std::panic::AssertUnwindSafe(
            || waker.wake(),
        )));
    }
    None
}

/// The awaited events of one stream. Its times count from the thread's start.
#[derive(Default)]
struct Queue {
    /// By their tick, and an id.
    tickets: BTreeMap<(u64, u64), Weak<Ticket>>,
    /// How many were left when the cancelled ones were last cleared out.
    live_count: usize,
    last_arrival: Duration,
    due: Duration,
}

impl Queue {
    fn add(&mut self, ticket: &Arc<Ticket>) {
        if self.tickets.len() > 2 * self.live_count {
            self.tickets.retain(|_, ticket| ticket.strong_count() > 0);
            self.live_count = self.tickets.len();
        }
        let key = (ticket.position.seq, next_id());
        self.tickets.insert(key, Arc::downgrade(ticket));
    }

    fn check(&mut self) {
        let mut next = (0, 0);
        while let Some((&key, ticket)) = self.tickets.range(next..).next() {
            match ticket.upgrade().and_then(check) {
                // It may have left this stream, so it says nothing about the events behind it.
                Some(pending) if pending.event.may_move_unseen() => next = (key.0, key.1 + 1),
                Some(_) => break,
                None => drop(self.tickets.remove(&key)),
            }
        }
    }
}

/// When to ask again about a wait of this age, among so many queues.
fn next_due(now: Duration, age: Duration, queues: usize) -> Duration {
    let shared = PAUSE_PER_QUEUE.saturating_mul(queues.try_into().unwrap_or(u32::MAX));
    let pause = (age / LATENESS).clamp(SHORTEST_PAUSE, LONGEST_PAUSE.max(shared));
    // Times that are multiples of a power of two coincide, so that many queues share one wake-up.
    let step = 1 << pause.as_micros().ilog2();
    Duration::from_micros((now.as_micros() as u64 / step + 1) * step)
}

/// Waits for new tickets, for at most this long.
fn take_arrivals(pause: Option<Duration>) -> Vec<Weak<Ticket>> {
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

fn run() {
    let start = Instant::now();
    let mut queues = BTreeMap::<usize, Queue>::new();
    // Each queue once, by when it is due.
    let mut schedule = BTreeSet::<(Duration, usize)>::new();
    loop {
        let pause = (schedule.first()).map(|(due, _)| due.saturating_sub(start.elapsed()));
        let (arrivals, now) = (take_arrivals(pause), start.elapsed());
        for ticket in arrivals.iter().filter_map(Weak::upgrade) {
            let id = ticket.position.queue;
            let queue = queues.entry(id).or_default();
            queue.add(&ticket);
            schedule.remove(&(queue.due, id));
            (queue.last_arrival, queue.due) = (now, now);
            schedule.insert((now, id));
        }
        while let Some(&(due, id)) = schedule.first().filter(|(due, _)| *due <= now) {
            schedule.remove(&(due, id));
            let count = queues.len();
            let queue = queues.entry(id).or_default();
            queue.check();
            if queue.tickets.is_empty() {
                queues.remove(&id);
            } else {
                queue.due = next_due(now, now - queue.last_arrival, count);
                schedule.insert((queue.due, id));
            }
        }
    }
}
