//! Locks that ignore poisoning, atomics, threads and polling.
//!
//! These come from the standard library. Under `--cfg gpu_rt_shuttle` they come from the `shuttle`
//! crate, so that `gpu-rt`'s interleaving tests can choose which thread takes each step. Code that
//! those tests explore must take its primitives from here.
//!
//! Ignoring poisoning is safe because the only user code that runs under one of our locks is a
//! closure of foreign work. The state behind the lock is updated even if that closure panics.

#[cfg(gpu_rt_shuttle)]
mod simulated;
#[cfg(not(gpu_rt_shuttle))]
mod system;

#[cfg(gpu_rt_shuttle)]
use simulated as chosen;
#[cfg(not(gpu_rt_shuttle))]
use system as chosen;

pub use chosen::{
    Condvar, Mutex, MutexGuard, atomic, cores, is_sole, lock, poll_until, spawn_daemon, thread,
    try_lock, wait_timeout_while,
};

/// Waits on a condition variable, ignoring poisoning.
pub fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    (condition.wait(guard)).unwrap_or_else(std::sync::PoisonError::into_inner)
}
