//! The library's `sync`, over shuttle.

use std::sync::Arc;

pub use shuttle::sync::{Condvar, Mutex, MutexGuard, atomic};

pub mod thread {
    use std::io;

    pub use shuttle::thread::yield_now;

    pub fn available_parallelism() -> Option<usize> {
        Some(3)
    }

    /// Helpers sleep for ever, which shuttle allows only of tasks that are detached.
    pub struct Builder;

    impl Builder {
        pub fn new() -> Self {
            Self
        }

        pub fn name(self, _: String) -> Self {
            self
        }

        pub fn spawn(self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
            drop(shuttle::future::spawn(async { work() }));
            Ok(())
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}

pub fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    mutex.try_lock().ok()
}

pub fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condition.wait(guard).unwrap()
}

/// Another thread may run on either side of it.
pub fn is_sole<T>(shared: &Arc<T>) -> bool {
    switch();
    let is_sole = Arc::strong_count(shared) == 1;
    switch();
    is_sole
}

pub fn poll_until<E>(is_over: impl Fn() -> Result<bool, E>) -> Result<(), E> {
    while !is_over()? {
        thread::yield_now();
    }
    Ok(())
}

/// Lets shuttle run another thread.
pub fn switch() {
    shuttle::thread::sleep(std::time::Duration::ZERO);
}

pub fn below(end: usize) -> usize {
    shuttle::rand::Rng::gen_range(&mut shuttle::rand::thread_rng(), 0..end)
}
