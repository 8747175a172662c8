use std::time::Duration;

use gpu_rt::ErrorKind;

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_fails, pause};

cases! {
    ; alone:
    an_event_completes_with_its_work_and_times_it,
    a_stream_can_wait_for_an_event,
    an_event_outlives_its_stream,
    synchronizing_the_device_waits_for_dropped_streams,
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
    // The gate stays shut for 50 ms, and for 20 s at the most: the bounds check the unit.
    assert!(
        Duration::from_millis(40) < elapsed && elapsed < Duration::from_secs(30),
        "{elapsed:?}"
    );
    assert_fails(
        start.elapsed_since(&end),
        ErrorKind::InvalidArgument,
        &["after"],
    );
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
