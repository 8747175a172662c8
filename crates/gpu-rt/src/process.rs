//! The moments at which no device may be called: after a fork, inside users' closures, and at exit.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};

/// How long exit waits for a background release, which a running kernel can hold up for ever.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

static FORKED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
static BACKGROUND_CALLS: AtomicUsize = AtomicUsize::new(0);

/// Whose code a thread is running.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Running {
    Ordinary,
    ForeignWork,
    Callback,
}

thread_local! {
    static RUNNING: Cell<Running> = const { Cell::new(Running::Ordinary) };
    static RUNS_EXIT_HANDLERS: Cell<bool> = const { Cell::new(false) };
}

/// Fails where a call could deadlock. It comes before any lock is taken.
#[inline]
pub(crate) fn check() -> Result<()> {
    match RUNNING.get() {
        Running::Ordinary if !is_forked() => Ok(()),
        running => Err(refusal(running)),
    }
}

/// Fails where not even the raw layer may be used.
pub(crate) fn check_vendor_allowed() -> Result<()> {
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
pub(crate) fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

pub(crate) fn watch_for_fork() {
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
pub(crate) fn run_foreign<R>(code: impl FnOnce() -> R) -> R {
    run_as(Running::ForeignWork, code)
}

/// Runs a user's code on a thread that must neither unwind nor call the vendor. The error is the
/// message of its panic.
pub(crate) fn run_callback(code: impl FnOnce()) -> Result<(), String> {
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

/// Makes exit stop background calls. Handlers run newest first, so calling this once a vendor's
/// library is in use puts ours ahead of that library's teardown.
pub(crate) fn watch_for_exit() {
    extern "C" fn at_exit() {
        if is_forked() || EXITING.swap(true, Ordering::SeqCst) {
            return;
        }
        RUNS_EXIT_HANDLERS.set(true);
        let start = Instant::now();
        while BACKGROUND_CALLS.load(Ordering::SeqCst) > 0 && start.elapsed() < EXIT_PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    // SAFETY: the handler touches only statics that are never destroyed.
    unsafe { libc::atexit(at_exit) };
}

/// Whether this thread is in an exit handler, for which no background thread works any more.
pub(crate) fn runs_exit_handlers() -> bool {
    RUNS_EXIT_HANDLERS.get()
}

/// Runs a background thread's vendor calls, unless the process has begun to exit.
pub(crate) fn unless_exiting<R>(calls: impl FnOnce() -> R) -> Option<R> {
    BACKGROUND_CALLS.fetch_add(1, Ordering::SeqCst);
    let result = (!EXITING.load(Ordering::SeqCst)).then(calls);
    BACKGROUND_CALLS.fetch_sub(1, Ordering::SeqCst);
    result
}
