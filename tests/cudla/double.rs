//! Controls and inspects the "double", the mock cuDLA in `tests/doubles/cudla`, through functions
//! that only the mock exports.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use cudla_sys::v1::{Cudla, cudlaStatus};
use libloading::Library;

pub static CUDLA: LazyLock<Cudla> = LazyLock::new(|| {
    let cudla = Cudla::load().unwrap_or_else(|error| panic!("{error}"));
    let is_double = cudla.has("cudlaDoubleCountLive");
    assert!(is_double, "{} is not the double", cudla.path().display());
    cudla
});

/// Looks up one of the double's functions.
///
/// # Safety
///
/// `F` must be the function pointer type that matches the double's definition of `name`.
pub unsafe fn function<F: Copy>(name: &str) -> F {
    // SAFETY: the library is loaded already, and never unloaded.
    unsafe {
        *Library::new(CUDLA.path())
            .unwrap()
            .get(name.as_bytes())
            .unwrap()
    }
}

/// Returns the oldest misuse that the double has recorded, if any.
pub fn take_complaint() -> Option<&'static str> {
    // SAFETY: the signature matches the double's definition, which returns null or a string
    // literal.
    unsafe {
        let text = function::<extern "C" fn() -> *const c_char>("cudlaDoubleTakeComplaint")();
        (!text.is_null()).then(|| CStr::from_ptr(text).to_str().unwrap())
    }
}

/// Returns the number of live devices, modules, mappings and NvSci objects.
pub fn live_objects() -> usize {
    // SAFETY: the signature matches the double's definition.
    unsafe { function::<extern "C" fn() -> usize>("cudlaDoubleCountLive")() }
}

/// Keeps standalone tasks from starting while `is_held` is set.
pub fn hold(is_held: bool) {
    // SAFETY: the signature matches the double's definition.
    unsafe { function::<extern "C" fn(bool)>("cudlaDoubleHold")(is_held) }
}

pub fn fail_next_submission(status: cudlaStatus) {
    // SAFETY: the signature matches the double's definition.
    unsafe { function::<extern "C" fn(cudlaStatus)>("cudlaDoubleFailNextSubmission")(status) }
}

/// Sleeps long enough for work that should be blocked, but is not, to run.
pub fn pause() {
    std::thread::sleep(Duration::from_millis(50));
}

/// Waits for background releases to leave this many objects, and checks that no more are released.
#[track_caller]
pub fn assert_settles_at(count: usize) {
    let start = Instant::now();
    while live_objects() > count && start.elapsed() < Duration::from_secs(10) {
        std::thread::sleep(Duration::from_millis(1));
    }
    pause();
    assert_eq!((take_complaint(), live_objects()), (None, count));
}
