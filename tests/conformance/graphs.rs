//! Tests capturing and replaying graphs, and what a graph keeps alive.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_capture_error, random, stepped};

cases! {
    work_runs_at_each_replay_and_not_before,
    a_graph_owns_its_uploads_buffers_and_module,
    a_buffer_made_in_a_capture_is_valid_at_once,
    what_is_uploaded_once_is_not_a_step,
    what_cannot_be_captured_is_refused_by_name,
    a_capture_ends_cleanly_on_error_and_on_panic,
    other_threads_and_streams_stay_ordinary,
    an_empty_graph_replays,
    empty_graphs_can_be_children,
    a_buffer_is_used_before_during_and_after_and_either_drops_first,
    ; alone:
    a_thousand_temporaries_take_room_for_a_few,
    a_replay_is_ordered_like_other_work,
    a_long_graph_needs_no_large_stack,
}

fn work_runs_at_each_replay_and_not_before(f: &Fixture) -> Outcome {
    let (step, mut expected) = (f.step()?, random(1000, 1));
    let mut x = f.stream.upload(&expected)?;
    let clone = f.stream.clone();
    let graph = f.stream.capture(|s| {
        step.in_place(s, x.view_mut(), 1)?;
        step.in_place(&clone, x.view_mut(), 2)
    })?;
    for add in 0..3 {
        assert_eq!(f.stream.download(&x)?, expected);
        f.stream.replay(&graph)?;
        step.in_place(&f.stream, x.view_mut(), add)?;
        expected = stepped(&stepped(&stepped(&expected, 1), 2), add);
    }
    drop(graph);
    assert_eq!(f.stream.download(&x)?, expected);
    Ok(())
}

fn a_graph_owns_its_uploads_buffers_and_module(f: &Fixture) -> Outcome {
    for len in [100, MIB] {
        let (step, mut values, mut result) = (f.step()?, random(len, 1), f.stream.zeroed(len)?);
        let expected = stepped(&stepped(&values, 1), 2);
        let mut scratch = f.stream.zeroed(len)?;
        let graph = f.stream.capture(|s| {
            step.run(s, &s.upload(&values)?, &mut scratch, 1, len)?;
            step.run(s, &scratch, &mut result, 2, len)
        })?;
        values.fill(0);
        drop((step, scratch));
        for _ in 0..2 {
            f.device.trim()?;
            let bystanders = [f.stream.upload(&values)?, f.stream.upload(&values)?];
            f.stream.fill(&mut result, 0)?;
            f.stream.replay(&graph)?;
            assert!(f.stream.download(&result)? == expected);
            for bystander in &bystanders {
                assert!(f.stream.download(bystander)? == values);
            }
        }
    }
    Ok(())
}

fn a_buffer_made_in_a_capture_is_valid_at_once(f: &Fixture) -> Outcome {
    let step = f.step()?;
    drop(f.stream.upload(&[u32::MAX; 1000])?);
    let (graph, (mut zeros, ones)) = f.stream.capture_returning(|s| {
        let (mut zeros, ones) = (s.zeroed(100)?, s.upload(&[1_u32; 100])?);
        step.in_place(s, zeros.view_mut(), 5)?;
        Ok::<_, gpu_rt::Error>((zeros, ones))
    })?;
    assert_eq!(
        (f.stream.download(&zeros)?, f.stream.download(&ones)?),
        (vec![0; 100], vec![1; 100])
    );
    f.stream.fill(&mut zeros, 9)?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&zeros)?, [5; 100]);
    Ok(())
}

fn what_is_uploaded_once_is_not_a_step(f: &Fixture) -> Outcome {
    for len in [3, MIB] {
        let (step, values, mut out) = (f.step()?, random(len, 1), f.stream.zeroed(len)?);
        let (graph, mut kept) = f.stream.capture_returning(|s| {
            // The constant must not take the dropped buffer's memory, nor lend its own to the next.
            drop(s.zeroed::<u32>(len)?);
            step.run(s, &s.upload_once(&values)?, &mut out, 1, len)?;
            s.fill(&mut s.zeroed::<u32>(len)?, 9)?;
            let mut kept = s.upload_once(&[1])?;
            step.in_place(s, kept.view_mut(), 1).map(|()| kept)
        })?;
        assert_eq!(graph.step_count(), 5);
        for expected in [4, 13] {
            f.stream.fill(&mut out, 0)?;
            f.stream.replay(&graph)?;
            assert!(f.stream.download(&out)? == stepped(&values, 1));
            assert_eq!(f.stream.download(kept.view_mut())?, [expected]);
        }
    }
    Ok(())
}

