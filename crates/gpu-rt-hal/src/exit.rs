//! Keeping other threads out of a vendor's library while exit tears it down, which would crash them.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering, compiler_fence};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};
use crate::process;
use crate::sync::lock;
use crate::types::BackendKind;

/// How long exit waits for calls that are under way, which a running kernel can hold up for ever.
/// After that the process ends with no teardown.
const PATIENCE: Duration = Duration::from_secs(2);
/// A thread that is turned away waits this long before it hears so. By then the process has usually
/// ended, quietly. It cannot wait for ever, since a later handler may join it.
const GRACE: Duration = Duration::from_secs(1);

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static HAS_VENDOR: AtomicBool = AtomicBool::new(false);
/// How many [`Setup`]s are under way, and how many of those are the first of their kind.
static SETUPS: AtomicUsize = AtomicUsize::new(0);
static FIRST_SETUPS: AtomicUsize = AtomicUsize::new(0);
/// Sets of kinds of setup, with a bit for each backend's [`Step`].
static TRIED: AtomicU32 = AtomicU32::new(0);
static SUCCEEDED: AtomicU32 = AtomicU32::new(0);
/// Waits for the devices of a runtime that cannot be torn down while it has work queued.
static LAST_WAIT: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
static FLAGS: Mutex<Flags> = Mutex::new(Flags {
    all: Vec::new(),
    spare: Vec::new(),
});

thread_local! {
    static OWN_FLAG: Cell<Option<&'static Flag>> = const { Cell::new(None) };
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
    static HANDING_BACK: HandingBack = const { HandingBack };
}

/// Whether a thread is in a call. It has a cache line to itself, and outlives the thread.
#[derive(Default)]
#[repr(align(128))]
struct Flag(AtomicBool);

struct Flags {
    all: Vec<&'static Flag>,
    spare: Vec<&'static Flag>,
}

/// A thread that calls even later than this is dropped takes another flag, and keeps it.
struct HandingBack;

impl Drop for HandingBack {
    fn drop(&mut self) {
        // A thread that calls `exit` may do so inside a call.
        let is_idle = OWN_FLAG
            .get()
            .is_some_and(|flag| !flag.0.load(Ordering::Relaxed));
        if is_idle && !process::is_forked() {
            lock(&FLAGS).spare.extend(OWN_FLAG.take());
        }
    }
}

/// While it lives, exit waits for this thread.
pub struct Call {
    flag: &'static Flag,
    is_nested: bool,
}

impl Call {
    #[inline]
    fn try_begin() -> Option<Self> {
        let flag = OWN_FLAG.get().unwrap_or_else(take_flag);
        let is_nested = flag.0.load(Ordering::Relaxed);
        let call = Self { flag, is_nested };
        flag.0.store(true, Ordering::Relaxed);
        // A true fence would slow every launch, so the handler pauses in its place.
        compiler_fence(Ordering::SeqCst);
        (!HAS_BEGUN.load(Ordering::Relaxed) || call.is_nested || is_on_this_thread())
            .then_some(call)
    }

    /// It comes before any call of a vendor's. The process is not a forked child.
    #[inline]
    pub fn begin() -> Result<Self> {
        Self::try_begin().ok_or_else(refusal)
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        self.flag.0.store(self.is_nested, Ordering::Release);
    }
}

/// A call in which a vendor's library may set exit handlers.
#[derive(Clone, Copy)]
pub enum Step {
    LoadRuntime,
    StartDevice,
    LoadCompiler,
    CheckTarget,
    Compile,
}

/// Makes such a call.
///
/// The library's handlers run before any of ours that was set earlier, and destroy what the call is using.
/// So the main thread waits for the call before any handler runs, and ours is set anew afterwards.
pub fn set_up<T>(backend: BackendKind, step: Step, call: impl FnOnce() -> Result<T>) -> Result<T> {
    let (_call, kind) = (Call::begin()?, 1 << (8 * backend as u32 + step as u32));
    let setup = Setup {
        is_first: SUCCEEDED.load(Ordering::SeqCst) & kind == 0,
    };
    SETUPS.fetch_add(1, Ordering::SeqCst);
    FIRST_SETUPS.fetch_add(setup.is_first.into(), Ordering::SeqCst);
    let is_first_try = TRIED.fetch_or(kind, Ordering::SeqCst) & kind == 0;
    if is_first_try {
        watch();
    }
    let result = call();
    // No handler can be taken back, and a library sets nearly all its own early on. So ours is
    // set after the first try and the first success, and then ever more rarely.
    static SINCE_FIRST: AtomicUsize = AtomicUsize::new(0);
    let is_early = is_first_try || (setup.is_first && result.is_ok());
    if is_early {
        SINCE_FIRST.store(0, Ordering::SeqCst);
    }
    if (SINCE_FIRST.fetch_add(1, Ordering::SeqCst) + 1).is_power_of_two() || is_early {
        watch();
    }
    result.inspect(|_| _ = SUCCEEDED.fetch_or(kind, Ordering::SeqCst))
}

struct Setup {
    /// None of its kind had succeeded. One that fails may stop early, and leave much to set up.
    is_first: bool,
}

impl Drop for Setup {
    fn drop(&mut self) {
        FIRST_SETUPS.fetch_sub(self.is_first.into(), Ordering::SeqCst);
        SETUPS.fetch_sub(1, Ordering::SeqCst);
    }
}

