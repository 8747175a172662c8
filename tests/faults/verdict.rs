//! Runs a scenario once for each vendor call, with that call failing, and checks the outcome.
//!
//! gpu-rt must recover or report the injected error, a retry must succeed, and no handle may leak.
//! After an injected kernel fault, every call must return `DeviceLost`.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gpu_rt::{BackendKind, Device, Error, ErrorKind};
use libtest_mimic::Completion;
use vendor_spy::{Call, Failure, Handle, Report, Spy};

use crate::rig::{Outcome, Rig, Stop};

/// How many calls of each function are failed on a real device, where one wait may poll thousands
/// of times.
const MOST_REAL_CALLS: usize = 40;
/// The functions whose out-of-memory error gpu-rt must handle by releasing its caches and retrying.
/// A graph launch is not listed, since a retry could repeat its first steps.
const MEMORY_TAKERS: [&str; 12] = [
    "Malloc",
    "MallocManaged",
    "Malloc3DArray",
    "MallocFromPoolAsync",
    "HostAlloc",
    "HostMalloc",
    "HostRegister",
    "MemCreate",
    "ModuleLoadDataEx",
    "ModuleGetFunction",
    "GraphInstantiateWithFlags",
    "LaunchKernel",
];

#[derive(Default)]
struct Tally {
    functions: BTreeSet<&'static str>,
    reported: usize,
    made_good: usize,
    lost: usize,
}

static TALLY: Mutex<Option<Tally>> = Mutex::new(None);
/// The ordinal of the first device of the lazy CUDA that is not lost.
static FIRST_WORKING: AtomicUsize = AtomicUsize::new(0);

pub fn tally() -> String {
    let tally = TALLY.lock().unwrap().take().unwrap_or_default();
    format!(
        "{} failed calls of {} functions: {} were reported, {} were made good or had nobody to \
         report to, and {} lost the device",
        tally.reported + tally.made_good + tally.lost,
        tally.functions.len(),
        tally.reported,
        tally.made_good,
        tally.lost
    )
}

struct Run {
    outcome: Outcome,
    errors: Vec<Error>,
    report: Report,
    devices: Vec<Device>,
}

/// Opens the `index`th device that is not lost.
pub fn open(backend: BackendKind, index: usize) -> gpu_rt::Result<Device> {
    Device::open(&format!(
        "{backend}:{}",
        FIRST_WORKING.load(Relaxed) + index
    ))
}

fn run(
    spy: &Spy,
    backend: BackendKind,
    scenario: fn(&Rig) -> Outcome,
    doomed: Option<(Call, Failure)>,
) -> Result<Run, String> {
    let rig = Rig {
        device: open(backend, 0).map_err(|error| error.to_string())?,
        peer: open(backend, 1).ok(),
        errors: Default::default(),
    };
    let devices: Vec<Device> = [&rig.device]
        .into_iter()
        .chain(&rig.peer)
        .cloned()
        .collect();
    let trim = || devices.iter().for_each(|device| drop(device.trim()));
    spy.start(doomed);
    let outcome = catch_unwind(AssertUnwindSafe(|| scenario(&rig)));
    // The first `trim` exposes releases to failure too. The second frees what a failed query made
    // the first one keep.
    trim();
    let report = spy.stop();
    trim();
    Ok(Run {
        outcome: outcome.map_err(|_| "the scenario panicked")?,
        errors: rig.errors.take(),
        report,
        devices,
    })
}

fn ensure(is_so: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    is_so.then_some(()).ok_or_else(otherwise)
}

fn judge_survival(spy: &Spy, run: &Run, doomed: Option<(Call, Failure)>) -> Result<(), String> {
    if let Err(Stop::Failed(error)) = &run.outcome {
        return Err(format!("a second try failed too: {error}"));
    }
    if let Some(first) = run.errors.first() {
        let code = doomed.map(|(_, failure)| failure as i64);
        ensure(code == Some(Failure::Unknown as i64), || {
            format!("there should be no error: {first}")
        })?;
        ensure(first.vendor_code() == code, || {
            format!("the error hides its cause: {first}")
        })?;
    }
    // If unmapping failed, the memory may still be mapped, so gpu-rt cannot release it.
    let is_unmapping = |name: &str| name.ends_with("MemUnmap") || name.ends_with("MemRelease");
    let may_be_mapped = doomed.is_some_and(|(call, _)| is_unmapping(call.function));
    let is_excused =
        |kind: &Handle| may_be_mapped && matches!(kind, Handle::PhysicalMemory | Handle::Addresses);
    // The thread that watches futures may drop the last reference to a stream, so allow it time.
    let start = Instant::now();
    let leaked = loop {
        let mut live = spy.live_handles();
        live.retain(|(kind, _)| !is_excused(kind));
        if live.is_empty() || start.elapsed() > Duration::from_secs(1) {
            break live;
        }
        std::thread::sleep(Duration::from_millis(1));
    };
    ensure(leaked.is_empty(), || format!("{leaked:x?} leaked"))?;
    ensure(spy.take_last_error() == 0, || {
        "the last-error slot was not cleared".into()
    })
}

