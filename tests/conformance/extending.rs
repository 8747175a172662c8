//! Tests the API for crates that build on gpu-rt: errors, libraries, kept values and deferred
//! releases.

use std::error::Error as _;
use std::num::ParseIntError;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, mpsc};

use gpu_rt::{
    CpuOptions, DropLater, Error, ErrorKind, Graph, Launch, Rejected, Stream, backend, host,
};
use gpu_rt_loader::LoadError;

use crate::harness::{Outcome, cases, skip};
use crate::support::{
    Fixture, OnDrop, assert_capture_error, assert_fails, assert_lost, comes_true, pause,
};

cases! {
    an_error_gives_its_real_cause,
    a_library_is_opened_or_the_error_lists_what_was_tried,
    a_callers_error_passes_through_recapture_and_node,
    a_kept_values_drop_may_call_the_device_and_may_panic,
    a_value_leaks_if_it_cannot_be_kept,
    a_failed_capture_drops_its_values,
    a_wait_covers_the_releases_that_releases_defer,
    a_faulted_cpu_drops_a_value_once_it_has_stopped,
    host_calls_and_releases_need_no_device,
    ; alone:
    queued_work_keeps_a_value,
    a_graph_keeps_a_value_through_updates_and_its_last_replay,
    a_parent_graph_keeps_its_childs_value,
    a_recapture_keeps_the_old_value_for_queued_replays,
    a_wrapped_value_is_dropped_after_queued_work,
}

const _: () = {
    const fn is_plain<T: Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    is_plain::<Error>();
    assert!(size_of::<Result<(), Error>>() == size_of::<usize>());
};

/// Returns a value, and a function that tells whether the value is still alive.
fn tracked() -> (Arc<()>, impl Fn() -> bool) {
    let value = Arc::new(());
    let weak = Arc::downgrade(&value);
    (value, move || weak.strong_count() > 0)
}

fn an_error_gives_its_real_cause(f: &Fixture) -> Outcome {
    let error = Error::io("read it", std::io::ErrorKind::NotFound.into()).clone();
    let cause = error.source().unwrap().downcast_ref::<std::io::Error>();
    assert_eq!(cause.unwrap().kind(), std::io::ErrorKind::NotFound);
    let error = error.with_operation("Thing::load").with_vendor_code(3);
    let text = "Thing::load: cannot read it: entity not found";
    assert_eq!(error.to_string(), text);
    assert_eq!(format!("{error:?}"), format!("{text} [Io]"));
    assert_eq!(error.vendor_code(), Some(3));
    assert!(Rejected::new(error, 1).source().unwrap().is::<Error>());

    let refused = f.stream.last_node().unwrap_err();
    assert!(refused.source().is_none());
    let wrapped = cudla::Error::from(refused.clone());
    assert_eq!(wrapped.kind(), cudla::ErrorKind::Gpu);
    assert_eq!(wrapped.to_string(), refused.to_string());
    assert!(wrapped.source().unwrap().is::<Error>());
    Ok(())
}

fn a_library_is_opened_or_the_error_lists_what_was_tried(f: &Fixture) -> Outcome {
    if !cfg!(all(target_os = "linux", target_env = "gnu")) {
        return skip("it opens glibc's libm");
    }
    // SAFETY: the only file of these names is the system's maths library.
    let open = |stem, major, function| unsafe { f.device.open_library(stem, major, function) };
    let libm = open("libm.so", 6, "cos")?;
    assert!(libm.path().is_file());
    // SAFETY: this is the type of `cos`, and the other function does not exist.
    let [cos, absent] =
        ["cos", "absent"].map(|name| unsafe { libm.function::<extern "C" fn(f64) -> f64>(name) });
    assert_eq!(cos?(0.0), 1.0);
    assert_fails(absent, ErrorKind::Unsupported, &["no function absent"]);

    let unavailable = ErrorKind::Unavailable;
    assert_fails(open("libm.so", 7, "cos"), unavailable, &["libm.so.7"]);
    assert_fails(
        open("libm.so", 6, "absent"),
        unavailable,
        &["no function absent"],
    );
    let error = open("libgpu_rt_absent.so", 1, "cos").unwrap_err();
    assert!(error.source().unwrap().is::<LoadError>());
    let message = error.to_string();
    let system = message.find("the system's search path").unwrap();
    if let Some(runtime) = backend::get(f.device.backend())?.library_path() {
        let beside = message.find(runtime.parent().unwrap().to_str().unwrap());
        assert!(beside.unwrap() < system, "{message}");
    }
    Ok(())
}

