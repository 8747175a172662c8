//! Locking that ignores poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No state behind a lock here is left half changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
