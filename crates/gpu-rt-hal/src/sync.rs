//! Locks that ignore poisoning, and waiting with no lock.
//!
//! The files that `tests/interleavings` explores take their primitives from here, and there from shuttle.
//!
//! The only foreign code that runs under one of our locks is a closure of foreign work, and the
//! state behind the lock is brought up to date even when that closure panics.

use std::sync::{Arc, PoisonError, TryLockError};
pub use std::sync::{Condvar, Mutex, MutexGuard, atomic};
pub use std::thread;
use std::time::{Duration, Instant};

#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

pub fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condition
        .wait(guard)
        .unwrap_or_else(PoisonError::into_inner)
}

/// Whether no other `Arc` shares it. If so, what the others did before they let go comes first.
///
/// `Arc::get_mut` would take an atomic exchange, to rule out a `Weak`.
#[inline]
pub fn is_sole<T>(shared: &Arc<T>) -> bool {
    let is_sole = Arc::strong_count(shared) == 1;
    atomic::fence(atomic::Ordering::Acquire);
    is_sole
}

/// Asks without a pause at first. Later it sleeps, and notices late by a sixteenth of its wait at most.
pub fn poll_until<E>(is_over: impl Fn() -> Result<bool, E>) -> Result<(), E> {
    const EAGER: Duration = Duration::from_millis(2);
    let start = Instant::now();
    while !is_over()? {
        match start.elapsed() {
            waited if waited < EAGER => thread::yield_now(),
            waited => thread::sleep(EAGER.min(waited / 16)),
        }
    }
    Ok(())
}