fn what_cannot_be_captured_is_refused_by_name(f: &Fixture) -> Outcome {
    let (mut x, mut pinned) = (f.stream.zeroed::<u32>(4)?, f.device.zeroed_pinned(4)?);
    let event = f.stream.record_event()?;
    let graph = f.stream.capture(|s| {
        s.fill(&mut x, 3)?;
        assert_capture_error(s.download(&x), &["Stream::download"]);
        assert_capture_error(s.copy(&x, &mut [0; 4]), &["download"]);
        assert_capture_error(s.synchronize(), &["Stream::synchronize"]);
        assert_capture_error(f.device.synchronize(), &["Device::synchronize"]);
        assert_capture_error(s.wait_event(&event), &["event"]);
        assert_capture_error(s.is_idle(), &["Stream::is_idle"]);
        assert_capture_error(s.capture(|_| Ok(())), &["another capture"]);
        s.copy(&x, &mut pinned)?;
        assert_capture_error(pinned.read(), &["pinned"]);
        Ok(())
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(*pinned.read()?, [3; 4]);
    Ok(())
}

fn a_capture_ends_cleanly_on_error_and_on_panic(f: &Fixture) -> Outcome {
    let (mut x, mut escaped) = (f.stream.zeroed::<u32>(4)?, None);
    let failed = f.stream.capture_returning(|s| -> Outcome {
        escaped = Some(s.upload(&[7_u32; 4])?);
        s.fill(&mut x, 1)?;
        Err("my own error".into())
    });
    assert_eq!(failed.unwrap_err().to_string(), "my own error");
    let panicking = || {
        f.stream.capture(|s| {
            s.fill(&mut x, 2)?;
            std::panic::resume_unwind(Box::new(()))
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());

    assert_eq!(
        (f.stream.download(&x)?, f.stream.download(escaped.unwrap())?),
        (vec![0; 4], vec![7; 4])
    );
    f.stream.replay(&f.stream.capture(|s| s.fill(&mut x, 3))?)?;
    assert_eq!(f.stream.download(&x)?, [3; 4]);
    Ok(())
}

fn other_threads_and_streams_stay_ordinary(f: &Fixture) -> Outcome {
    let (step, other, mut x) = (f.step()?, f.device.stream()?, f.stream.upload(&[1; 4])?);
    let graph = f.stream.capture(|s| {
        step.in_place(s, x.view_mut(), 1)?;
        let meddle = || {
            let values: Vec<u32> = random(MIB, 1);
            assert!(f.stream.download(&f.stream.upload(&values)?)? == values);
            drop(f.module()?);
            f.device.trim()?;
            f.device.synchronize()
        };
        std::thread::scope(|scope| scope.spawn(meddle).join().unwrap())?;
        assert_eq!(other.download(&x)?, [1; 4]);
        step.in_place(s, x.view_mut(), 2)
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, [14; 4]);
    Ok(())
}

fn an_empty_graph_replays(f: &Fixture) -> Outcome {
    let mut empty = f.stream.zeroed::<u8>(0)?;
    f.stream
        .replay(&f.stream.capture(|s| s.fill(&mut empty, 1))?)?;
    assert!(f.stream.download(&empty)?.is_empty());
    Ok(())
}

fn empty_graphs_can_be_children(f: &Fixture) -> Outcome {
    let mut buffer = f.stream.zeroed::<u32>(2)?;
    let empty = f.stream.capture(|_| Ok(()))?;
    let hollow = f.stream.capture(|s| s.replay(&empty))?;
    let parent = f.stream.capture(|s| {
        s.replay(&empty)?;
        s.fill(&mut buffer, 1)?;
        s.replay(&hollow)?;
        s.replay(&empty)?;
        s.fill(buffer.slice_mut(1..)?, 2)
    })?;
    f.stream.replay(&hollow)?;
    f.stream.replay(&parent)?;
    assert_eq!(f.stream.download(&buffer)?, [1, 2]);
    Ok(())
}

fn a_thousand_temporaries_take_room_for_a_few(f: &Fixture) -> Outcome {
    // Each temporary is 4 MiB, of which the kernels use the start, to keep the case quick.
    const USED: usize = 1000;
    let step = f.step()?;
    let (mut input, mut output) = (f.stream.zeroed(USED)?, f.stream.zeroed(USED)?);
    let before = f.device.memory_stats()?.reserved_bytes;
    let graph = f.stream.capture(|s| {
        let mut last = s.zeroed(MIB)?;
        s.copy(&input, last.slice_mut(..USED)?)?;
        for add in 0..1000 {
            // SAFETY: only the part that the kernel writes is read.
            let mut next = unsafe { s.uninit(MIB)? };
            step.run(s, &last, &mut next, add, USED)?;
            last = next;
        }
        s.copy(last.slice(..USED)?, &mut output)
    })?;
    assert_eq!(
        f.device.memory_stats()?.peak_reserved_bytes - before,
        2 * 4 * MIB
    );

    for seed in 0..3 {
        let values = random(USED, seed);
        f.stream.copy(&values, &mut input)?;
        f.stream.replay(&graph)?;
        assert_eq!(
            f.stream.download(&output)?,
            (0..1000).fold(values, |v, add| stepped(&v, add))
        );
    }
    drop(graph);
    f.device.trim()?;
    assert_eq!(f.device.memory_stats()?.reserved_bytes, before);
    Ok(())
}

fn a_replay_is_ordered_like_other_work(f: &Fixture) -> Outcome {
    let (step, middle, last) = (f.step()?, f.device.stream()?, f.device.stream()?);
    let (mut x, mut y) = (f.stream.zeroed(10)?, f.stream.zeroed(10)?);
    let graph = f.stream.capture(|s| step.run(s, &x, &mut y, 1, 10))?;
    middle.replay(&graph)?;
    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut x, 2)?;
    middle.replay(&graph)?;
    last.fill(&mut x, 9)?;
    assert_eq!(gate.open_during(|| last.download(&y))?, [7; 10]);
    Ok(())
}

fn a_long_graph_needs_no_large_stack(f: &Fixture) -> Outcome {
    const STEPS: u32 = 20_000;
    let (step, mut x) = (f.step()?, f.stream.zeroed(1)?);
    let record = || {
        f.stream
            .capture(|s| (0..STEPS).try_for_each(|add| step.in_place(s, x.view_mut(), add)))
    };
    let graph = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(512 << 10);
        thread.spawn_scoped(scope, record).unwrap().join().unwrap()
    })?;
    f.stream.replay(&graph)?;
    let expected = (0..STEPS).fold(vec![0], |x, add| stepped(&x, add));
    assert_eq!(f.stream.download(&x)?, expected);
    Ok(())
}

fn a_buffer_is_used_before_during_and_after_and_either_drops_first(f: &Fixture) -> Outcome {
    let (step, other) = (f.step()?, f.device.stream()?);
    for graph_drops_first in [false, true] {
        let (mut x, mut result) = (f.stream.upload(&[1])?, f.stream.zeroed(1)?);
        step.in_place(&other, x.view_mut(), 1)?;
        let graph = f.stream.capture(|s| step.run(s, &x, &mut result, 2, 1))?;
        step.in_place(&other, x.view_mut(), 3)?;
        if graph_drops_first {
            f.stream.replay(&graph)?;
            drop(graph);
            other.fill(&mut x, 0)?;
        } else {
            drop(x);
            f.device.trim()?;
            f.stream.replay(&graph)?;
        }
        assert_eq!(other.download(&result)?, [47]);
    }
    Ok(())
}
