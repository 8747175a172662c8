//! A lock for the paths that every launch and allocation takes.
//!
//! A `Mutex` unlocks with an atomic exchange, to learn for certain whether a thread is asleep on
//! it. `HotLock` unlocks with a plain store, which halves the cost. In return, an unlock can miss a
//! thread that is just falling asleep, so sleepers also wake after a timeout.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::time::Duration;

use gpu_rt_hal::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use gpu_rt_hal::sync::{Condvar, Mutex, lock};

const SPINS: usize = 100;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

#[derive(Default)]
#[repr(C)]
pub(crate) struct HotLock<T> {
    is_held: AtomicBool,
    sleepers: AtomicU32,
    value: UnsafeCell<T>,
    sleep_lock: Mutex<()>,
    released: Condvar,
}

// SAFETY: only the holder of the lock reaches the value, so threads use it one at a time, which
// needs only `T: Send`. Each unlock is a release store, which the next lock acquires.
unsafe impl<T: Send> Sync for HotLock<T> {}
// As with the other locks here, no panic leaves the value half changed.
impl<T> std::panic::RefUnwindSafe for HotLock<T> {}

/// A held [`HotLock`]. `PhantomData` makes it `Send` and `Sync` only if `&mut T` is.
pub(crate) struct HotGuard<'a, T>(&'a HotLock<T>, PhantomData<&'a mut T>);

impl<T> HotLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            is_held: AtomicBool::new(false),
            sleepers: AtomicU32::new(0),
            sleep_lock: Mutex::default(),
            released: Condvar::new(),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub(crate) fn try_lock(&self) -> Option<HotGuard<'_, T>> {
        let was_held = self.is_held.swap(true, Ordering::Acquire);
        (!was_held).then(|| HotGuard(self, PhantomData))
    }

    #[inline]
    pub(crate) fn lock(&self) -> HotGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.wait())
    }

    /// Recreates a lock guard that was forgotten.
    ///
    /// # Safety
    ///
    /// The caller must have taken this lock and passed the lock guard to `mem::forget`. It may
    /// resume each forgotten guard only once, or two guards would give mutable access to the value.
    #[inline]
    pub(crate) unsafe fn resume(&self) -> HotGuard<'_, T> {
        HotGuard(self, PhantomData)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    #[cold]
    fn wait(&self) -> HotGuard<'_, T> {
        for _ in 0..SPINS {
            std::hint::spin_loop();
            if !self.is_held.load(Ordering::Relaxed)
                && let Some(guard) = self.try_lock()
            {
                return guard;
            }
        }
        let mut sleep_lock = lock(&self.sleep_lock);
        self.sleepers.fetch_add(1, Ordering::SeqCst);
        loop {
            if let Some(guard) = self.try_lock() {
                self.sleepers.fetch_sub(1, Ordering::Relaxed);
                return guard;
            }
            let woken = self.released.wait_timeout(sleep_lock, LONGEST_SLEEP);
            sleep_lock = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    #[cold]
    fn wake_one(&self) {
        drop(lock(&self.sleep_lock));
        self.released.notify_one();
    }
}

impl<T> Deref for HotGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: `self` holds the lock, so every other reference to the value is borrowed from
        // `self`, and none is mutable while `self` is shared.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for HotGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: `self` holds the lock and is borrowed exclusively, so there is no other
        // reference.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for HotGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.is_held.store(false, Ordering::Release);
        if self.0.sleepers.load(Ordering::Relaxed) > 0 {
            self.0.wake_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_spin_and_threads_that_sleep_take_turns() {
        let count = HotLock::<u64>::default();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for round in 0..20_000 {
                        let mut count = count.lock();
                        let before = *count;
                        if round % 1000 == 0 {
                            std::thread::sleep(Duration::from_micros(200));
                        }
                        *count = std::hint::black_box(before) + 1;
                    }
                });
            }
        });
        let held = count.lock();
        assert_eq!(*held, 8 * 20_000);
        assert!(count.try_lock().is_none());
    }
}
