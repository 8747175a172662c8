//! Tests that gpu-rt orders work across streams and threads by the memory that it accesses.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use gpu_rt::{Access, Launch, Result};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, random, stepped};

cases! {
    random_programs_on_many_streams_match_a_sequential_model,
    operations_from_many_threads_are_atomic,
    ; alone:
    no_wait_is_lost_to_a_replay_from_another_thread,
    a_read_waits_for_a_write_on_another_stream,
    a_write_waits_for_every_reader,
    reads_and_disjoint_writes_do_not_wait_for_each_other,
    after_one_crossing_a_stream_waits_for_the_use_alone,
    many_ranges_stay_ordered,
    reused_memory_does_not_overtake_another_stream,
    a_dropped_streams_work_is_seen,
    staged_transfers_take_their_place,
    a_large_upload_prefers_an_idle_block,
    no_drop_waits_for_the_device,
    a_dropped_module_stays_until_its_kernels_have_run,
}

const RACE_TIME: Duration = Duration::from_secs(2);

fn random_programs_on_many_streams_match_a_sequential_model(f: &Fixture) -> Outcome {
    const LEN: usize = 40_000;
    let (step, mut rng) = (f.step()?, fastrand::Rng::with_seed(7));
    let mut streams = (0..4)
        .map(|_| f.device.stream())
        .collect::<Result<Vec<_>>>()?;
    let mut model: Vec<Vec<u32>> = (0..5).map(|seed| random(LEN, seed)).collect();
    let mut buffers = model
        .iter()
        .map(|values| f.stream.upload(values))
        .collect::<Result<Vec<_>>>()?;
    for turn in 0..3000 {
        let stream = &mut streams[rng.usize(..4)];
        let a = rng.usize(..5);
        let b = (a + rng.usize(1..5)) % 5;
        let len = rng.usize(..LEN / 2);
        let [from, to] = [(); 2]
            .map(|()| rng.usize(..LEN - len))
            .map(|start| start..start + len);
        let [source, target] = buffers.get_disjoint_mut([a, b])?;
        let read = model[a][from.clone()].to_vec();
        let written = match rng.usize(..20) {
            0..8 => {
                step.run(
                    stream,
                    source.slice(from)?,
                    target.slice_mut(to.clone())?,
                    turn,
                    len,
                )?;
                stepped(&read, turn)
            }
            8..12 => {
                stream.copy(source.slice(from)?, target.slice_mut(to.clone())?)?;
                read
            }
            12..14 => {
                let values = random(len, turn.into());
                stream.copy(&values, target.slice_mut(to.clone())?)?;
                values
            }
            14 => {
                stream.fill(target.slice_mut(to.clone())?, turn)?;
                vec![turn; len]
            }
            15..18 => {
                let mut moved = stream.zeroed(LEN)?;
                stream.copy(&*source, &mut moved)?;
                *source = moved;
                continue;
            }
            18 => {
                *stream = f.device.stream()?;
                continue;
            }
            _ => {
                assert!(stream.download(source.slice(from)?)? == read, "turn {turn}");
                continue;
            }
        };
        model[b][to].copy_from_slice(&written);
    }
    for (buffer, values) in buffers.iter().zip(model) {
        assert!(f.stream.download(buffer)? == values);
    }
    Ok(())
}

fn operations_from_many_threads_are_atomic(f: &Fixture) -> Outcome {
    const LEN: usize = MIB / 2;
    let (step, a, b) = (
        f.step()?,
        f.stream.zeroed::<u32>(LEN)?,
        f.stream.zeroed::<u32>(LEN)?,
    );
    std::thread::scope(|scope| {
        for (first, second) in [(&a, &b), (&b, &a), (&a, &b), (&b, &a)] {
            let (step, stream) = (&step, f.device.stream().unwrap());
            scope.spawn(move || {
                for _ in 0..10 {
                    let (address, accesses) = (
                        first.address(),
                        [Access::write(first), Access::read(second)],
                    );
                    let arguments = (address as *const u32, address as *mut u32, 1, LEN as u32);
                    // SAFETY: each thread touches one element of the buffer that is declared.
                    unsafe {
                        stream
                            .launch_declaring(&step.0, Launch::over(LEN), arguments, &accesses)
                            .unwrap()
                    };
                    let seen = stream.download(second).unwrap();
                    assert!(
                        seen.iter().all(|&value| value == seen[0]),
                        "a download saw half of a kernel"
                    );
                }
            });
        }
    });
    let expected = (0..20)
        .fold(vec![0], |values, _| stepped(&values, 1))
        .repeat(LEN);
    assert!(f.stream.download(&a)? == expected && f.stream.download(&b)? == expected);
    Ok(())
}