fn a_callers_error_passes_through_recapture_and_node(f: &Fixture) -> Outcome {
    let mut numbers = f.stream.zeroed::<u32>(1)?;
    let mut graph = f.stream.capture(|s| s.fill(&mut numbers, 1))?;
    let mut record = |s: &Stream, text: &str| {
        let node = s.node_returning(&[], |s| -> Result<u32, Box<dyn std::error::Error>> {
            s.fill(&mut numbers, 2)?;
            Ok(text.parse()?)
        });
        node.map(|(_, parsed)| parsed)
    };
    let failed = (f.stream).recapture_returning(&mut graph, |s| record(s, "many"));
    assert!(failed.unwrap_err().is::<ParseIntError>());
    let mut other = f.stream.capture(|_| Ok(()))?;
    let (_, parsed) = (f.stream).recapture_returning(&mut other, |s| record(s, "5"))?;
    assert_eq!(parsed, 5);
    for (graph, expected) in [(&graph, 1), (&other, 2)] {
        f.stream.replay(graph)?;
        assert_eq!(f.stream.download(&numbers)?, [expected]);
    }
    Ok(())
}

fn a_kept_values_drop_may_call_the_device_and_may_panic(f: &Fixture) -> Outcome {
    let (stream, (report, reports)) = (f.stream.clone(), mpsc::channel());
    (f.stream).keep_alive(OnDrop(|| std::panic::resume_unwind(Box::new(()))))?;
    // A `Cell` is `Send` and not `Sync`.
    let number = std::cell::Cell::new(7_u32);
    f.stream.keep_alive(OnDrop(move || {
        let copied = (stream.upload(&[number.get()])).and_then(|up| stream.download(&up));
        let device = stream.device();
        let results = (copied, device.trim(), device.wait_for_releases());
        report.send(results).unwrap();
    }))?;
    f.device.wait_for_releases()?;
    let (copied, trimmed, waited) = reports.try_recv()?;
    assert_eq!((copied?, trimmed?), (vec![7], ()));
    assert_fails(waited, ErrorKind::NotAllowed, &["kept value"]);
    Ok(())
}

fn a_value_leaks_if_it_cannot_be_kept(f: &Fixture) -> Outcome {
    let (value, is_alive) = tracked();
    let kept = f.device.while_current(|| f.stream.keep_alive(value))?;
    assert_fails(kept, ErrorKind::NotAllowed, &["Stream::keep_alive"]);
    f.device.wait_for_releases()?;
    assert!(is_alive());
    Ok(())
}

fn a_wait_covers_the_releases_that_releases_defer(f: &Fixture) -> Outcome {
    let (value, is_alive) = tracked();
    let graph = f.stream.capture(|s| s.keep_alive((OnDrop(pause), value)))?;
    f.stream.keep_alive((OnDrop(pause), graph))?;
    f.device.wait_for_releases()?;
    assert!(!is_alive());

    let (value, is_alive) = tracked();
    let inner = DropLater::new(None, (OnDrop(pause), value));
    drop(DropLater::new(None, (OnDrop(pause), inner)));
    host::wait_for_releases()?;
    assert!(!is_alive());
    Ok(())
}

fn a_failed_capture_drops_its_values(f: &Fixture) -> Outcome {
    let (value, is_alive) = tracked();
    let captured = f
        .stream
        .capture(|s| s.keep_alive(value).and(s.synchronize()));
    assert_capture_error(captured, &[]);
    f.device.wait_for_releases()?;
    assert!(!is_alive());
    Ok(())
}

fn a_faulted_cpu_drops_a_value_once_it_has_stopped(f: &Fixture) -> Outcome {
    let (f, (value, is_alive)) = (f.fresh_cpu(CpuOptions::new())?, tracked());
    let graph = f.stream.capture(|s| s.keep_alive(value))?;
    // SAFETY: the task touches no memory.
    unsafe {
        let fault = || std::panic::resume_unwind(Box::new(()));
        f.stream
            .foreign(&[], |raw, _| raw.enqueue_on_cpu(fault))??;
    }
    assert_lost(f.stream.synchronize(), &[]);
    assert!(is_alive());
    drop(graph);
    assert!(comes_true(|| !is_alive()));
    Ok(())
}

