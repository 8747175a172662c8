//! Refuses device calls where they could deadlock: in a forked child, and inside a user's closure.
//!
//! There are two kinds of closure. *Foreign work* queues another library's calls on one of our
//! streams, while we hold that stream's locks. A *callback* runs on a vendor's thread, which must
//! not call the vendor.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

static FORKED: AtomicBool = AtomicBool::new(false);

/// The kind of code that a thread is running.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Running {
    Ordinary,
    ForeignWork,
    Callback,
}

thread_local! {
    static RUNNING: Cell<Running> = const { Cell::new(Running::Ordinary) };
}

/// Fails in a forked child, in foreign work and in a callback. Call it before taking any lock.
#[inline]
pub fn check() -> Result<()> {
    match RUNNING.get() {
        Running::Ordinary if !is_forked() => Ok(()),
        running => Err(refusal(running)),
    }
}

/// Fails in a forked child and in a callback, where not even the raw layer (the C-style methods of
/// `Backend`) may call the vendor. Unlike [`check`], this allows foreign work.
pub fn check_vendor_allowed() -> Result<()> {
    match RUNNING.get() {
        Running::Callback => Err(refusal(Running::Callback)),
        _ if is_forked() => Err(refusal(Running::Ordinary)),
        _ => Ok(()),
    }
}

#[cold]
fn refusal(running: Running) -> Error {
    let message = match running {
        Running::ForeignWork => {
            "devices cannot be called from inside foreign work; make this call before or after it"
        }
        Running::Callback => {
            "devices cannot be called from inside a callback; hand the work to another thread"
        }
        Running::Ordinary => {
            "this process was forked after its parent first used a device; \
             fork earlier, or start a new program"
        }
    };
    Error::new(ErrorKind::NotAllowed, message)
}

/// Returns whether this process is a fork of one that had used a device. Our threads do not exist
/// in it and our locks may be held, so drops must leak.
#[inline]
pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Leaks a value on purpose. It stays reachable, so that a leak checker does not report it.
pub fn abandon(value: impl Send + 'static) {
    static ABANDONED: Mutex<Vec<Box<dyn Send>>> = Mutex::new(Vec::new());
    match is_forked() {
        true => std::mem::forget(value),
        false => lock(&ABANDONED).push(Box::new(value)),
    }
}

/// Makes [`is_forked`] return true in any child that is forked from now on.
pub fn watch_for_fork() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        #[cfg(unix)]
        {
            extern "C" fn in_child() {
                FORKED.store(true, Ordering::Relaxed);
            }
            // SAFETY: the handler only stores to an atomic, which a forked child may do.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        }
    });
}

/// Runs a user's closure as foreign work, in which the safe API's calls are refused.
pub fn run_foreign<R>(code: impl FnOnce() -> R) -> R {
    run_as(Running::ForeignWork, code)
}

/// Runs a user's code as a callback, in which all device calls are refused. A panic is caught, and
/// its message returned as the error.
pub fn run_callback(code: impl FnOnce()) -> Result<(), String> {
    run_as(Running::Callback, || catch_unwind(AssertUnwindSafe(code))).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref().copied()).map(str::to_owned);
        // Dropping anything but text could panic again.
        text.unwrap_or_else(|| {
            std::mem::forget(panic);
            "no message".into()
        })
    })
}

/// Runs a user's code on a background thread that must outlive a panic. The panic hook reports it.
pub fn ignore_panic<R>(code: impl FnOnce() -> R) {
    // Dropping a panic's payload could panic again.
    std::mem::forget(catch_unwind(AssertUnwindSafe(code)));
}

fn run_as<R>(running: Running, code: impl FnOnce() -> R) -> R {
    struct Restore(Running);
    impl Drop for Restore {
        fn drop(&mut self) {
            RUNNING.set(self.0);
        }
    }
    let _restore = Restore(RUNNING.replace(running));
    code()
}
