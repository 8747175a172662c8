//! Tests host callbacks on streams and in graphs: their order, memory access and panics.

use std::sync::{Arc, mpsc};

use gpu_rt::{BackendKind, Device, ErrorKind, backend};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_capture_error, assert_fails, assert_invalid, pause};

cases! {
    they_read_and_write_host_memory_in_order,
    calls_inside_are_errors_and_drops_are_fine,
    a_panic_is_reported_once_by_its_own_stream,
    a_graph_runs_its_callback_at_each_replay_and_then_drops_it,
    ; alone:
    they_run_in_their_place_on_the_stream,
}

fn they_read_and_write_host_memory_in_order(f: &Fixture) -> Outcome {
    let (step, other, (sender, seen)) = (f.step()?, f.device.stream()?, mpsc::channel());
    let mut pinned = f.device.pinned_from(&[1_u32, 2, 3])?;
    step.in_place(&f.stream, pinned.view_mut(), 1)?;
    other.callback_writing(pinned.slice_mut(1..)?, |values| {
        pause();
        values.reverse();
    })?;
    for range in [0..3, 2..2] {
        let sender = sender.clone();
        f.stream
            .callback_reading(pinned.slice(range)?, move |values| {
                sender.send(values.to_vec()).unwrap()
            })?;
    }
    other.fill(&mut pinned, 0)?;
    assert_eq!([seen.recv()?, seen.recv()?], [vec![4, 10, 7], vec![]]);

    let graph = f
        .stream
        .capture(|s| s.callback_writing(&mut pinned, |values| values[0] += 1))?;
    let guard = pinned.read()?;
    assert_fails(f.stream.replay(&graph), ErrorKind::HostAccess, &[]);
    drop(guard);
    f.stream.replay(&graph)?;
    assert_eq!(*pinned.read()?, [1, 0, 0]);
    assert_invalid(
        f.stream.callback_reading(f.stream.zeroed::<u8>(1)?, |_| ()),
        &["pinned"],
    );
    Ok(())
}

fn calls_inside_are_errors_and_drops_are_fine(f: &Fixture) -> Outcome {
    let (stream, buffer, pinned) = (
        f.device.stream()?,
        f.stream.upload(&[1_u32])?,
        f.device.zeroed_pinned::<u8>(1)?,
    );
    let others = (
        f.module()?,
        stream.record_event()?,
        stream.capture(|_| Ok(()))?,
    );
    let (raw, (sender, results)) = (backend::get(f.device.backend())?, mpsc::channel());
    f.stream.callback_once(move || {
        let device = stream.device();
        let calls = [
            stream.synchronize(),
            stream.download(&buffer).map(drop),
            stream.zeroed::<u8>(1).map(drop),
            stream.callback(|| ()),
            pollster::block_on(stream.completion()),
            pinned.read().map(drop),
            device.trim(),
            device.uuid().map(drop),
            Device::open(BackendKind::Cpu.name()).map(drop),
            raw.device_count().map(drop),
        ];
        drop((stream, buffer, pinned, others));
        sender.send(calls).unwrap();
    })?;
    for result in results.recv()? {
        assert_fails(result, ErrorKind::NotAllowed, &["callback"]);
    }
    Ok(f.device.trim()?)
}

fn a_panic_is_reported_once_by_its_own_stream(f: &Fixture) -> Outcome {
    // Unlike `panic!`, this prints nothing.
    let fail = || std::panic::resume_unwind(Box::new("out of cheese"));
    let reported = |result| assert_fails::<()>(result, ErrorKind::Callback, &["out of cheese"]);
    let (other, mut x) = (f.device.stream()?, f.stream.zeroed(1)?);
    f.stream.callback(fail)?;
    f.stream.fill(&mut x, 7_u8)?;
    assert_eq!(other.download(&x)?, [7]);
    reported(f.stream.synchronize());
    f.stream.synchronize()?;

    let graph = f.stream.capture(|s| s.callback(fail))?;
    other.replay(&graph)?;
    reported(pollster::block_on(other.completion()));
    f.stream.synchronize()?;
    other.replay(&graph)?;
    assert_fails(f.device.synchronize(), ErrorKind::Callback, &[]);

    other.callback(fail)?;
    let completion = other.completion();
    other.record_event()?.synchronize()?;
    drop(other);
    let _any_could_take_its_place = [(); 50].map(|()| f.device.stream());
    assert_fails(pollster::block_on(completion), ErrorKind::Callback, &[]);
    Ok(())
}

fn a_graph_runs_its_callback_at_each_replay_and_then_drops_it(f: &Fixture) -> Outcome {
    let (alive, (sender, counts), mut count) = (Arc::new(()), mpsc::channel(), 0);
    let held = Arc::clone(&alive);
    let child = f.stream.capture(|s| {
        assert_capture_error(s.callback_once(|| ()), &["only once"]);
        s.callback(move || {
            pause();
            count += Arc::strong_count(&held) - 1;
            sender.send(count).unwrap();
        })
    })?;
    assert!(counts.try_recv().is_err());
    f.stream.replay(&child)?;
    let parent = f.stream.capture(|s| s.replay(&child))?;
    drop(child);
    f.device.trim()?;
    f.stream.replay(&parent)?;
    f.stream.replay(&parent)?;
    drop(parent);
    f.device.trim()?;
    assert_eq!(
        (counts.try_iter().collect(), Arc::strong_count(&alive)),
        (vec![1, 2, 3], 1)
    );
    Ok(())
}

fn they_run_in_their_place_on_the_stream(f: &Fixture) -> Outcome {
    let ((started, has_started), (release, is_released)) = (mpsc::channel(), mpsc::channel::<()>());
    let gate = f.gate(&f.stream)?;
    f.stream.callback_once(move || {
        started.send(()).unwrap();
        let _ = is_released.recv();
    })?;
    let after = f.stream.record_event()?;
    pause();
    assert!(has_started.try_recv().is_err());
    gate.open();
    has_started.recv()?;
    pause();
    assert!(!after.is_complete()?);
    drop(release);
    after.synchronize()?;
    assert_eq!(
        has_started.try_recv(),
        Err(mpsc::TryRecvError::Disconnected)
    );
    Ok(())
}
