//! Measures the vendor calls and heap allocations that a closure makes.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use crate::heap_counter::allocations_so_far;

/// The most vendor calls that one measurement can record.
const ROOM: usize = 1 << 18;
/// How often a measured call is repeated: enough to wrap every ring of events and snapshots.
pub const TIMES: usize = 5000;

/// The calls of the current measurement. The capacity is reserved up front, so that recording a
/// call does not allocate.
static CALLS: Mutex<Option<Vec<&'static CStr>>> = Mutex::new(None);

/// Records a vendor call. The mock CUDA calls this with the name of each function that is called.
pub extern "C" fn note(name: *const c_char) {
    if let Some(calls) = &mut *CALLS.lock().unwrap() {
        assert!(calls.len() < ROOM, "too many calls");
        // SAFETY: the mock passes its observer a static C string.
        calls.push(unsafe { CStr::from_ptr(name) });
    }
}

#[derive(Debug, PartialEq)]
pub struct Cost {
    /// The number of calls to each vendor function, on all threads.
    pub calls: BTreeMap<&'static str, usize>,
    /// The number of heap allocations on this thread.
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

    /// Measures `TIMES` calls of `work`, after as many calls to warm up.
    pub fn of_repeating<T>(mut work: impl FnMut() -> gpu_rt::Result<T>) -> Self {
        let mut repeat = || (0..TIMES).for_each(|_| drop(work().unwrap()));
        repeat();
        Self::of(repeat)
    }

    /// Checks that the cost is exactly `TIMES` times these vendor calls and allocations.
    #[track_caller]
    pub fn assert_each(&self, calls: &[(&'static str, usize)], heap_allocations: usize) {
        let expected = Self {
            calls: (calls.iter().map(|&(name, each)| (name, each * TIMES))).collect(),
            heap_allocations: heap_allocations * TIMES,
        };
        assert_eq!(*self, expected);
    }

    /// Removes the calls to `name`, and returns their number.
    pub fn take(&mut self, name: &str) -> usize {
        self.calls.remove(name).unwrap_or(0)
    }
}