fn host_calls_and_releases_need_no_device(f: &Fixture) -> Outcome {
    assert_fails(
        host::call(|| f.device.stream())?,
        ErrorKind::NotAllowed,
        &[],
    );
    let (report, reports) = mpsc::channel();
    let in_callback = report.clone();
    (f.stream).callback_once(move || in_callback.send(host::call(|| ())).unwrap())?;
    assert_fails(reports.recv()?, ErrorKind::NotAllowed, &["callback"]);

    let (go, blocked) = mpsc::channel::<()>();
    host::release_later(|| std::panic::resume_unwind(Box::new(())));
    host::release_later(move || _ = blocked.recv());
    let reporter = OnDrop(move || {
        pause();
        report.send(host::wait_for_releases()).unwrap();
    });
    drop(DropLater::new(None, reporter));
    pause();
    assert!(reports.try_recv().is_err());
    drop(go);
    host::wait_for_releases()?;
    assert_fails(reports.try_recv()?, ErrorKind::NotAllowed, &["foreign"]);
    Ok(())
}

fn queued_work_keeps_a_value(f: &Fixture) -> Outcome {
    let ((value, is_alive), (unrelated, is_unrelated_alive)) = (tracked(), tracked());
    let (other, gate) = (f.device.stream()?, f.gate(&f.stream)?);
    f.stream.keep_alive(value)?;
    other.keep_alive(unrelated)?;
    assert!(comes_true(|| !is_unrelated_alive()));
    pause();
    assert!(is_alive());
    gate.open_during(|| f.device.wait_for_releases().map(|()| assert!(!is_alive())))?;
    Ok(())
}

/// Replays `graph` and drops it. Checks that its value lives until that replay ends, and no longer.
fn assert_last_replay_keeps(
    f: &Fixture,
    on: &Stream,
    graph: Graph,
    is_alive: impl Fn() -> bool,
) -> Outcome {
    let gate = f.gate(on)?;
    on.replay(&graph)?;
    drop(graph);
    pause();
    assert!(is_alive());
    gate.open();
    f.device.wait_for_releases()?;
    assert!(!is_alive());
    Ok(())
}

fn a_graph_keeps_a_value_through_updates_and_its_last_replay(f: &Fixture) -> Outcome {
    let (step, (value, is_alive), mut node) = (f.step()?, tracked(), None);
    let (from, mut to) = (f.stream.zeroed::<u32>(1)?, f.stream.zeroed::<u32>(1)?);
    let mut graph = f.stream.capture(|s| {
        // SAFETY: the kernel touches one element of each buffer.
        unsafe { s.launch(&step.0, Launch::over(1), (&from, &mut to, 1, 1))? };
        node = Some(s.last_node()?);
        s.keep_alive(value)
    })?;
    assert_eq!(graph.step_count(), 1);
    f.stream.replay(&graph)?;
    let arguments = (&from, &mut to, 1, 1);
    // SAFETY: the kernel touches one element of each buffer.
    unsafe { graph.set_launch(node.unwrap(), &step.0, Launch::over(1), arguments, &[])? };
    f.stream.replay(&graph)?;
    f.device.synchronize()?;
    f.device.wait_for_releases()?;
    assert!(is_alive());

    assert_last_replay_keeps(f, &f.device.stream()?, graph, is_alive)
}

fn a_parent_graph_keeps_its_childs_value(f: &Fixture) -> Outcome {
    let (mut numbers, (value, is_alive)) = (f.stream.zeroed::<u32>(1)?, tracked());
    let child = (f.stream).capture(|s| s.fill(&mut numbers, 1).and(s.keep_alive(value)))?;
    let parent = f.stream.capture(|s| s.replay(&child))?;
    drop(child);
    f.device.wait_for_releases()?;
    assert_last_replay_keeps(f, &f.stream, parent, is_alive)
}

fn a_recapture_keeps_the_old_value_for_queued_replays(f: &Fixture) -> Outcome {
    let ((old, is_old_alive), (new, is_new_alive)) = (tracked(), tracked());
    let mut numbers = f.stream.zeroed::<u32>(1)?;
    let mut record = |s: &Stream, value| s.fill(&mut numbers, 1).and(s.keep_alive(value));
    let mut graph = f.stream.capture(|s| record(s, old))?;
    let gate = f.gate(&f.stream)?;
    f.stream.replay(&graph)?;
    f.stream.recapture(&mut graph, |s| record(s, new))?;
    pause();
    assert!(is_old_alive());
    gate.open();
    f.device.wait_for_releases()?;
    assert!(!is_old_alive() && is_new_alive());
    Ok(())
}

fn a_wrapped_value_is_dropped_after_queued_work(f: &Fixture) -> Outcome {
    let ((value, is_alive), gate) = (tracked(), f.gate(&f.stream)?);
    drop(DropLater::new(Some(&f.device), value));
    pause();
    assert!(is_alive());
    gate.open_during(|| f.device.wait_for_releases().map(|()| assert!(!is_alive())))?;
    Ok(())
}
