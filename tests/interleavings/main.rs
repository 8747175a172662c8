//! The library's lock-free and many-lock parts, with shuttle choosing which thread takes each step.
//!
//! Its own files are compiled here as they are, among stand-ins for the modules that they name.

#![allow(
    dead_code,
    unused_imports,
    reason = "only a part of the library is here"
)]

#[path = "../../crates/gpu-rt/src/runtime/access/mod.rs"]
mod access;
#[path = "../../crates/gpu-rt/src/runtime/alloc/mod.rs"]
mod alloc;
#[path = "../../crates/gpu-rt-hal/src/error.rs"]
mod error;
#[path = "../../crates/gpu-rt/src/runtime/hot_lock.rs"]
mod hot_lock;
#[path = "../../crates/gpu-rt/src/runtime/order/mod.rs"]
mod order;
#[path = "../../crates/gpu-rt/src/runtime/outcome/mod.rs"]
mod outcome;
#[path = "../../crates/gpu-rt-hal/src/thread_pool.rs"]
mod thread_pool;

mod cases;
mod device;
mod stand_ins;
mod sync;
mod transfer;

use libtest_mimic::{Arguments, Trial};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner};
use stand_ins::{backend, context, process, reaper, terms};

/// For each of the two schedulers, unless `GPU_RT_TEST_SCHEDULES` says otherwise.
const SCHEDULES: usize = 400;
/// PCT looks for faults that need up to this many threads to be stopped at the wrong moment.
const DEPTH: usize = 3;

fn explore(case: fn()) {
    let schedules = std::env::var("GPU_RT_TEST_SCHEDULES");
    let schedules = schedules.map_or(SCHEDULES, |count| count.parse().unwrap());
    let mut config = Config::new();
    (config.stack_size, config.silence_warnings) = (1 << 18, true);
    Runner::new(RandomScheduler::new_from_seed(1, schedules), config.clone()).run(case);
    Runner::new(PctScheduler::new_from_seed(1, DEPTH, schedules), config).run(case);
}

macro_rules! trials {
    ($($module:ident::$case:ident,)*) => {
        vec![$(Trial::test(stringify!($case), || {
            explore($module::$case);
            Ok(())
        })),*]
    };
}

fn main() {
    let trials = trials![
        cases::a_hot_lock_excludes_and_wakes_its_sleepers,
        cases::conflicting_work_is_ordered_and_never_deadlocks,
        cases::standing_reads_are_ordered_with_writes,
        cases::the_host_reads_nothing_that_failed_work_left,
        cases::a_tick_is_complete_only_when_its_work_is,
        cases::no_marker_keeps_a_synchronized_stream_busy,
        cases::memory_is_reused_and_freed_only_after_its_work,
        cases::no_helper_outstays_its_caller,
        transfer::a_staged_upload_is_whole,
        transfer::a_staged_download_is_whole,
    ];
    let mut arguments = Arguments::from_args();
    // Shuttle's atomics in statics are not for two of the system's threads.
    arguments.test_threads = Some(1);
    libtest_mimic::run(&arguments, trials).exit();
}