/// If one thread makes a stream wait for an event while another replays a graph on that stream,
/// NVIDIA's driver 580 loses about one wait in a thousand. So gpu-rt must serialise the two calls.
fn no_wait_is_lost_to_a_replay_from_another_thread(f: &Fixture) -> Outcome {
    let (step, producer, end) = (f.step()?, f.device.stream()?, Instant::now() + RACE_TIME);
    let turns = || (1..).take_while(move |_| Instant::now() < end);
    let replay = || -> Result<()> {
        let (own, source) = (f.device.stream()?, f.stream.zeroed::<u32>(1)?);
        let mut target = f.stream.zeroed::<u32>(1)?;
        let graph =
            own.capture(|own| step.run(own, source.slice(..)?, target.slice_mut(..)?, 1, 1))?;
        for _ in turns() {
            f.stream.replay(&graph)?;
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    };
    let wait_by_memory = || -> Result<()> {
        let mut written = f.device.pinned_from(&[0_u32])?;
        let mut copy = f.stream.zeroed::<u32>(1)?;
        for turn in turns() {
            producer.callback_writing(&mut written, move |values| {
                std::thread::sleep(Duration::from_micros(20));
                values[0] = turn;
            })?;
            f.stream.copy(&written, &mut copy)?;
            assert_eq!(f.stream.download(&copy)?, [turn]);
        }
        Ok(())
    };
    let wait_by_event = || -> Result<()> {
        for _ in turns() {
            let (sender, has_run) = mpsc::channel();
            producer.callback_once(move || {
                std::thread::sleep(Duration::from_micros(20));
                let _ = sender.send(());
            })?;
            f.stream.wait_event(&producer.record_event()?)?;
            f.stream.synchronize()?;
            assert_eq!(has_run.try_recv(), Ok(()));
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| replay().unwrap());
            scope.spawn(|| replay().unwrap());
            scope.spawn(|| wait_by_memory().unwrap());
            scope.spawn(|| wait_by_event().unwrap());
        }
    });
    Ok(())
}

fn a_read_waits_for_a_write_on_another_stream(f: &Fixture) -> Outcome {
    let (step, other) = (f.step()?, f.device.stream()?);
    let (mut x, mut y) = (f.stream.zeroed(100)?, other.zeroed(100)?);
    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut x, 5)?;
    step.run(&other, &x, &mut y, 1, 100)?;
    gate.open();
    assert_eq!(other.download(&y)?, [16; 100]);
    Ok(())
}

fn a_write_waits_for_every_reader(f: &Fixture) -> Outcome {
    let (step, streams) = (f.step()?, [f.device.stream()?, f.device.stream()?]);
    for slow in 0..2 {
        let mut x = f.stream.upload(&[2; 100])?;
        let mut results = [f.stream.zeroed(100)?, f.stream.zeroed(100)?];
        let gate = f.gate(&streams[slow])?;
        for (stream, result) in streams.iter().zip(&mut results) {
            step.run(stream, &x, result, 0, 100)?;
        }
        f.stream.fill(&mut x, 9)?;
        gate.open();
        for result in &results {
            assert_eq!(f.stream.download(result)?, [6; 100]);
        }
    }
    Ok(())
}

fn reads_and_disjoint_writes_do_not_wait_for_each_other(f: &Fixture) -> Outcome {
    let (step, other) = (f.step()?, f.device.stream()?);
    let (x, mut y) = (other.upload(&[1; 50])?, other.zeroed(100)?);
    let gate = f.gate(&f.stream)?;
    let (front, mut back) = y.split_at_mut(50)?;
    step.run(&f.stream, &x, front, 1, 50)?;
    step.run(&other, &x, &mut back, 2, 50)?;
    assert_eq!(other.download(&back)?, [5; 50]);
    gate.open();
    assert_eq!(other.download(&y)?, [[4; 50], [5; 50]].concat());
    Ok(())
}

fn after_one_crossing_a_stream_waits_for_the_use_alone(f: &Fixture) -> Outcome {
    let (other, mut x) = (f.device.stream()?, f.stream.zeroed::<u32>(100)?);
    assert_eq!(other.download(&x)?, [0; 100]);
    f.stream.fill(&mut x, 3)?;
    let gate = f.gate(&f.stream)?;
    assert_eq!(other.download(&x)?, [3; 100]);
    gate.open();
    Ok(())
}