#[cold]
fn take_flag() -> &'static Flag {
    let Flags { all, spare } = &mut *lock(&FLAGS);
    let flag = spare.pop().unwrap_or_else(|| {
        all.push(Box::leak(Box::default()));
        all[all.len() - 1]
    });
    OWN_FLAG.set(Some(flag));
    let _ = HANDING_BACK.try_with(|_| ());
    flag
}

#[cold]
fn refusal() -> Error {
    std::thread::sleep(GRACE);
    Error::new(ErrorKind::NotAllowed, "the process is exiting")
}

/// Runs a background thread's vendor calls, unless the process has begun to exit.
pub fn unless_begun<R>(calls: impl FnOnce() -> R) -> Option<R> {
    Call::try_begin().map(|_call| calls())
}

/// Whether this thread is in an exit handler, for which no other thread works any more.
pub fn is_on_this_thread() -> bool {
    IS_EXITING.get()
}

/// Makes exit run `wait` after the last call, and within the same patience.
pub fn wait_with(wait: impl Fn() + Send + Sync + 'static) {
    LAST_WAIT.get_or_init(|| Box::new(wait));
}

/// Polls for as long as exit's patience lasts.
fn comes_true(start: Instant, condition: impl Fn() -> bool) -> bool {
    loop {
        // After this, a thread that missed the news has been seen to be busy.
        std::thread::sleep(Duration::from_millis(1));
        let is_true = condition();
        if is_true || start.elapsed() >= PATIENCE {
            return is_true;
        }
    }
}

/// The wait has a thread of its own, since it may never end.
fn ends_in_time(start: Instant, wait: impl Fn() + Send + 'static) -> bool {
    let waiter = std::thread::Builder::new().spawn(wait);
    waiter.is_ok_and(|waiter| comes_true(start, || waiter.is_finished()) && waiter.join().is_ok())
}

/// Called from a handler, it ends the process with its status and its output, before any other
/// handler runs. Those include the vendors' destructors, and cannot be told from them.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn skip_other_handlers() {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
        fn fcloseall() -> c_int;
    }
    extern "C" fn end(status: c_int, _: *mut c_void) {
        // SAFETY: these are the last two steps of `exit` itself, which other threads must already bear.
        unsafe {
            fcloseall();
            libc::_exit(status)
        }
    }
    // SAFETY: the handler ignores its data. Being the newest, it runs next.
    unsafe { on_exit(end, std::ptr::null_mut()) };
}

/// Windows ends the other threads before it tears a library down, and no other system has the vendors'.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn skip_other_handlers() {}

/// Turns other threads away, and waits for those that are in a call.
fn begin_exit() {
    fn is_another_busy() -> bool {
        let is_own = |flag| OWN_FLAG.get().is_some_and(|own| std::ptr::eq(own, flag));
        (lock(&FLAGS).all.iter()).any(|&flag| !is_own(flag) && flag.0.load(Ordering::Acquire))
    }
    if process::is_forked() || HAS_BEGUN.swap(true, Ordering::SeqCst) {
        return;
    }
    IS_EXITING.set(true);
    let start = Instant::now();
    let is_quiet = comes_true(start, || !is_another_busy())
        && LAST_WAIT.get().is_none_or(|wait| ends_in_time(start, wait));
    if !is_quiet && (HAS_VENDOR.load(Ordering::SeqCst) || SETUPS.load(Ordering::SeqCst) > 0) {
        skip_other_handlers();
    }
}

/// Handlers run newest first, so calling this once a vendor's library is in use puts ours ahead of
/// that library's teardown.
pub fn watch() {
    extern "C" fn at_exit() {
        let is_late = FIRST_SETUPS.load(Ordering::SeqCst) > 0 && !HAS_BEGUN.load(Ordering::SeqCst);
        match is_late && cfg!(all(target_os = "linux", target_env = "gnu")) && !process::is_forked()
        {
            // The library is half destroyed, so waiting for its call would be waiting for a crash.
            true => skip_other_handlers(),
            false => begin_exit(),
        }
    }
    // SAFETY: the handler touches only statics that are never destroyed.
    unsafe { libc::atexit(at_exit) };
}

/// `exit` destroys its caller's thread-locals before it runs any handler, and nothing else destroys the
/// main thread's. That thread may never call this crate, so its thread-local is made as the program starts.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[used]
// SAFETY: the section holds pointers to C functions, and this one needs nothing of Rust's `main`.
#[unsafe(link_section = ".init_array")]
static WATCH_MAIN_THREAD: extern "C" fn() = {
    struct EndOfMain;
    impl Drop for EndOfMain {
        fn drop(&mut self) {
            if SETUPS.load(Ordering::SeqCst) > 0 {
                begin_exit();
            }
        }
    }
    thread_local!(static END_OF_MAIN: EndOfMain = const { EndOfMain });
    extern "C" fn at_start() {
        // Any thread may open a shared library that holds this crate.
        // SAFETY: neither call has preconditions.
        if unsafe { libc::syscall(libc::SYS_gettid) == libc::getpid().into() } {
            let _ = END_OF_MAIN.try_with(|_| ());
        }
    }
    at_start
};

/// Loads a vendor's library in such a way that the process may exit meanwhile.
pub fn load_library<T>(
    kind: BackendKind,
    step: Step,
    load: impl FnOnce() -> Result<T>,
) -> Result<T> {
    set_up(kind, step, load).inspect(|_| HAS_VENDOR.store(true, Ordering::SeqCst))
}
