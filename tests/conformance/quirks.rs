//! Reruns other files' cases on CPU devices that enable every workaround for the vendors' bugs.

use std::ffi::OsStr;

use crate::harness::{Case, Outcome, cases, run_alone};
use crate::support::{Fixture, assert_capture_error};
use crate::{
    arrays, copies, events, graph_pauses, graph_shapes, graphs, ordering, peers, pinned, pools,
    windows,
};

cases! {
    the_setting_changes_the_route,
    copies_and_fills_are_right,
    peers_are_right,
    graphs_are_right,
    pools_and_waits_are_right,
}

fn setting() -> [(&'static str, &'static OsStr); 1] {
    [("GPU_RT_TEST_QUIRKS", "1".as_ref())]
}

/// Runs each case of `files` in a process of its own, with the workarounds on.
fn run_all(f: &Fixture, files: &[&[Case]]) -> Outcome {
    f.need_cpu()?;
    let run = |case: &Case| {
        let outcome = run_alone(case.name, &f.device.to_string(), &setting());
        Some(format!("{}: {}", case.name, outcome.err()?))
    };
    let failures: Vec<_> = files.iter().copied().flatten().filter_map(run).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn the_setting_changes_the_route(f: &Fixture) -> Outcome {
    f.need_cpu()?;
    let mut theirs = f.peer()?.stream.zeroed_array::<u8>(4)?;
    let ours = f.stream.zeroed(4)?;
    let captured = f.stream.capture(|s| s.copy(&ours, &mut theirs));
    if f.role().is_some() {
        assert_capture_error(captured, &["between devices"]);
    } else {
        captured?;
        f.rerun("quirky", &setting());
    }
    Ok(())
}

fn copies_and_fills_are_right(f: &Fixture) -> Outcome {
    let files = [arrays::CASES, copies::CASES, pinned::CASES, windows::CASES];
    run_all(f, &files)
}

fn peers_are_right(f: &Fixture) -> Outcome {
    run_all(f, &[peers::CASES])
}

fn graphs_are_right(f: &Fixture) -> Outcome {
    run_all(
        f,
        &[graphs::CASES, graph_pauses::CASES, graph_shapes::CASES],
    )
}

fn pools_and_waits_are_right(f: &Fixture) -> Outcome {
    run_all(f, &[pools::CASES, events::CASES, ordering::CASES])
}
