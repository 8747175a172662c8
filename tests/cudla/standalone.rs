//! Tests standalone mode, which uses NvSci objects and does not need CUDA.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bytemuck::cast_slice;
use cudla::ErrorKind::{
    CompletionUnknown, InvalidArgument, OutOfResources, TaskFailed, Vendor, WrongDevice,
};
use cudla::standalone::{Device, Tensor, fill_signal_attributes};
use cudla_sys::v1::cudlaStatus;

use crate::rig::expected;
use crate::sci::{self, Object, Rig};
use crate::{Outcome, assert_fails, cases, double, network};

cases! {
    reading_waits_for_the_task_and_flushes,
    writing_an_input_waits_and_reading_it_does_not,
    a_task_follows_those_that_it_conflicts_with,
    a_running_task_keeps_its_module_and_memory,
    mistakes_are_refused_before_submitting,
    a_failed_task_fails_the_read,
    a_later_task_does_not_change_how_one_ended,
    what_a_failed_task_wrote_is_refused_until_it_is_written_again,
    a_fence_that_panics_when_dropped_leaves_no_task_unknown,
    a_failed_wait_puts_the_tensors_out_of_reach_and_leaks,
    a_failed_submission_leaks_unless_it_is_a_refusal,
}

fn values(tensor: &Tensor) -> cudla::Result<Vec<i16>> {
    Ok(cast_slice(tensor.read()?).to_vec())
}

/// Calls `wait`, and shortly after lets the tasks that `double::hold` is blocking start.
fn release_during<T>(wait: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            double::pause();
            double::hold(false);
        });
        wait()
    })
}

fn reading_waits_for_the_task_and_flushes() -> Outcome {
    let mut rig = Rig::new()?;
    for seed in 1..4 {
        rig.set_image(seed)?;
        double::hold(true);
        sci::FLUSHES.store(0, SeqCst);
        rig.submit()?;
        assert_eq!(sci::FLUSHES.load(SeqCst), 4);
        assert_eq!(release_during(|| values(&rig.scores))?, expected(seed));
        assert_eq!(sci::FLUSHES.load(SeqCst), 5);
        let best = network::best(&expected(seed));
        assert_eq!(rig.best.read()?, cast_slice(&best));
    }
    drop(rig);
    double::assert_settles_at(0);
    Ok(())
}

fn writing_an_input_waits_and_reading_it_does_not() -> Outcome {
    let mut rig = Rig::new()?;
    double::hold(true);
    rig.submit()?;
    assert_eq!(values(&rig.bias)?, network::bias());
    release_during(|| rig.set_image(1))?;
    assert_eq!(values(&rig.scores)?, expected(0));
    Ok(())
}

fn a_task_follows_those_that_it_conflicts_with() -> Outcome {
    let mut rig = Rig::new()?;
    let import = |bytes| sci::import(&rig.module, bytes, 0);
    let (mut scores, mut best) = (import(32)?, import(48)?);
    let (mut twice, mut best_of_twice) = (import(32)?, import(48)?);
    double::hold(true);
    rig.submit()?;
    // This task shares only inputs with the first, so it does not wait.
    let (module, image) = (&rig.module, &rig.image);
    module.submit(&[image, &rig.bias], &mut [&mut scores, &mut best])?;
    let outputs = &mut [&mut twice, &mut best_of_twice];
    release_during(|| module.submit(&[image, &rig.scores], outputs))?;
    let again = network::scores(&network::image(0), &expected(0));
    assert_eq!((values(&scores)?, values(&twice)?), (expected(0), again));
    Ok(())
}

fn a_running_task_keeps_its_module_and_memory() -> Outcome {
    let mut rig = Rig::new()?;
    double::hold(true);
    rig.submit()?;
    drop((rig.module, rig.image, rig.bias, rig.best));
    double::assert_settles_at(Rig::OBJECTS);
    double::hold(false);
    assert_eq!(values(&rig.scores)?, expected(0));
    drop(rig.scores);
    double::assert_settles_at(0);
    Ok(())
}

fn mistakes_are_refused_before_submitting() -> Outcome {
    let (mut rig, other) = (Rig::new()?, Rig::new()?);
    let (module, outputs) = (&rig.module, &mut [&mut rig.scores, &mut rig.best]);
    let (image, bias) = (&rig.image, &rig.bias);
    let submitted = module.submit(&[image], outputs);
    assert_fails(submitted, InvalidArgument, &["2 input", "has 1"]);
    let submitted = module.submit(&[image, bias], &mut outputs[..1]);
    assert_fails(submitted, InvalidArgument, &["2 output", "has 1"]);
    let submitted = module.submit(&[bias, image], outputs);
    assert_fails(submitted, InvalidArgument, &["takes 64", "has 32"]);
    let submitted = module.submit(&[image, &other.bias], outputs);
    assert_fails(submitted, WrongDevice, &["input 1", "another module"]);
    assert_fails(sci::import(module, 32, 8), InvalidArgument, &["aligned"]);
    assert_fails(sci::import(module, 0, 0), InvalidArgument, &["empty"]);

    // SAFETY: null is refused.
    unsafe {
        let filled = fill_signal_attributes(std::ptr::null_mut());
        assert_fails(filled, InvalidArgument, &["null"]);
        let loaded = Device::new(0)?.load(network::loadable(), Object(0));
        assert_fails(loaded, InvalidArgument, &["null"]);
    }
    // The double complains when the test's own null object is freed.
    let complaint = double::take_complaint();
    assert_eq!(complaint, Some("the NvSci object is not live"));
    Ok(())
}

