//! Jobs that take too long for an executor's thread, and the threads that run them. Each thread ends
//! when it is idle.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Result, process};

/// Enough that one long download does not hold up the short ones.
const MAX_THREADS: usize = 4;

pub(super) type Output = Result<Box<dyn Any + Send>>;
pub(super) type Work = Box<dyn FnOnce() -> Output + Send>;

/// Work that starts in the background when it is woken, unless it has been dropped by then.
pub(super) struct Job {
    /// Locked while it runs.
    work: Mutex<Option<Work>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    output: Option<Output>,
    waker: Option<Waker>,
}

impl Job {
    pub(super) fn new(work: Work) -> Arc<Self> {
        Arc::new(Self {
            work: Mutex::new(Some(work)),
            state: Mutex::default(),
        })
    }

    /// Runs the work on this thread, or waits for the thread that has begun it.
    fn run(&self) {
        let mut work = lock(&self.work);
        let Some(output) = work.take().map(|work| work()) else {
            return;
        };
        let mut state = lock(&self.state);
        state.output = Some(output);
        let waker = state.waker.take();
        drop((state, work));
        waker.into_iter().for_each(Waker::wake);
    }

    pub(super) fn poll_done(&self, waker: &Waker) -> Poll<()> {
        let waker = waker.clone();
        let mut state = lock(&self.state);
        if state.output.is_some() {
            return Poll::Ready(());
        }
        let _earlier = state.waker.replace(waker);
        // A waker is an executor's code, so it is dropped without the lock.
        drop(state);
        Poll::Pending
    }

    /// Takes the output. It blocks unless the job is done.
    pub(super) fn finish(&self) -> Option<Output> {
        self.run();
        lock(&self.state).output.take()
    }
}

impl Wake for Job {
    fn wake(self: Arc<Self>) {
        let job = Arc::downgrade(&self);
        spawn(move || job.upgrade().into_iter().for_each(|job| job.run()));
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if !process::is_forked()
            && let Some(Ok(output)) = lock(&self.state).output.take()
        {
            // Giving a large output's pages back to the system is slow too.
            spawn(move || drop(output));
        }
    }
}

struct Pool {
    tasks: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    tasks: VecDeque::new(),
    threads: 0,
});

/// If the system gives no thread, the caller's runs the task.
fn spawn(task: impl FnOnce() + Send + 'static) {
    let mut pool = lock(&POOL);
    pool.tasks.push_back(Box::new(task));
    if pool.threads == MAX_THREADS {
        return;
    }
    pool.threads += 1;
    drop(pool);
    let thread = std::thread::Builder::new().name("gpu-rt-download".into());
    if thread.spawn(run_tasks).is_err() {
        run_tasks();
    }
}

fn run_tasks() {
    let next = || {
        let mut pool = lock(&POOL);
        let task = pool.tasks.pop_front();
        pool.threads -= usize::from(task.is_none());
        task
    };
    while let Some(task) = next() {
        // A task may call an executor's waker, and dropping what a panic holds could panic again.
        std::mem::forget(catch_unwind(AssertUnwindSafe(task)));
    }
}
