//! Tests that mistakes in hybrid mode are refused before they reach cuDLA.

use cudla::ErrorKind::{Capture, Gpu, InvalidArgument, OutOfResources, WrongDevice};
use cudla_sys::v1::cudlaStatus;
use gpu_rt::CaptureStatus;

use crate::rig::{Rig, expected};
use crate::{Outcome, assert_fails, cases, double};

cases! {
    counts_and_sizes_must_match,
    memory_must_be_aligned_and_apart,
    other_devices_memory_and_streams_are_refused_by_name,
    a_task_cannot_be_captured,
    a_host_guard_keeps_a_task_away,
    a_refused_submission_can_be_made_again,
}

fn counts_and_sizes_must_match() -> Outcome {
    let mut rig = Rig::new()?;
    let [image, bias, scores, best] = &rig.tensors()?;
    let refused = |inputs: &[&_], outputs: &[&_], parts: &[&str]| {
        assert_fails(rig.module.task(inputs, outputs), InvalidArgument, parts);
    };
    refused(&[image], &[scores, best], &["2 input", "bias", "has 1"]);
    refused(&[image, bias], &[], &["2 output", "has 0"]);
    refused(&[image, bias], &[scores, best, best], &["has 3"]);
    let too_small = ["Module::task", "input 0 (\"image\") takes 64", "has 32"];
    refused(&[bias, image], &[scores, best], &too_small);
    let too_large = ["output 0 (\"scores\") takes 32", "has 48"];
    refused(&[image, bias], &[best, scores], &too_large);
    Ok(())
}

fn memory_must_be_aligned_and_apart() -> Outcome {
    let mut rig = Rig::new()?;
    let [image, bias, _, best] = &rig.tensors()?;
    let (module, mut buffer) = (&rig.module, rig.stream.zeroed::<u8>(160)?);
    let _middle = module.register(buffer.slice_mut(64..128)?)?;
    for (range, part) in [
        (1..33, "not aligned to 32 bytes: it starts 1 past"),
        (16..48, "it starts 16 past"),
        (32..32, "empty"),
        (32..65, "overlap"),
        (64..96, "overlap"),
        (96..160, "overlap"),
        (0..160, "overlap"),
    ] {
        let registered = module.register(buffer.slice_mut(range)?);
        assert_fails(registered, InvalidArgument, &["Module::register", part]);
    }
    let again = module.register(&mut rig.bias)?;
    let in_place = module.task(&[image, bias], &[&again, best]);
    assert_fails(in_place, InvalidArgument, &["output 0", "shares"]);
    Ok(())
}

fn other_devices_memory_and_streams_are_refused_by_name() -> Outcome {
    let (mut rig, mut other) = (Rig::new()?, Rig::new()?);
    let (task, cpu) = (rig.task()?, gpu_rt::Device::open("cpu")?.stream()?);
    assert_fails(
        task.submit(&cpu),
        WrongDevice,
        &["stream", "cpu:0", "cuda:0"],
    );
    let registered = rig.module.register(&mut cpu.zeroed::<u8>(64)?);
    assert_fails(registered, WrongDevice, &["buffer", "cpu:0", "cuda:0"]);

    let ([image, _, scores, best], [_, bias, ..]) = (&rig.tensors()?, &other.tensors()?);
    let mixed = rig.module.task(&[image, bias], &[scores, best]);
    assert_fails(mixed, WrongDevice, &["input 1", "another module"]);
    Ok(())
}

fn a_task_cannot_be_captured() -> Outcome {
    let mut rig = Rig::new()?;
    let task = rig.task()?;
    let captured = rig.stream.capture_returning(|stream| {
        let submitted = task.submit(stream);
        assert_eq!(stream.capture_status()?, CaptureStatus::Active);
        submitted
    });
    assert_fails(captured, Capture, &["Task::submit", "cannot be captured"]);
    assert_eq!(rig.stream.download(&rig.scores)?, [0; 16]);
    task.submit(&rig.stream)?;
    assert_eq!(rig.stream.download(&rig.scores)?, expected(0));
    Ok(())
}

fn a_host_guard_keeps_a_task_away() -> Outcome {
    let mut rig = Rig::new()?;
    let [image, bias, _, best] = &rig.tensors()?;
    let mut pinned = rig.gpu.zeroed_pinned::<i16>(16)?;
    let scores = rig.module.register(&mut pinned)?;
    let task = rig.module.task(&[image, bias], &[&scores, best])?;
    let guard = pinned.read()?;
    assert_fails(task.submit(&rig.stream), Gpu, &["Task::submit", "guard"]);
    drop(guard);
    task.submit(&rig.stream)?;
    assert_eq!(*pinned.read()?, expected(0));
    Ok(())
}

fn a_refused_submission_can_be_made_again() -> Outcome {
    let mut rig = Rig::new()?;
    let task = rig.task()?;
    double::fail_next_submission(cudlaStatus::cudlaErrorOutOfResources);
    assert_fails(
        task.submit(&rig.stream),
        OutOfResources,
        &["cudlaSubmitTask"],
    );
    task.submit(&rig.stream)?;
    assert_eq!(rig.stream.download(&rig.scores)?, expected(0));
    Ok(())
}
