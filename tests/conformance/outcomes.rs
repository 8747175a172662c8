//! Tests `Stream::foreign_fallible`: another library's work that can fail after it is queued.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use gpu_rt::ErrorKind::FailedWork;
use gpu_rt::{Access, CpuOptions, Device, Result, Stream};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_capture_error, assert_fails, assert_invalid, comes_true};

cases! {
    a_failure_reaches_what_is_written_until_that_is_overwritten,
    work_can_depend_on_the_inputs_of_other_work,
    an_outcome_serves_one_call_outside_a_capture,
    ; alone:
    it_is_asked_only_after_the_work_and_is_then_let_go,
    a_call_that_fails_to_follow_it_does_not_have_it_asked_early,
    a_call_that_fails_has_overwritten_nothing,
    what_it_holds_may_call_a_device_or_panic_as_it_is_dropped,
}

fn good() -> gpu_rt::Outcome {
    gpu_rt::Outcome::new(|| Ok::<(), &str>(()))
}

fn bad() -> gpu_rt::Outcome {
    gpu_rt::Outcome::new(|| Err("it diverged"))
}

fn queue(stream: &Stream, accesses: &[Access<'_>], outcome: &gpu_rt::Outcome) -> Result<()> {
    // SAFETY: the closure queues no work.
    unsafe { stream.foreign_fallible(accesses, outcome, |_, _| ()) }
}

fn a_failure_reaches_what_is_written_until_that_is_overwritten(f: &Fixture) -> Outcome {
    let (other, stream) = (f.device.stream()?, &f.stream);
    let [input, output, next] = [
        stream.upload(&[1])?,
        stream.upload(&[2])?,
        stream.upload(&[3])?,
    ];
    queue(
        stream,
        &[Access::read(&input), Access::write(&output)],
        &bad(),
    )?;
    queue(
        &other,
        &[Access::read(&output), Access::overwrite(&next)],
        &good(),
    )?;
    queue(stream, &[Access::write(&output)], &good())?;
    stream.synchronize()?;
    assert_eq!(other.download(&input)?, [1]);
    for spoiled in [&output, &next] {
        assert_fails(other.download(spoiled), FailedWork, &["it diverged"]);
        queue(
            stream,
            &[Access::read(&input), Access::overwrite(spoiled)],
            &good(),
        )?;
        other.download(spoiled)?;
    }
    let panicking = gpu_rt::Outcome::new(|| -> Result<()> { resume_unwind(Box::new("no idea")) });
    queue(stream, &[Access::write(&input)], &panicking)?;
    assert_fails(other.download(&input), FailedWork, &["no idea"]);
    Ok(())
}

fn work_can_depend_on_the_inputs_of_other_work(f: &Fixture) -> Outcome {
    let (sent, received) = (f.stream.zeroed::<u8>(1)?, f.stream.zeroed::<u8>(1)?);
    for (source, is_good) in [(good(), true), (bad(), false)] {
        let (sending, receiving) = (good(), good());
        receiving.include_inputs_of(&sending);
        queue(&f.stream, &[Access::overwrite(&sent)], &source)?;
        queue(&f.stream, &[Access::read(&sent)], &sending)?;
        queue(&f.stream, &[Access::overwrite(&received)], &receiving)?;
        assert_eq!(f.stream.download(&received).is_ok(), is_good);
    }
    Ok(())
}

fn an_outcome_serves_one_call_outside_a_capture(f: &Fixture) -> Outcome {
    let outcome = good();
    let captured = f.stream.capture(|s| queue(s, &[], &outcome));
    assert_capture_error(captured, &["can fail"]);
    queue(&f.stream, &[], &outcome)?;
    assert_invalid(queue(&f.stream, &[], &outcome), &["each call"]);
    Ok(())
}

fn it_is_asked_only_after_the_work_and_is_then_let_go(f: &Fixture) -> Outcome {
    let (output, was_asked) = (f.stream.zeroed::<u8>(1)?, Arc::new(AtomicBool::new(false)));
    let (gate, flag) = (f.gate(&f.stream)?, Arc::clone(&was_asked));
    let outcome = gpu_rt::Outcome::new(move || {
        flag.store(true, SeqCst);
        Ok::<(), &str>(())
    });
    queue(&f.stream, &[Access::write(&output)], &outcome)?;
    crate::support::pause();
    assert!(!was_asked.load(SeqCst));
    gate.open();
    assert!(comes_true(|| Arc::strong_count(&was_asked) == 1));
    assert!(was_asked.load(SeqCst));
    Ok(())
}

fn a_call_that_fails_to_follow_it_does_not_have_it_asked_early(f: &Fixture) -> Outcome {
    let lost = f.fresh_cpu(CpuOptions::new())?;
    let (other, mut orphan) = (f.device.stream()?, f.device.zeroed_pinned::<u32>(1)?);
    let (output, target) = (f.stream.zeroed::<u32>(1)?, f.stream.zeroed::<u32>(1)?);
    let trap = lost.set_trap()?;
    lost.stream.fill(&mut orphan, 1)?;
    trap.spring();
    assert!(lost.stream.synchronize().is_err());

    let (gate, has_run) = (f.gate(&other)?, Arc::new(AtomicBool::new(false)));
    let seen = Arc::clone(&has_run);
    let outcome = gpu_rt::Outcome::new(move || match seen.load(SeqCst) {
        true => Err("it diverged"),
        false => Ok(()),
    });
    // SAFETY: the task touches no device's memory.
    unsafe {
        other.foreign_fallible(&[Access::write(&output)], &outcome, |raw, _| {
            raw.enqueue_on_cpu(move || has_run.store(true, SeqCst))
        })??;
    }
    let accesses = [
        Access::read(&orphan),
        Access::read(&output),
        Access::write(&target),
    ];
    assert!(f.stream.declare(&accesses).is_err());
    assert_fails(f.stream.download(&target), FailedWork, &["the call"]);
    gate.open();
    assert_fails(other.download(&output), FailedWork, &["it diverged"]);
    Ok(())
}

fn a_call_that_fails_has_overwritten_nothing(f: &Fixture) -> Outcome {
    let mut output = f.stream.zeroed::<u8>(1)?;
    queue(&f.stream, &[Access::write(&output)], &bad())?;
    let twice = [Access::overwrite(&output); 2];
    // SAFETY: the closure queues no work.
    let call = || unsafe { f.stream.foreign(&twice, |_, _| resume_unwind(Box::new(()))) };
    assert!(catch_unwind::<_, Result<()>>(AssertUnwindSafe(call)).is_err());
    assert_fails(f.stream.download(&output), FailedWork, &["it diverged"]);
    f.stream.fill(&mut output, 1)?;
    assert_eq!(f.stream.download(&output)?, [1]);
    Ok(())
}

fn what_it_holds_may_call_a_device_or_panic_as_it_is_dropped(f: &Fixture) -> Outcome {
    struct Unruly(Device, Arc<AtomicBool>);
    impl Drop for Unruly {
        fn drop(&mut self) {
            self.1.store(self.0.trim().is_err(), SeqCst);
            resume_unwind(Box::new("as it was dropped"));
        }
    }
    let was_refused = Arc::new(AtomicBool::new(false));
    let held = Unruly(f.device.clone(), Arc::clone(&was_refused));
    let outcome = gpu_rt::Outcome::new(move || Ok::<_, &str>(_ = &held));
    queue(&f.stream, &[], &outcome)?;
    assert!(comes_true(|| was_refused.load(SeqCst)));
    Ok(f.device.trim()?)
}
