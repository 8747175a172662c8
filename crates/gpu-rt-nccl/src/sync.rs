//! Locking and waiting.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// About as long as the vendor takes to queue an operation, which a sleep would outlast.
const EAGER: Duration = Duration::from_micros(500);
/// Past that, the end is noticed late by at most this part of the wait.
const LATENESS: u32 = 16;
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// No state behind a lock here is left half changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Asks until there is an answer. The question is told how long it has been asked.
pub(crate) fn poll<T>(mut ask: impl FnMut(Duration) -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        let waited = start.elapsed();
        match ask(waited) {
            Some(answer) => return answer,
            None if waited < EAGER => thread::yield_now(),
            None => thread::sleep((waited / LATENESS).min(LONGEST_PAUSE)),
        }
    }
}
