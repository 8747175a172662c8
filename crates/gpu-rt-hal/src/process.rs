//! The moments at which no device may be called: after a fork, and inside users' closures.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

static FORKED: AtomicBool = AtomicBool::new(false);

/// Whose code a thread is running.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Running {
    Ordinary,
    ForeignWork,
    Callback,
}

thread_local! {
    static RUNNING: Cell<Running> = const { Cell::new(Running::Ordinary) };
}

/// Fails where a call could deadlock. It comes before any lock is taken.
#[inline]
pub fn check() -> Result<()> {
    match RUNNING.get() {
        Running::Ordinary if !is_forked() => Ok(()),
        running => Err(refusal(running)),
    }
}

/// Fails where not even the raw layer may be used.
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

/// In a forked child our threads are gone and our locks may be held, so drops must leak.
#[inline]
pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Never drops it. It stays reachable, so that a leak checker does not blame the program.
pub fn abandon(value: impl Send + 'static) {
    static ABANDONED: Mutex<Vec<Box<dyn Send>>> = Mutex::new(Vec::new());
    match is_forked() {
        true => std::mem::forget(value),
        false => lock(&ABANDONED).push(Box::new(value)),
    }
}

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

/// Runs a user's closure while locks or a stream are held up for it.
pub fn run_foreign<R>(code: impl FnOnce() -> R) -> R {
    run_as(Running::ForeignWork, code)
}

/// Runs a user's code on a thread that must neither unwind nor call the vendor. The error is the
/// message of its panic.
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
