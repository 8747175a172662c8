//! Tests peers that are absent, silent, dead or only slow.

use std::thread;
use std::time::Instant;

use gpu_rt_nccl::ErrorKind::{Aborted, PeerLost, Timeout, Vendor};
use gpu_rt_nccl::Reduction::Sum;
use gpu_rt_nccl::{Communicator, UniqueId};

use super::rank::hold_up;
use super::{Outcome, Rank, assert_fails, cases, launcher};

cases! {
    a_call_that_waits_for_room_in_the_queue_times_out: 2,
    a_slow_peer_and_long_earlier_work_are_no_error: 2,
    a_peer_that_stalls_times_out_and_frees_the_stream: 2,
    a_peer_that_never_connects_times_out: 2,
    a_peer_that_never_joins_times_out: 1,
    a_killed_peer_is_an_error: 2,
    another_thread_can_abort: 2,
}

#[track_caller]
fn assert_took_one_timeout(rank: &Rank, start: Instant) {
    let taken = start.elapsed();
    assert!(
        (rank.timeout..rank.timeout * 2).contains(&taken),
        "it took {taken:?}"
    );
}

fn a_slow_peer_and_long_earlier_work_are_no_error(rank: &Rank) -> Outcome {
    let world = rank.join_impatiently()?;
    rank.exercise(&world)?;
    let (other, mut data) = (rank.device.stream()?, rank.stream.zeroed::<u32>(1)?);
    hold_up(&other, rank.timeout.mul_f32([1.1, 1.5][rank.number]))?;
    other.fill(&mut data, 21)?;
    world.all_reduce_in_place(&rank.stream, &mut data, Sum)?;
    world.synchronize()?;
    assert!(rank.stream.download(&data)? == [42]);
    Ok(world.close()?)
}

fn a_peer_that_stalls_times_out_and_frees_the_stream(rank: &Rank) -> Outcome {
    let (world, stream) = (rank.join_impatiently()?, &rank.stream);
    rank.exercise(&world)?;
    if rank.number == 0 {
        let (mut data, spare) = (stream.zeroed::<u32>(4)?, rank.device.stream()?);
        drop(spare.zeroed::<u8>(8 << 20)?);
        spare.synchronize()?;
        let (mut copy, start) = (spare.zeroed(4)?, Instant::now());
        (0..3).try_for_each(|_| world.all_reduce_in_place(stream, &mut data, Sum))?;
        world.check()?;
        // Freeing memory waits in the driver for the stuck kernel, and must not hold the watchdog
        // up.
        rank.device.trim()?;
        stream.synchronize()?;
        assert_took_one_timeout(rank, start);

        spare.copy(&data, &mut copy)?;
        for garbage in [&data, &copy] {
            let error = spare.download(garbage).unwrap_err().to_string();
            assert!(
                error.contains("work that failed") && error.contains("did not end"),
                "{error}"
            );
        }
        assert_fails(
            world.check(),
            Timeout,
            "rank 0 of 2 has stopped: an operation did not end",
        );
        assert_fails(world.synchronize(), Timeout, "Communicator::synchronize");
        assert_fails(
            world.broadcast(stream, &mut data, 0),
            Timeout,
            "has stopped",
        );
        stream.fill(&mut data, 9)?;
        assert_eq!(stream.download(&data)?, [9; 4]);
    }
    rank.meet("timed-out")?;
    assert_eq!(world.check().is_ok(), rank.number == 1);
    drop(world);
    let again = rank.join()?;
    rank.exercise(&again)?;
    Ok(again.close()?)
}

/// The aborted kernels still run one by one, which is slow on a shared GPU, so the failure is timed
/// apart from the stream's end.
fn a_call_that_waits_for_room_in_the_queue_times_out(rank: &Rank) -> Outcome {
    let world = rank.join_impatiently()?;
    rank.exercise(&world)?;
    if rank.number == 0 {
        let (mut data, start) = (rank.stream.zeroed::<u32>(4)?, Instant::now());
        let queue_one = |_| world.all_reduce_in_place(&rank.stream, &mut data, Sum);
        thread::scope(|scope| {
            let queueing = scope.spawn(|| (0..u32::MAX).try_for_each(queue_one));
            while world.check().is_ok() {
                thread::sleep(rank.timeout / 100);
            }
            assert_took_one_timeout(rank, start);
            assert_fails(queueing.join().unwrap(), Timeout, "did not end");
        });
        rank.stream.synchronize()?;
    }
    rank.meet("timed-out")
}

fn a_peer_that_never_connects_times_out(rank: &Rank) -> Outcome {
    let world = rank.join_impatiently()?;
    if rank.number == 0 {
        let (mut data, start) = (rank.stream.zeroed::<u32>(4)?, Instant::now());
        assert_fails(
            world.receive(&rank.stream, &mut data, 1),
            Timeout,
            "did not end",
        );
        rank.stream.synchronize()?;
        assert_took_one_timeout(rank, start);
        assert_fails(world.close(), Timeout, "Communicator::close");
    }
    rank.meet("timed-out")
}

fn a_peer_that_never_joins_times_out(rank: &Rank) -> Outcome {
    rank.join()?.close()?;
    let (id, start) = (UniqueId::new(&rank.device)?, Instant::now());
    let joined = Communicator::new(&rank.device, &id, 0, 2, rank.impatient());
    assert_fails(joined, Timeout, "not every rank joined");
    assert_took_one_timeout(rank, start);
    rank.exercise(&rank.join()?)
}

fn a_killed_peer_is_an_error(rank: &Rank) -> Outcome {
    let (world, stream) = (rank.join_impatiently()?, &rank.stream);
    let mut data = stream.zeroed::<u32>(1 << 20)?;
    world.all_reduce_in_place(stream, &mut data, Sum)?;
    world.synchronize()?;
    if rank.number == 0 {
        world.all_reduce_in_place(stream, &mut data, Sum)?;
    }
    rank.meet("under-way")?;
    if rank.number == 1 {
        println!("{}", launcher::DYING);
        // SAFETY: `_exit` has no preconditions. It runs no handlers, so the peer gets no notice.
        unsafe { libc::_exit(9) };
    }
    let start = Instant::now();
    stream.synchronize()?;
    assert!(start.elapsed() < rank.timeout * 2);
    // The error's kind depends on whether the library's transport notices the death.
    let error = world.check().unwrap_err();
    assert!(
        [PeerLost, Timeout, Vendor].contains(&error.kind()),
        "{error}"
    );
    assert_eq!(error.vendor_code().is_none(), error.kind() == Timeout);
    Ok(())
}

fn another_thread_can_abort(rank: &Rank) -> Outcome {
    let (first, second) = (rank.join()?, rank.join()?);
    rank.exercise(&first)?;
    rank.exercise(&second)?;
    if rank.number == 0 {
        let streams = [rank.device.stream()?, rank.device.stream()?];
        let mut data = [streams[0].zeroed::<u32>(4)?, streams[1].zeroed::<u32>(4)?];
        first.all_reduce_in_place(&streams[0], &mut data[0], Sum)?;
        second.all_reduce_in_place(&streams[1], &mut data[1], Sum)?;
        thread::scope(|scope| {
            // The first abort may wait for the second communicator's kernel.
            scope.spawn(|| {
                for communicator in [&first, &second] {
                    thread::sleep(rank.timeout / 10);
                    communicator.abort();
                }
            });
            assert_fails(second.synchronize(), Aborted, "it was aborted");
            assert_fails(first.synchronize(), Aborted, "it was aborted");
        });
    }
    rank.meet("aborted")
}
