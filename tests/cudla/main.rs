//! Tests the `cudla` crate against the "double", a mock cuDLA library in `tests/doubles/cudla`.
//!
//! Every case is ignored by default, and needs the double on `GPU_RT_LIBRARY_PATH`. Hybrid cases
//! also need an NVIDIA GPU, or the mock CUDA of `tests/doubles/cuda` on that path. Each case runs
//! in its own process, and fails if the double records a "complaint" (a misuse of cuDLA).

mod devices;
mod double;
mod example;
mod hybrid;
mod hybrid_lifetimes;
mod hybrid_refusals;
mod network;
mod rig;
mod sci;
mod standalone;
mod strictness;

use std::process::{Command, ExitCode};
use std::time::Duration;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

/// Set to a case's name in the process that runs it.
const CASE: &str = "GPU_RT_TEST_ALONE";
/// What a skipped case prints before its reason.
const SKIPPED: &str = "skipped: ";
/// The time limit of a case, so that a call that wrongly waits for a held task does not hang the
/// run.
const PATIENCE: Duration = Duration::from_secs(40);

type Outcome = Result<(), Box<dyn std::error::Error>>;
type Case = (&'static str, fn() -> Outcome);

macro_rules! cases {
    ($($case:ident,)*) => {
        pub const CASES: &[$crate::Case] =
            &[$((concat!(module_path!(), "::", stringify!($case)), $case),)*];
    };
}
use cases;

fn main() -> ExitCode {
    let files = [
        devices::CASES,
        example::CASES,
        hybrid::CASES,
        hybrid_lifetimes::CASES,
        hybrid_refusals::CASES,
        standalone::CASES,
        strictness::CASES,
    ];
    let mut cases = files.into_iter().flatten();
    if let Ok(wanted) = std::env::var(CASE) {
        std::thread::spawn(|| {
            std::thread::sleep(PATIENCE);
            eprintln!("the case has not ended after {PATIENCE:?}");
            std::process::abort();
        });
        assert_eq!(double::take_complaint(), None);
        let outcome = cases.find(|case| case.0 == wanted).unwrap().1();
        assert_eq!(double::take_complaint(), None, "{outcome:?}");
        outcome.unwrap();
        return ExitCode::SUCCESS;
    }
    let trials = cases.map(|&(name, _)| {
        Trial::ignorable_test(name, move || run_alone(name)).with_ignored_flag(true)
    });
    let mut arguments = Arguments::from_args();
    // Each process takes a context's worth of a GPU's memory.
    arguments.test_threads.get_or_insert(2);
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}

/// Runs a case in a new process. Fails if the process fails or writes to standard error.
fn run_alone(name: &str) -> Result<Completion, Failed> {
    let output = Command::new(std::env::current_exe()?)
        .env(CASE, name)
        .output()?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    if output.status.success() && complaints.is_empty() {
        let printed = String::from_utf8_lossy(&output.stdout);
        return Ok(
            (printed.strip_prefix(SKIPPED)).map_or(Completion::Completed, Completion::ignored_with)
        );
    }
    Err(format!("{}\n{complaints}", output.status).into())
}

/// Checks that a call failed with this kind, and that its message has each of these parts.
#[track_caller]
fn assert_fails<T>(result: cudla::Result<T>, kind: cudla::ErrorKind, parts: &[&str]) {
    let error = result.map(drop).expect_err("the call should fail");
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        let message = error.to_string();
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
