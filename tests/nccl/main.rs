//! Tests `gpu-rt-nccl` on a GPU with its vendor's library, or on the "double", a mock NCCL in
//! `tests/doubles/nccl`.
//!
//! Each rank of a case is this program, started again. With no GPU or no library the cases show as
//! skipped, though an absent GPU fails them if `GPU_RT_REQUIRE` is set.

mod bindings;
mod devices;
#[path = "../../crates/gpu-rt-nccl/examples/all_reduce.rs"]
#[allow(dead_code)]
mod example;
mod failures;
mod job;
mod launcher;
mod lifetimes;
mod ordering;
mod rank;
mod refusals;
mod values;

use std::process::ExitCode;

use gpu_rt_nccl::ErrorKind;
use libtest_mimic::{Arguments, Trial};

use rank::{Rank, Skip};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

struct Case {
    name: &'static str,
    processes: usize,
    run: fn(&Rank) -> Outcome,
}

/// Lists a file's cases, each with the number of processes to start for it.
macro_rules! cases {
    ($($case:ident: $processes:literal,)*) => {
        pub const CASES: &[super::Case] = &[$(super::Case {
            name: concat!(module_path!(), "::", stringify!($case)),
            processes: $processes,
            run: $case,
        },)*];
    };
}
use cases;

pub(crate) fn main() -> ExitCode {
    // The slowest come first.
    let files = [
        failures::CASES,
        values::CASES,
        ordering::CASES,
        lifetimes::CASES,
        refusals::CASES,
        devices::CASES,
        job::CASES,
        bindings::CASES,
    ];
    let mut cases = files.into_iter().flatten();
    if let Ok(wanted) = std::env::var(launcher::CASE) {
        let case = cases.find(|case| case.name == wanted).unwrap();
        match (case.run)(&Rank::of_this_process().unwrap()) {
            Err(why) if why.is::<Skip>() => println!("{}{why}", launcher::SKIPPED),
            outcome => outcome.unwrap(),
        }
        return ExitCode::SUCCESS;
    }
    let trials = cases.map(|case| Trial::ignorable_test(case.name, || launcher::run(case)));
    let mut arguments = Arguments::from_args();
    // Most of a case's time is spent waiting.
    arguments.test_threads.get_or_insert(5);
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}

/// Checks that a call failed with this kind, and that its message has this part.
#[track_caller]
fn assert_fails<T>(result: gpu_rt_nccl::Result<T>, kind: ErrorKind, part: &str) {
    let error = result.map(drop).expect_err("the call should fail");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        error.to_string().contains(part),
        "{part:?} is not in: {error}"
    );
}
