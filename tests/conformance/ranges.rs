//! Tests the named ranges that profilers show.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::Command;

use gpu_rt::{BackendKind, backend};

use crate::harness::{Outcome, cases, skip};
use crate::support::{Fixture, build_library};

cases! {
    they_nest_and_end_at_a_panic,
    nsight_compute_finds_the_kernels_in_one,
}

fn they_nest_and_end_at_a_panic(f: &Fixture) -> Outcome {
    if f.role().is_some() {
        let inner = || {
            f.device
                .named_range("in\0ner", || resume_unwind(Box::new(())))
        };
        assert!(
            f.device
                .named_range("é", || catch_unwind(AssertUnwindSafe(inner)))
                .is_err()
        );
        assert_eq!(f.device.named_range("", || 7), 7);
        return Ok(());
    }
    f.rerun("unwatched", &[]);
    f.rerun(
        "with no such profiler",
        &[("NVTX_INJECTION64_PATH", "/no/such.so".as_ref())],
    );

    let folder = tempfile::tempdir()?;
    let library = folder.path().join("librocprofiler-sdk-roctx.so.1");
    build_library(include_str!("profiler.cpp"), &library)?;
    let mut search_path = folder.path().as_os_str().to_owned();
    search_path.extend(
        std::env::var_os("LD_LIBRARY_PATH")
            .iter()
            .flat_map(|rest| [":".as_ref(), &**rest]),
    );
    let variable = match f.device.backend() {
        BackendKind::Hip => {
            let runtime = backend::get(BackendKind::Hip)?.library_path().unwrap();
            if ["librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"]
                .iter()
                .any(|name| runtime.with_file_name(name).exists())
            {
                return skip("ROCm's own ROCTx comes before a stand-in");
            }
            ("LD_LIBRARY_PATH", &*search_path)
        }
        _ => ("NVTX_INJECTION64_PATH", library.as_os_str()),
    };
    assert_eq!(f.try_rerun("watched", &[variable])?.output, "(é(in ner))()");
    Ok(())
}

fn nsight_compute_finds_the_kernels_in_one(f: &Fixture) -> Outcome {
    if f.role().is_some() {
        let (step, mut buffer) = (f.step()?, f.stream.zeroed::<u32>(1024)?);
        let mut launch = |len| step.in_place(&f.stream, buffer.slice_mut(..len)?, 1);
        launch(256)?;
        f.device
            .named_range("outer", || f.device.named_range("wanted", || launch(768)))?;
        launch(512)?;
        return Ok(f.stream.synchronize()?);
    }
    if !f.is(BackendKind::Cuda) || Command::new("ncu").arg("--version").output().is_err() {
        return skip("it needs CUDA and ncu");
    }
    let mut ncu = Command::new("ncu");
    // This metric needs no access to the card's counters, and the card's clocks are left alone.
    ncu.args(
        "--nvtx --nvtx-include wanted/ --metrics launch__grid_size --clock-control none".split(' '),
    );
    let output = f.command_as("profiled", &mut ncu).output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    if report.contains("ERR_NVGPUCTRPERM") || report.contains("Failed to initialize the profiler") {
        return skip("ncu may not profile here");
    }
    let grids = report
        .lines()
        .filter(|line| line.contains("launch__grid_size"));
    let grids: Vec<_> = grids
        .filter_map(|line| line.split_whitespace().last())
        .collect();
    assert!(grids == ["3"] && report.contains("outer"), "{report}");
    Ok(())
}
