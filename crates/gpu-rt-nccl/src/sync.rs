//! Locking and waiting.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// How long `poll` spins before it starts to sleep. The vendor takes about this long to queue an
/// operation, and a sleep would take longer.
const SPIN_TIME: Duration = Duration::from_micros(500);
/// Each sleep lasts the time waited so far divided by this, which bounds the added latency.
const BACKOFF_DIVISOR: u32 = 16;
const MAX_SLEEP: Duration = Duration::from_millis(10);

/// Locks `mutex` even if it is poisoned. No panic in this crate leaves locked state half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `attempt`, with the time waited so far, until it returns a value.
pub(crate) fn poll<T>(mut attempt: impl FnMut(Duration) -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        let waited = start.elapsed();
        match attempt(waited) {
            Some(value) => return value,
            None if waited < SPIN_TIME => thread::yield_now(),
            None => thread::sleep((waited / BACKOFF_DIVISOR).min(MAX_SLEEP)),
        }
    }
}