fn many_ranges_stay_ordered(f: &Fixture) -> Outcome {
    let other = f.device.stream()?;
    let (mut x, mut y) = (f.stream.zeroed::<u32>(40)?, other.zeroed::<u32>(40)?);
    f.stream.synchronize()?;
    let gate = f.gate(&f.stream)?;
    for index in 0..40 {
        f.stream
            .fill(x.slice_mut(index..=index)?, index as u32 + 1)?;
    }
    for index in 0..40 {
        other.copy(x.slice(index..=index)?, y.slice_mut(index..=index)?)?;
    }
    gate.open();
    assert_eq!(other.download(&y)?, (1..=40).collect::<Vec<_>>());
    Ok(())
}

fn reused_memory_does_not_overtake_another_stream(f: &Fixture) -> Outcome {
    let (step, other) = (f.step()?, f.device.stream()?);
    // The memory is reused first on the stream that allocated it, then on the one that used it
    // last.
    for (home, next_user) in [(&f.stream, &f.stream), (&other, &f.stream)] {
        let (x, mut y) = (home.upload(&[2; 100])?, other.zeroed(100)?);
        let gate = f.gate(&other)?;
        step.run(&other, &x, &mut y, 0, 100)?;
        drop(x);
        // SAFETY: the buffer is filled before it is read.
        let mut next = unsafe { home.uninit::<u32>(100)? };
        next_user.fill(&mut next, 9)?;
        gate.open();
        assert_eq!(
            (other.download(&y)?, other.download(&next)?),
            (vec![6; 100], vec![9; 100])
        );
    }
    Ok(())
}

fn a_dropped_streams_work_is_seen(f: &Fixture) -> Outcome {
    let (other, mut x) = (f.device.stream()?, f.stream.zeroed::<u32>(100)?);
    let gate = f.gate(&other)?;
    other.fill(&mut x, 4)?;
    drop(other);
    // A new stream must not reuse the dropped one, which is still blocked.
    f.device.stream()?.synchronize()?;
    assert_eq!(gate.open_during(|| f.stream.download(&x))?, [4; 100]);
    Ok(())
}

fn staged_transfers_take_their_place(f: &Fixture) -> Outcome {
    let (other, values) = (f.device.stream()?, random::<u32>(MIB, 1));
    let (mut x, mut old) = (f.stream.zeroed::<u32>(MIB)?, f.stream.zeroed::<u32>(MIB)?);
    let gate = f.gate(&other)?;
    other.fill(&mut x, 4)?;
    assert!(gate.open_during(|| f.stream.download(&x))? == vec![4; MIB]);

    let gate = f.gate(&other)?;
    other.copy(&x, &mut old)?;
    gate.open_during(|| f.stream.copy(&values, &mut x))?;
    assert!(other.download(&old)? == vec![4; MIB] && other.download(&x)? == values);
    Ok(())
}

fn a_large_upload_prefers_an_idle_block(f: &Fixture) -> Outcome {
    let values: Vec<u32> = random(MIB, 1);
    let mut first = f.stream.upload(&values)?;
    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut first, 0)?;
    drop(first);
    let second = f.stream.upload(&values)?;
    gate.open();
    assert!(f.stream.download(&second)? == values);
    Ok(())
}

fn no_drop_waits_for_the_device(f: &Fixture) -> Outcome {
    let (step, stream) = (f.step()?, f.device.stream()?);
    let (pinned, mut x, mut result) = (
        f.device.pinned_from(&[1; 10])?,
        stream.zeroed(10)?,
        stream.zeroed(10)?,
    );
    let graph = stream.capture(|s| step.run(s, &pinned, &mut x, 1, 10))?;
    stream.replay(&graph)?;
    f.device.set_memory_cache_limit(Some(0))?;
    let temporary = stream.zeroed::<u8>(MIB)?;

    let gate = f.gate(&stream)?;
    stream.replay(&graph)?;
    step.run(&stream, &x, &mut result, 1, 10)?;
    let event = stream.record_event()?;
    drop((temporary, graph, step, pinned, x, event, stream));
    gate.open();
    assert_eq!(f.stream.download(&result)?, [13; 10]);
    Ok(())
}

fn a_dropped_module_stays_until_its_kernels_have_run(f: &Fixture) -> Outcome {
    let (step, mut x) = (f.step()?, f.stream.upload(&[1; 10])?);
    let gate = f.gate(&f.stream)?;
    step.in_place(&f.stream, x.view_mut(), 2)?;
    drop(step);
    gate.open();
    assert_eq!(f.stream.download(&x)?, [5; 10]);
    Ok(())
}
