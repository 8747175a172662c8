//! The thread that wakes futures.
//!
//! It asks the devices, since a vendor's callback would never come after a fault, and would hold up
//! its stream. Its pauses grow with each wait's age, and with no waits it sleeps.

use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::exit;
use crate::sync::{lock, wait};

/// A wait is noticed late by at most this part of its length, within the bounds below.
const LATENESS: u32 = 16;
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// Something on a device that a future waits for. Dropping it ends the watch.
pub(crate) struct Watch {
    pub(crate) context: &'static Context,
    /// It never blocks.
    pub(crate) is_over: Box<dyn Fn() -> Result<bool> + Send + Sync>,
    /// Set for as long as the thread has it on its list.
    pub(crate) waker: Mutex<Option<Waker>>,
}

struct Entry {
    watch: Weak<Watch>,
    since: Instant,
    due: Instant,
}

/// The entries that the thread has not taken yet. None until it is started.
static INBOX: Mutex<Option<Vec<Entry>>> = Mutex::new(None);
static ARRIVED: Condvar = Condvar::new();

impl Watch {
    /// Wakes `waker`, in place of any earlier one, when it is over or has failed.
    pub(crate) fn wake_when_over(self: &Arc<Self>, waker: &Waker) -> Result<()> {
        let waker = waker.clone();
        let earlier = lock(&self.waker).replace(waker);
        if earlier.is_some() {
            return Ok(());
        }
        let mut inbox = lock(&INBOX);
        if inbox.is_none() {
            let thread = std::thread::Builder::new().name("gpu-rt-watcher".into());
            thread
                .spawn(run)
                .map_err(|cause| Error::io("start a thread", cause))?;
            exit::watch();
        }
        let now = Instant::now();
        inbox.get_or_insert_default().push(Entry {
            watch: Arc::downgrade(self),
            since: now,
            due: now,
        });
        ARRIVED.notify_one();
        Ok(())
    }
}

impl Entry {
    /// False once there is nothing more to do for it.
    fn check(&mut self) -> bool {
        let now = Instant::now();
        if now < self.due {
            return true;
        }
        let Some(watch) = self.watch.upgrade() else {
            return false;
        };
        let answer = exit::unless_begun(|| {
            let _ = watch.context.call(|driver| driver.ignore_other_captures());
            (watch.is_over)()
        });
        self.due = now + ((now - self.since) / LATENESS).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let is_pending = matches!(answer, Some(Ok(false)));
        // A waker is an executor's code, and may poll or panic as it is woken or dropped.
        let woken = std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || {
            let waker = if is_pending {
                None
            } else {
                lock(&watch.waker).take()
            };
            // First, so that what the watch holds is released by the time that its future is dropped.
            drop(watch);
            waker
                .filter(|_| answer.is_some())
                .into_iter()
                .for_each(Waker::wake);
        }));
        // Dropping what a panic holds could panic again.
        std::mem::forget(woken);
        is_pending
    }
}

fn run() {
    let mut entries: Vec<Entry> = Vec::new();
    loop {
        let mut inbox = lock(&INBOX);
        if inbox.as_ref().is_none_or(Vec::is_empty) {
            inbox = match entries.iter().map(|entry| entry.due).min() {
                None => wait(&ARRIVED, inbox),
                Some(due) => {
                    let pause = due.saturating_duration_since(Instant::now());
                    ARRIVED
                        .wait_timeout(inbox, pause)
                        .unwrap_or_else(PoisonError::into_inner)
                        .0
                }
            };
        }
        entries.append(inbox.get_or_insert_default());
        drop(inbox);
        entries.retain_mut(Entry::check);
    }
}
