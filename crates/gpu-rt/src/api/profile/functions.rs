//! The pair of C functions that open and close a range in NVTX and ROCTx.

use std::ffi::{CString, c_char, c_int};

use gpu_rt_hal::process;

pub(super) type Push = unsafe extern "C" fn(*const c_char) -> c_int;
pub(super) type Pop = unsafe extern "C" fn() -> c_int;

/// A profiler's functions to open and close a range. Both may be called on any thread, and `push`
/// copies the name.
#[derive(Clone, Copy)]
pub(super) struct RangeFunctions {
    pub(super) push: Push,
    pub(super) pop: Pop,
}

/// Closes its range when dropped.
pub(super) struct OpenRange(RangeFunctions);

impl RangeFunctions {
    pub(super) fn open(self, name: &str) -> OpenRange {
        let name = CString::new(name.replace('\0', " ")).unwrap_or_default();
        // SAFETY: the name is a C string that outlives the call.
        unsafe { (self.push)(name.as_ptr()) };
        OpenRange(self)
    }
}

impl Drop for OpenRange {
    fn drop(&mut self) {
        if !process::is_forked() {
            // SAFETY: `pop` takes no arguments, and its library is never unloaded.
            unsafe { (self.0.pop)() };
        }
    }
}
