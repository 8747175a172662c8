//! A pool of helper threads that join in a caller's work.
//!
//! The caller posts a *job*, a closure that several threads may run at once, and runs it too.
//! Unlike in a scoped thread pool, the job is withdrawn as soon as the caller's own run ends,
//! whether or not a helper took it. A caller therefore never waits behind another caller's work,
//! such as a long kernel on another stream.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

pub use crate::sync::cores;
use crate::sync::{Condvar, Mutex, lock, spawn_daemon, thread, wait};

/// How long a caller yields for its helpers to finish before it sleeps. Waking a sleeping caller
/// takes about this long.
const SPIN_TIME: Duration = Duration::from_micros(100);

/// How sleeping helpers are woken for a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waking {
    /// Helpers wake each other, so a caller whose work turns out to be short pays for only one
    /// wake-up.
    InTurn,
    /// The caller wakes all the helpers, which gets them working in less than half the time that
    /// `InTurn` takes.
    AtOnce,
}

/// Helper threads, which are started on demand and never end.
pub struct ThreadPool {
    name: &'static str,
    waking: Waking,
    state: Mutex<State>,
    job_posted: Condvar,
    job_left: Condvar,
}

struct State {
    jobs: Vec<Job>,
    threads: usize,
    next_id: u64,
}

struct Job {
    id: u64,
    work: &'static (dyn Fn() + Sync),
    /// How many more helpers may join.
    open_slots: usize,
    /// How many helpers are running `work`.
    running: usize,
}

impl ThreadPool {
    /// Creates a pool with no threads yet. Its threads will be called `name`.
    pub const fn new(name: &'static str, waking: Waking) -> Self {
        Self {
            name,
            waking,
            state: Mutex::new(State {
                jobs: Vec::new(),
                threads: 0,
                next_id: 0,
            }),
            job_posted: Condvar::new(),
            job_left: Condvar::new(),
        }
    }

    /// Runs `work` on this thread and on up to `helpers` others, and returns when all have
    /// finished.
    ///
    /// It is possible that no helper joins, so each call of `work` must continue until all the work
    /// has been claimed. A panic on a helper aborts the process.
    pub fn run(&'static self, helpers: usize, work: &(dyn Fn() + Sync)) {
        self.run_beside(helpers, work, work);
    }

    /// Like [`run`](Self::run), but this thread runs `own` in place of `work`.
    pub fn run_beside(&'static self, helpers: usize, work: &(dyn Fn() + Sync), own: impl FnOnce()) {
        let helpers = helpers.min(cores() - 1);
        if helpers == 0 {
            return own();
        }
        // SAFETY: only the lifetime changes, and no helper uses the reference after `work`'s borrow
        // ends: before this function returns or unwinds, `PostedJob`'s drop waits for every helper
        // to leave the job, and removes it.
        let shared: &'static (dyn Fn() + Sync) = unsafe { std::mem::transmute(work) };
        let _posted = self.post(helpers, shared);
        own();
    }

    /// Posts a job for up to `helpers` threads, wakes sleeping ones, and starts any that are
    /// missing.
    fn post(&'static self, helpers: usize, work: &'static (dyn Fn() + Sync)) -> PostedJob {
        let mut state = lock(&self.state);
        let wanted: usize = state.jobs.iter().map(|j| j.open_slots + j.running).sum();
        let missing = ((wanted + helpers).min(cores() - 1)).saturating_sub(state.threads);
        state.threads += missing;
        state.next_id += 1;
        let id = state.next_id;
        state.jobs.push(Job {
            id,
            work,
            open_slots: helpers,
            running: 0,
        });
        let are_most_wanted = 2 * helpers > state.threads;
        drop(state);
        match self.waking {
            Waking::InTurn => self.job_posted.notify_one(),
            Waking::AtOnce if are_most_wanted => self.job_posted.notify_all(),
            Waking::AtOnce => (0..helpers).for_each(|_| self.job_posted.notify_one()),
        }
        let posted = PostedJob {
            thread_pool: self,
            id,
        };
        // With the job posted and the lock free, each thread works while the next ones start.
        for started in 0..missing {
            if spawn_daemon(self.name, || self.help()).is_err() {
                // The caller can do all of the work alone.
                lock(&self.state).threads -= missing - started;
                break;
            }
        }
        posted
    }

    /// Runs on each helper thread for ever: joins any job with an open slot, or sleeps.
    fn help(&self) {
        let mut state = lock(&self.state);
        loop {
            let Some(job) = state.jobs.iter_mut().find(|job| job.open_slots > 0) else {
                state = wait(&self.job_posted, state);
                continue;
            };
            job.open_slots -= 1;
            job.running += 1;
            let (id, work) = (job.id, job.work);
            let more_slots = state.jobs.iter().any(|job| job.open_slots > 0);
            drop(state);
            if more_slots && self.waking == Waking::InTurn {
                self.job_posted.notify_one();
                self.job_posted.notify_one();
            }
            if catch_unwind(AssertUnwindSafe(work)).is_err() {
                // Otherwise the caller would treat this helper's half-done share, perhaps
                // uninitialised memory, as finished.
                std::process::abort();
            }
            state = lock(&self.state);
            if let Some(job) = state.jobs.iter_mut().find(|job| job.id == id) {
                job.running -= 1;
                if job.running == 0 {
                    self.job_left.notify_all();
                }
            }
        }
    }
}

/// A job that helpers may join. Dropping it withdraws the job, and waits for its helpers.
struct PostedJob {
    thread_pool: &'static ThreadPool,
    id: u64,
}

impl Drop for PostedJob {
    fn drop(&mut self) {
        let (mut state, start) = (lock(&self.thread_pool.state), Instant::now());
        while let Some(index) = state.jobs.iter().position(|job| job.id == self.id) {
            state.jobs[index].open_slots = 0;
            if state.jobs[index].running == 0 {
                state.jobs.remove(index);
            } else if start.elapsed() < SPIN_TIME {
                drop(state);
                thread::yield_now();
                state = lock(&self.thread_pool.state);
            } else {
                state = wait(&self.thread_pool.job_left, state);
            }
        }
    }
}
