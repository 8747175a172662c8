//! A small thread pool for downloads that would block an executor's thread for too long. Each
//! thread ends when there is nothing left to run.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Result, process};

/// Enough that one long download does not hold up the short ones.
const MAX_THREADS: usize = 4;

pub(super) type Output = Result<Box<dyn Any + Send>>;
pub(super) type Work = Box<dyn FnOnce() -> Output + Send>;

/// Work that starts on a background thread when the job is woken as a [`Waker`]. A job that has
/// been dropped by then never runs.
pub(super) struct Job {
    /// Stays locked while the work runs, so that a second thread waits for the first.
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

    /// Returns `Ready` if the output is there. Otherwise `waker` is woken when it is.
    pub(super) fn poll_done(&self, waker: &Waker) -> Poll<()> {
        let waker = waker.clone();
        let mut state = lock(&self.state);
        if state.output.is_some() {
            return Poll::Ready(());
        }
        let _earlier = state.waker.replace(waker);
        // Dropping the earlier waker runs an executor's code, so unlock first.
        drop(state);
        Poll::Pending
    }

    /// Takes the output, or returns `None` if it has been taken. If the job is not done, this runs
    /// it or waits for it.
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
            // Freeing a large output is slow too, so keep that off the executor's thread.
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

/// Runs `task` on a background thread, or on this thread if none can be started.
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
        // A task may call an executor's waker, which may panic.
        process::ignore_panic(task);
    }
}
