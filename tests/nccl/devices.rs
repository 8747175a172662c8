//! Several ranks in one process.

use std::thread;
use std::time::{Duration, Instant};

use gpu_rt_nccl::ErrorKind::{Aborted, InvalidArgument, WrongDevice};
use gpu_rt_nccl::Reduction::Sum;
use gpu_rt_nccl::{Communicator, CommunicatorOptions, Group};

use crate::rank::{gpus, hold_up, skip};
use crate::{Outcome, Rank, assert_fails, cases};

cases! {
    one_thread_drives_every_gpu: 1,
    ranks_of_one_process_cannot_disagree_on_a_length: 1,
    ranks_of_one_process_fail_together_and_keep_what_a_peer_may_reach: 1,
}

fn one_thread_drives_every_gpu(_: &Rank) -> Outcome {
    let devices = gpus()?;
    let ranks = Communicator::for_devices(&devices, CommunicatorOptions::new())?;
    let size = ranks.len();
    let mut places = Vec::new();
    for (number, rank) in ranks.iter().enumerate() {
        assert_eq!(
            (rank.rank(), rank.size(), rank.device()),
            (number, size, &devices[number])
        );
        let stream = rank.device().stream()?;
        let (own, sum) = (stream.upload(&[number as u64 + 1])?, stream.zeroed(1)?);
        places.push((own, sum, stream.zeroed::<u64>(1)?, stream));
    }
    let mut group = Group::new();
    for (rank, (own, sum, previous, stream)) in ranks.iter().zip(&mut places) {
        group.all_reduce(rank, stream, &*own, sum, Sum)?;
        group.send(rank, stream, &*own, (rank.rank() + 1) % size)?;
        group.receive(rank, stream, previous, (rank.rank() + size - 1) % size)?;
    }
    group.submit()?;
    for (number, (_, sum, previous, stream)) in places.iter().enumerate() {
        assert_eq!(stream.download(sum)?, [(1..=size as u64).sum::<u64>()]);
        assert_eq!(
            stream.download(previous)?,
            [((number + size - 1) % size) as u64 + 1]
        );
    }
    Ok(ranks.iter().try_for_each(Communicator::check)?)
}

fn ranks_of_one_process_cannot_disagree_on_a_length(rank: &Rank) -> Outcome {
    let devices = gpus()?;
    let Some(devices) = devices.get(..2) else {
        return skip("it needs two GPUs");
    };
    let streams = [devices[0].stream()?, devices[1].stream()?];
    let (mut long, mut short) = (streams[0].zeroed::<u8>(9)?, streams[1].zeroed::<u8>(8)?);
    for is_collective in [true, false] {
        let ranks = Communicator::for_devices(devices, rank.impatient())?;
        assert_fails(
            ranks[0].send(&streams[0], &short, 1),
            WrongDevice,
            "buffer belongs to",
        );
        let mut group = Group::new();
        if is_collective {
            group.broadcast(&ranks[0], &streams[0], &mut long, 0)?;
            group.broadcast(&ranks[1], &streams[1], &mut short, 0)?;
        } else {
            group.send(&ranks[0], &streams[0], &long, 1)?;
            group.receive(&ranks[1], &streams[1], &mut short, 0)?;
        }
        assert_fails(group.submit(), InvalidArgument, "on 9 of U8");
    }
    Ok(())
}

fn ranks_of_one_process_fail_together_and_keep_what_a_peer_may_reach(rank: &Rank) -> Outcome {
    const BYTES: usize = 1 << 20;
    let devices = gpus()?;
    let Some(devices) = devices.get(..2) else {
        return skip("it needs two GPUs");
    };
    let streams = [devices[0].stream()?, devices[1].stream()?];
    let ranks = Communicator::for_devices(devices, CommunicatorOptions::new())?;
    let sent = streams[1].zeroed::<u8>(BYTES)?;
    let in_use = || devices[0].memory_stats().unwrap().used_bytes;
    let before = in_use();
    let receive_and_drop = || -> Outcome {
        let mut received = streams[0].zeroed::<u8>(BYTES)?;
        let mut group = Group::new();
        group.receive(&ranks[0], &streams[0], &mut received, 1)?;
        group.send(&ranks[1], &streams[1], &sent, 0)?;
        Ok(group.submit()?)
    };
    let is_freed_within = |patience| {
        let start = Instant::now();
        while in_use() >= before + BYTES && start.elapsed() < patience {
            thread::sleep(Duration::from_millis(5));
        }
        in_use() < before + BYTES
    };
    receive_and_drop()?;
    assert!(is_freed_within(rank.timeout * 10));
    receive_and_drop()?;
    ranks[0].synchronize()?;
    assert!(is_freed_within(Duration::ZERO));

    hold_up(&streams[1], rank.timeout / 2)?;
    receive_and_drop()?;
    ranks[0].abort();
    assert_fails(ranks[1].check(), Aborted, "rank 0 of 2 has stopped");
    streams[0].synchronize()?;
    let refusal = ranks[1].send(&streams[1], &sent, 0);
    assert_fails(refusal, Aborted, "rank 0 of 2 has stopped");
    assert!(!is_freed_within(rank.timeout / 10));
    drop(ranks);
    assert!(is_freed_within(rank.timeout * 10));
    Ok(())
}
