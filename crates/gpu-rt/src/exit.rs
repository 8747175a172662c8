//! Keeping other threads out of a vendor's library while exit tears it down, which would crash them.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};
use crate::process;
use crate::sync::lock;

/// How long exit waits for calls that are under way, which a running kernel can hold up for ever.
const PATIENCE: Duration = Duration::from_secs(2);
/// A thread that is turned away waits this long before it hears so. By then the process has usually
/// ended, quietly. It cannot wait for ever, since a later handler may join it.
const GRACE: Duration = Duration::from_secs(1);

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
/// The address of the `IS_BUSY` of each thread that has called a vendor, and is not ending.
static THREADS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

thread_local! {
    static IS_BUSY: AtomicBool = const { AtomicBool::new(false) };
    static IS_KNOWN: Cell<bool> = const { Cell::new(false) };
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
    static LISTING: Listing = Listing::new();
}

fn own_address() -> usize {
    IS_BUSY.with(|flag| std::ptr::from_ref(flag) as usize)
}

struct Listing;

impl Listing {
    fn new() -> Self {
        lock(&THREADS).push(own_address());
        Self
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        if !process::is_forked() {
            lock(&THREADS).retain(|&address| address != own_address());
        }
    }
}

/// While it lives, exit waits for this thread.
pub(crate) struct Call {
    is_nested: bool,
    thread: PhantomData<*const ()>,
}

impl Call {
    #[inline]
    fn try_begin() -> Option<Self> {
        let call = Self {
            is_nested: IS_BUSY.with(|flag| flag.load(Ordering::Relaxed)),
            thread: PhantomData,
        };
        if !IS_KNOWN.get() {
            list_this_thread();
        }
        IS_BUSY.with(|flag| flag.store(true, Ordering::Relaxed));
        // A true fence would slow every launch, so the handler pauses in its place.
        compiler_fence(Ordering::SeqCst);
        (!HAS_BEGUN.load(Ordering::Relaxed) || call.is_nested || is_on_this_thread())
            .then_some(call)
    }

    /// It comes before any call of a vendor's. The process is not a forked child.
    #[inline]
    pub(crate) fn begin() -> Result<Self> {
        Self::try_begin().ok_or_else(refusal)
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        IS_BUSY.with(|flag| flag.store(self.is_nested, Ordering::Release));
    }
}

#[cold]
fn list_this_thread() {
    IS_KNOWN.set(true);
    let _ = LISTING.try_with(|_| ());
}

#[cold]
fn refusal() -> Error {
    std::thread::sleep(GRACE);
    Error::new(ErrorKind::NotAllowed, "the process is exiting")
}

/// Runs a background thread's vendor calls, unless the process has begun to exit.
pub(crate) fn unless_begun<R>(calls: impl FnOnce() -> R) -> Option<R> {
    Call::try_begin().map(|_call| calls())
}

/// Whether this thread is in an exit handler, for which no other thread works any more.
pub(crate) fn is_on_this_thread() -> bool {
    IS_EXITING.get()
}

/// Handlers run newest first, so calling this once a vendor's library is in use puts ours ahead of
/// that library's teardown.
pub(crate) fn watch() {
    fn is_another_busy() -> bool {
        // SAFETY: a thread takes its flag off the list, under this lock, before the flag is gone.
        let is_busy =
            |&address: &usize| unsafe { &*(address as *const AtomicBool) }.load(Ordering::Acquire);
        (lock(&THREADS).iter()).any(|address| *address != own_address() && is_busy(address))
    }
    extern "C" fn at_exit() {
        if process::is_forked() || HAS_BEGUN.swap(true, Ordering::SeqCst) {
            return;
        }
        IS_EXITING.set(true);
        let start = Instant::now();
        loop {
            // After this, a thread that missed the news has been seen to be busy.
            std::thread::sleep(Duration::from_millis(1));
            if !is_another_busy() || start.elapsed() >= PATIENCE {
                return;
            }
        }
    }
    // SAFETY: the handler touches only statics that are never destroyed.
    unsafe { libc::atexit(at_exit) };
}