fn a_failed_task_fails_the_read() -> Outcome {
    let mut rig = Rig::new()?;
    (rig.module.engine()).set_task_timeout(Duration::from_millis(1))?;
    rig.submit()?;
    assert_fails(rig.scores.read(), TaskFailed, &["Tensor::read", "Timeout"]);
    assert_fails(sci::import(&rig.module, 32, 0), TaskFailed, &["import"]);
    // Unregistering reports the failure too, so the six NvSci objects are not known to be free.
    drop(rig);
    double::assert_settles_at(6);
    Ok(())
}

fn a_later_task_does_not_change_how_one_ended() -> Outcome {
    let mut rig = Rig::new()?;
    let import = |bytes| sci::import(&rig.module, bytes, 0);
    let (mut scores, mut best) = (import(32)?, import(48)?);
    (rig.module.engine()).set_task_timeout(Duration::from_millis(1))?;
    rig.submit()?;
    assert_fails(rig.scores.read(), TaskFailed, &[]);
    (rig.module.engine()).set_task_timeout(Duration::from_secs(30))?;
    (rig.module).submit(&[&rig.image, &rig.bias], &mut [&mut scores, &mut best])?;
    assert_eq!(values(&scores)?, expected(0));
    assert_fails(rig.best.read(), TaskFailed, &[]);
    Ok(())
}

fn what_a_failed_task_wrote_is_refused_until_it_is_written_again() -> Outcome {
    let mut rig = Rig::new()?;
    let import = |bytes| sci::import(&rig.module, bytes, 0);
    let (mut scores, mut best) = (import(32)?, import(48)?);
    (rig.module.engine()).set_task_timeout(Duration::from_millis(1))?;
    rig.submit()?;
    (rig.module.engine()).set_task_timeout(Duration::from_secs(30))?;
    let outputs = &mut [&mut scores, &mut best];
    let submitted = rig.module.submit(&[&rig.image, &rig.scores], outputs);
    assert_fails(submitted, TaskFailed, &["submit", "Timeout"]);

    double::fail_next_submission(cudlaStatus::cudlaErrorOutOfResources);
    assert_fails(rig.submit(), OutOfResources, &[]);
    assert_fails(rig.scores.read(), TaskFailed, &[]);
    rig.submit()?;
    assert_eq!(values(&rig.scores)?, expected(0));
    Ok(())
}

fn a_fence_that_panics_when_dropped_leaves_no_task_unknown() -> Outcome {
    let mut rig = Rig::new()?;
    // The third submission releases the first one's fence.
    rig.submit()?;
    rig.submit()?;
    rig.scores.write()?.fill(0);
    sci::NEXT_FENCE_DROP_PANICS.store(true, SeqCst);
    double::hold(true);
    assert!(catch_unwind(AssertUnwindSafe(|| rig.submit())).is_err());
    let seen = release_during(|| values(&rig.scores))?;
    double::pause();
    assert_eq!(values(&rig.scores)?, seen);
    Ok(())
}

fn a_failed_wait_puts_the_tensors_out_of_reach_and_leaks() -> Outcome {
    let mut rig = Rig::new()?;
    rig.submit()?;
    sci::WAITS_FAIL.store(true, SeqCst);
    assert_fails(rig.scores.read(), CompletionUnknown, &["timed out"]);
    sci::WAITS_FAIL.store(false, SeqCst);
    assert_fails(rig.image.write(), CompletionUnknown, &["timed out"]);
    assert_fails(rig.submit(), CompletionUnknown, &["timed out"]);
    drop(rig);
    double::assert_settles_at(Rig::OBJECTS);
    Ok(())
}

fn a_failed_submission_leaks_unless_it_is_a_refusal() -> Outcome {
    let mut rig = Rig::new()?;
    double::fail_next_submission(cudlaStatus::cudlaErrorOutOfResources);
    assert_fails(rig.submit(), OutOfResources, &["cudlaSubmitTask"]);
    assert_eq!(values(&rig.scores)?, [0; 16]);

    double::fail_next_submission(cudlaStatus::cudlaErrorOs);
    assert_fails(rig.submit(), Vendor, &["cudlaErrorOs"]);
    assert_fails(rig.scores.read(), CompletionUnknown, &["cudlaErrorOs"]);
    drop(rig);
    double::assert_settles_at(Rig::OBJECTS);
    Ok(())
}
