//! The primitives of an ordinary build, over the standard library.

use std::sync::{Arc, LazyLock, PoisonError, TryLockError};
pub use std::sync::{Condvar, Mutex, MutexGuard, atomic};
pub use std::thread;
use std::time::{Duration, Instant};

/// Locks a mutex, ignoring poisoning.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks a mutex unless it is held, ignoring poisoning.
pub fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Locks `mutex`, and waits on `condition` while `keep_waiting` is true, for at most `timeout`.
pub fn wait_timeout_while<'a, T>(
    condition: &Condvar,
    mutex: &'a Mutex<T>,
    timeout: Duration,
    keep_waiting: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    let woken = condition.wait_timeout_while(lock(mutex), timeout, keep_waiting);
    woken.unwrap_or_else(PoisonError::into_inner).0
}

/// Returns whether `shared` is the only `Arc` of its value. If so, everything that other threads
/// did before dropping their clones is visible to this thread.
///
/// This ignores `Weak`s, and so saves the atomic exchange that `Arc::get_mut` makes.
#[inline]
pub fn is_sole<T>(shared: &Arc<T>) -> bool {
    let is_sole = Arc::strong_count(shared) == 1;
    atomic::fence(atomic::Ordering::Acquire);
    is_sole
}

/// Calls `is_over` until it returns true or fails.
///
/// The thread only yields between calls at first. Later it sleeps, for at most a sixteenth of the
/// time that it has waited so far.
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

/// Returns the number of cores that this process may use.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Starts a thread that never ends.
pub fn spawn_daemon(name: &str, run: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let thread = thread::Builder::new().name(name.into());
    thread.spawn(run).map(drop)
}
