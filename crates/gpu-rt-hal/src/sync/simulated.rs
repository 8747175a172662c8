//! The primitives of the interleaving tests, over `shuttle`. `system.rs` documents each of them.

#![allow(missing_docs)]

use std::sync::{Arc, LockResult, PoisonError, TryLockResult};
use std::time::Duration;

pub use shuttle::sync::{Condvar, Mutex, MutexGuard, atomic};
pub use shuttle::thread;

/// A mutex of either `shuttle` or the standard library. Code that the tests do not explore keeps
/// the standard one, and so must code that runs outside shuttle's threads, such as an exit handler.
pub trait Lock<'a> {
    type Guard;
    fn acquire(&'a self) -> LockResult<Self::Guard>;
    fn try_acquire(&'a self) -> TryLockResult<Self::Guard>;
}

macro_rules! impl_lock {
    ($($mutex:ty => $library:ident),*) => {$(
        impl<'a, T: 'a> Lock<'a> for $mutex {
            type Guard = $library::sync::MutexGuard<'a, T>;
            fn acquire(&'a self) -> LockResult<Self::Guard> {
                self.lock()
            }
            fn try_acquire(&'a self) -> TryLockResult<Self::Guard> {
                self.try_lock()
            }
        }
    )*};
}
impl_lock!(Mutex<T> => shuttle, std::sync::Mutex<T> => std, Arc<std::sync::Mutex<T>> => std);

pub fn lock<'a, L: Lock<'a>>(mutex: &'a L) -> L::Guard {
    mutex.acquire().unwrap_or_else(PoisonError::into_inner)
}

pub fn try_lock<'a, L: Lock<'a>>(mutex: &'a L) -> Option<L::Guard> {
    mutex.try_acquire().ok()
}

/// Times out as soon as other threads have had a chance to run. Shuttle's own wait never times out.
pub fn wait_timeout_while<'a, T>(
    _: &Condvar,
    mutex: &'a Mutex<T>,
    _: Duration,
    _: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    thread::yield_now();
    lock(mutex)
}

/// Lets another thread run before and after the count is read.
pub fn is_sole<T>(shared: &Arc<T>) -> bool {
    thread::sleep(Duration::ZERO);
    let is_sole = Arc::strong_count(shared) == 1;
    thread::sleep(Duration::ZERO);
    is_sole
}

pub fn poll_until<E>(is_over: impl Fn() -> Result<bool, E>) -> Result<(), E> {
    while !is_over()? {
        thread::yield_now();
    }
    Ok(())
}

pub fn cores() -> usize {
    3
}

/// Starts a detached task, since shuttle reports a thread that sleeps for ever as a deadlock.
pub fn spawn_daemon(_: &str, run: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    drop(shuttle::future::spawn(async { run() }));
    Ok(())
}
