//! Tests the kinds of stream, their priorities and their flags.

use gpu_rt::{BackendKind, Feature, Stream, StreamOptions};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, pause};

cases! {
    every_kind_of_stream_works_and_is_ordered_by_memory,
    priorities_are_checked_and_survive_reuse,
    the_driver_gets_the_priority_and_flags,
    each_thread_has_a_stream_of_its_own,
    ; alone:
    a_stream_tells_whether_it_is_idle,
    only_blocking_streams_take_turns_with_the_legacy_one,
}

fn every_kind_of_stream_works_and_is_ordered_by_memory(f: &Fixture) -> Outcome {
    let urgent = StreamOptions::new().priority(*f.device.stream_priorities()?.start());
    let streams = [
        f.device.legacy_stream()?,
        f.device.thread_stream()?,
        f.device.stream_with(urgent)?,
        f.device.stream_with(urgent.blocking())?,
    ];
    assert_eq!(
        streams.each_ref().map(Stream::is_blocking),
        [true, false, false, true]
    );
    let (step, mut x, mut expected) = (f.step()?, streams[0].upload(&[1])?, 1);
    for (add, stream) in (0..).zip(&streams) {
        step.in_place(stream, x.view_mut(), add)?;
        stream.replay(&stream.capture(|s| step.in_place(s, x.view_mut(), 1))?)?;
        expected = 3 * (3 * expected + add) + 1;
    }
    assert_eq!(streams[0].download(&x)?, [expected]);
    assert!(streams[0] == f.device.legacy_stream()? && streams[0] != streams[1]);
    Ok(())
}

fn priorities_are_checked_and_survive_reuse(f: &Fixture) -> Outcome {
    let valid = f.device.stream_priorities()?;
    assert!(valid.contains(&0));
    assert_eq!(
        valid.start() < valid.end(),
        f.device.supports(Feature::StreamPriorities)
    );
    for priority in valid.clone().chain(valid.clone()) {
        for options in [StreamOptions::new(), StreamOptions::new().blocking()] {
            let stream = f.device.stream_with(options.priority(priority))?;
            assert_eq!(
                (stream.priority(), stream.is_blocking()),
                (priority, options != StreamOptions::new())
            );
        }
    }
    f.need(Feature::StreamPriorities)?;
    for priority in [valid.start() - 1, valid.end() + 1] {
        assert_invalid(
            f.device
                .stream_with(StreamOptions::new().priority(priority)),
            &[&format!("{valid:?}")],
        );
    }
    Ok(())
}

fn the_driver_gets_the_priority_and_flags(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cuda, "it asks CUDA's driver")?;
    let driver = cuda_runtime_sys::driver::Driver::load()?;
    for (options, expected) in [
        (StreamOptions::new().priority(-2), (-2, 1)),
        (StreamOptions::new().blocking(), (0, 0)),
    ] {
        let mut found = (9, 9);
        // SAFETY: the closure queues no work, and the pointers are to live values.
        unsafe {
            f.device.stream_with(options)?.foreign(&[], |raw, _| {
                driver.cuStreamGetPriority(raw.as_raw().cast(), &mut found.0)?;
                driver.cuStreamGetFlags(raw.as_raw().cast(), &mut found.1)
            })??;
        }
        assert_eq!(found, expected);
    }
    Ok(())
}

fn each_thread_has_a_stream_of_its_own(f: &Fixture) -> Outcome {
    let device = f.device.clone();
    let theirs = std::thread::spawn(move || device.thread_stream())
        .join()
        .unwrap()?;
    assert!(
        f.device.thread_stream()? == f.device.thread_stream()?
            && theirs != f.device.thread_stream()?
    );
    assert_eq!(theirs.download(theirs.upload(&[1, 2])?)?, [1, 2]);
    Ok(())
}

fn a_stream_tells_whether_it_is_idle(f: &Fixture) -> Outcome {
    assert!(f.stream.is_idle()?);
    let gate = f.gate(&f.stream)?;
    assert!(!f.stream.is_idle()? && f.device.stream()?.is_idle()?);
    gate.open();
    f.stream.synchronize()?;
    assert!(f.stream.is_idle()?);
    Ok(())
}

fn only_blocking_streams_take_turns_with_the_legacy_one(f: &Fixture) -> Outcome {
    let (legacy, blocking) = (
        f.device.legacy_stream()?,
        f.device.stream_with(StreamOptions::new().blocking())?,
    );
    let step = f.step()?;
    for (held, waiting, free) in [
        (&legacy, &blocking, &f.stream),
        (&blocking, &legacy, &f.stream),
    ] {
        let (mut x, mut y) = (f.stream.zeroed(1)?, f.stream.zeroed(1)?);
        f.stream.synchronize()?;
        let gate = f.gate(held)?;
        step.in_place(waiting, x.view_mut(), 1)?;
        let done = waiting.record_event()?;
        step.in_place(free, y.view_mut(), 2)?;
        free.synchronize()?;
        pause();
        assert!(!done.is_complete()?);
        gate.open();
        assert_eq!((free.download(&x)?, free.download(&y)?), (vec![1], vec![2]));
    }
    Ok(())
}