fn judge_loss(run: &Run) -> Result<(), String> {
    let later: Vec<_> = (run.devices.iter())
        .flat_map(|device| [device.available_memory().err(), device.stream().err()])
        .collect();
    let last = match &run.outcome {
        Err(Stop::Failed(error)) => Some(Some(error)),
        _ => None,
    };
    let errors = run.errors.iter().map(Some).chain(last);
    for error in errors.chain(later.iter().map(Option::as_ref)) {
        let is_lost = error.is_some_and(|error| error.kind() == ErrorKind::DeviceLost);
        ensure(is_lost, || {
            format!("a call on a lost device gave {error:?}")
        })?;
    }
    Ok(())
}

fn judge(spy: &Spy, run: &Run, doomed: Option<(Call, Failure)>) -> Result<(), String> {
    let is_lost = run.report.has_failed && doomed.is_some_and(|(_, how)| how == Failure::Fault);
    let verdict = if is_lost {
        FIRST_WORKING.fetch_add(run.devices.len(), Relaxed);
        judge_loss(run)
    } else {
        judge_survival(spy, run, doomed)
    };
    spy.write_off_handles();
    spy.take_last_error();
    if let Some((call, _)) = doomed.filter(|_| run.report.has_failed) {
        let mut tally = TALLY.lock().unwrap();
        let tally = tally.get_or_insert_default();
        tally.functions.insert(call.function);
        match run.errors.is_empty() {
            _ if is_lost => tally.lost += 1,
            true => tally.made_good += 1,
            false => tally.reported += 1,
        }
    }
    let complaints = spy.take_complaints();
    verdict.and(ensure(complaints.is_empty(), || complaints.join("; ")))
}

fn failures_of(spy: &Spy, function: &str, clean: &Report) -> impl Iterator<Item = Failure> {
    // A captured launch allocates no device memory.
    let is_recorded = function.ends_with("LaunchKernel")
        && (clean.calls.keys()).any(|name| name.ends_with("BeginCapture"));
    let takes_memory = !is_recorded && MEMORY_TAKERS.iter().any(|name| function.ends_with(name));
    // The calls that only switch contexts never report a kernel's fault.
    let can_fault = spy.is_lazy() && !function.starts_with("cuCtx");
    [Failure::Unknown]
        .into_iter()
        .chain(takes_memory.then_some(Failure::OutOfMemory))
        .chain(can_fault.then_some(Failure::Fault))
}

pub fn fail_each_call(
    spy: &Spy,
    backend: BackendKind,
    scenario: fn(&Rig) -> Outcome,
) -> Result<Completion, String> {
    let clean = run(spy, backend, scenario, None)?;
    if let Err(Stop::Skipped(reason)) = clean.outcome {
        return Ok(Completion::ignored_with(reason));
    }
    judge(spy, &clean, None)?;
    let (mut faults, mut has_reported) = (Vec::new(), false);
    for &function in clean.report.calls.keys() {
        for failure in failures_of(spy, function, &clean.report) {
            let most = if spy.is_lazy() {
                usize::MAX
            } else {
                MOST_REAL_CALLS
            };
            for call in (0..most).map(|number| Call { function, number }) {
                let doomed = Some((call, failure));
                let describe = |fault| format!("{failure:?} at {call:?}: {fault}");
                let run = run(spy, backend, scenario, doomed).map_err(describe)?;
                faults.extend(judge(spy, &run, doomed).map_err(describe).err());
                has_reported |= !run.errors.is_empty();
                if !run.report.has_failed {
                    break;
                }
            }
        }
    }
    ensure(faults.is_empty(), || faults.join("\n"))?;
    ensure(has_reported, || "no failure was ever reported".into())?;
    Ok(Completion::Completed)
}
