//! Tests of the runtime's locks and lock-free code, in which `shuttle` chooses the thread that
//! takes each step. Only the device is simulated.
//!
//! ```sh
//! RUSTFLAGS='--cfg gpu_rt_shuttle' cargo test -p gpu-rt --lib --no-default-features interleavings
//! ```

mod cases;
mod simulator;

use gpu_rt_hal::thread_pool::{ThreadPool, Waking};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner};
pub(crate) use simulator::Simulator;

/// How many schedules each scheduler tries, unless `GPU_RT_TEST_SCHEDULES` says otherwise.
const SCHEDULES: usize = 400;
/// The PCT scheduler looks for bugs that need up to this many preemptions at the wrong moment.
const DEPTH: usize = 3;

/// Runs `case` under many schedules, and panics if it fails or deadlocks under any.
pub(crate) fn explore(case: fn()) {
    let schedules = std::env::var("GPU_RT_TEST_SCHEDULES");
    let schedules = schedules.map_or(SCHEDULES, |count| count.parse().unwrap());
    let mut config = Config::new();
    (config.stack_size, config.silence_warnings) = (1 << 18, true);
    Runner::new(RandomScheduler::new_from_seed(1, schedules), config.clone()).run(case);
    Runner::new(PctScheduler::new_from_seed(1, DEPTH, schedules), config).run(case);
}

/// Lets shuttle run another thread.
fn switch() {
    shuttle::thread::sleep(std::time::Duration::ZERO);
}

/// Returns a random number below `end`, which shuttle replays with the schedule.
fn below(end: usize) -> usize {
    shuttle::rand::Rng::gen_range(&mut shuttle::rand::thread_rng(), 0..end)
}

/// Creates a thread pool that wakes its helpers in either way, at random.
pub(crate) fn thread_pool() -> &'static ThreadPool {
    let waking = [Waking::InTurn, Waking::AtOnce][below(2)];
    Box::leak(Box::new(ThreadPool::new("", waking)))
}
