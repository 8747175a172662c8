//! Counting what a piece of work asks of the vendor and of the heap.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use crate::heap_counter::allocations_so_far;

const ROOM: usize = 1 << 18;
/// Enough to wrap every ring of events and snapshots.
pub const TIMES: usize = 5000;

/// While a measurement runs. It never grows, so noting a call takes nothing from the heap.
static CALLS: Mutex<Option<Vec<&'static CStr>>> = Mutex::new(None);

pub extern "C" fn note(name: *const c_char) {
    if let Some(calls) = &mut *CALLS.lock().unwrap() {
        assert!(calls.len() < ROOM, "too many calls");
        // SAFETY: an observer is given a C string that lives for good.
        calls.push(unsafe { CStr::from_ptr(name) });
    }
}

#[derive(Debug, PartialEq)]
pub struct Cost {
    /// On all threads, by name.
    pub calls: BTreeMap<&'static str, usize>,
    /// On this thread.
    pub heap_allocations: usize,
}

impl Cost {
    pub fn of(work: impl FnOnce()) -> Self {
        *CALLS.lock().unwrap() = Some(Vec::with_capacity(ROOM));
        let before = allocations_so_far();
        work();
        let heap_allocations = allocations_so_far() - before;
        let mut calls = BTreeMap::new();
        for name in CALLS.lock().unwrap().take().unwrap() {
            *calls.entry(name.to_str().unwrap()).or_default() += 1;
        }
        Self {
            calls,
            heap_allocations,
        }
    }

    /// Of `TIMES` calls, after as many that warm up.
    pub fn of_repeating<T>(mut work: impl FnMut() -> gpu_rt::Result<T>) -> Self {
        let mut repeat = || (0..TIMES).for_each(|_| drop(work().unwrap()));
        repeat();
        Self::of(repeat)
    }

    /// Each of `TIMES` calls made exactly these.
    #[track_caller]
    pub fn assert_each(&self, calls: &[(&'static str, usize)], heap_allocations: usize) {
        let expected = Self {
            calls: (calls.iter().map(|&(name, each)| (name, each * TIMES))).collect(),
            heap_allocations: heap_allocations * TIMES,
        };
        assert_eq!(*self, expected);
    }

    /// Removes these calls, and gives their number.
    pub fn take(&mut self, name: &str) -> usize {
        self.calls.remove(name).unwrap_or(0)
    }
}
