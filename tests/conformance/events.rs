//! Tests events: recording, waiting and timing.

use std::time::Duration;

use gpu_rt::EventOptions;

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, pause};

cases! {
    an_event_without_a_time_gives_none,
    ; alone:
    an_event_moves_each_time_that_it_is_recorded,
    an_event_completes_with_its_work_and_times_it,
    a_stream_can_wait_for_an_event,
    an_event_outlives_its_stream,
    synchronizing_the_device_waits_for_dropped_streams,
    a_thread_that_waits_for_an_event_holds_up_no_other,
}

fn an_event_completes_with_its_work_and_times_it(f: &Fixture) -> Outcome {
    let start = f.stream.record_event()?;
    start.synchronize()?;
    let gate = f.gate(&f.stream)?;
    let end = f.stream.record_event()?;
    assert!(start.is_complete()? && !end.is_complete()?);
    gate.open();
    let elapsed = end.elapsed_since(&start)?;
    assert!(end.is_complete()?);
    // The gate stays shut for 50 ms to 20 s. These loose bounds catch a wrong unit of time.
    assert!(
        Duration::from_millis(40) < elapsed && elapsed < Duration::from_secs(30),
        "{elapsed:?}"
    );
    assert_invalid(start.elapsed_since(&end), &["after"]);
    Ok(())
}

fn a_stream_can_wait_for_an_event(f: &Fixture) -> Outcome {
    let other = f.device.stream()?;
    let gate = f.gate(&f.stream)?;
    other.wait_event(&f.stream.record_event()?)?;
    let behind = other.record_event()?;
    pause();
    assert!(!behind.is_complete()?);
    gate.open();
    other.synchronize()?;
    assert!(behind.is_complete()?);
    Ok(())
}

fn synchronizing_the_device_waits_for_dropped_streams(f: &Fixture) -> Outcome {
    let other = f.device.stream()?;
    let gate = f.gate(&other)?;
    let end = other.record_event()?;
    drop(other);
    assert!(gate.open_during(|| f.device.synchronize().and_then(|()| end.is_complete()))?);
    Ok(())
}

fn an_event_outlives_its_stream(f: &Fixture) -> Outcome {
    let event = f.device.stream()?.record_event()?;
    f.device.synchronize()?;
    f.device.trim()?;
    assert!(event.is_complete()?);
    f.stream.wait_event(&event)?;
    f.stream.record_event()?.elapsed_since(&event)?;
    Ok(())
}

fn an_event_without_a_time_gives_none(f: &Fixture) -> Outcome {
    let (timed, unrecorded) = (f.stream.record_event()?, f.device.event()?);
    let untimed = f.device.event_with(EventOptions::new().without_timing())?;
    f.stream.record(&untimed)?;
    f.stream.wait_event(&unrecorded)?;
    unrecorded.synchronize()?;
    assert!(unrecorded.is_complete()?);
    for event in [&untimed, &unrecorded] {
        assert_invalid(event.elapsed_since(&timed), &["timing", "recorded"]);
    }
    f.stream.record(&unrecorded)?;
    unrecorded.elapsed_since(&timed)?;
    Ok(())
}

fn an_event_moves_each_time_that_it_is_recorded(f: &Fixture) -> Outcome {
    let (options, other) = (EventOptions::new(), f.device.stream()?);
    for options in [options, options.sleeping(), options.without_timing()] {
        let (event, follower) = (f.device.event_with(options)?, f.device.stream()?);
        let gate = f.gate(&f.stream)?;
        f.stream.record(&event)?;
        follower.wait_event(&event)?;
        let followed = follower.record_event()?;
        assert!(!event.is_complete()?);
        other.record(&event)?;
        event.synchronize()?;
        assert!(event.is_complete()? && !followed.is_complete()?);
        gate.open();
        followed.synchronize()?;
    }
    Ok(())
}

fn a_thread_that_waits_for_an_event_holds_up_no_other(f: &Fixture) -> Outcome {
    let (other, gate) = (f.device.stream()?, f.gate(&f.stream)?);
    let event = f.stream.record_event()?;
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| event.synchronize());
        pause();
        assert!(!event.is_complete()?);
        other.wait_event(&event)?;
        gate.open();
        Ok(waiter.join().unwrap()?)
    })
}
