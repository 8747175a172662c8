//! Tests several ranks in one process.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use gpu_rt::{Buffer, Stream};
use gpu_rt_nccl::ErrorKind::{Aborted, InvalidArgument, PeerLost, WrongDevice};
use gpu_rt_nccl::Reduction::Sum;
use gpu_rt_nccl::{Communicator, CommunicatorOptions, Group};

use super::bindings::double;
use super::lifetimes::watchdogs;
use super::rank::{gpus, hold_up, two_gpus};
use super::{Outcome, Rank, assert_fails, cases};

cases! {
    one_thread_drives_every_gpu: 1,
    ranks_of_one_process_cannot_disagree_on_a_length: 1,
    ranks_of_one_process_fail_together_and_keep_what_a_peer_may_reach: 1,
    a_launch_that_fails_keeps_the_memory_of_the_operations_that_it_ends: 1,
    an_idle_rank_is_aborted_with_its_neighbour: 1,
    a_loop_lets_go_of_what_has_ended_well: 1,
    an_abort_spoils_only_what_had_not_ended: 1,
    a_failed_input_spoils_the_ranks_that_compute_from_it: 1,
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
    let devices = two_gpus()?;
    let streams = [devices[0].stream()?, devices[1].stream()?];
    let (mut long, mut short) = (streams[0].zeroed::<u8>(9)?, streams[1].zeroed::<u8>(8)?);
    for is_collective in [true, false] {
        let ranks = Communicator::for_devices(&devices, rank.impatient())?;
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

/// Two ranks of this process, of which the second sends to the first.
struct Pair {
    ranks: Vec<Communicator>,
    streams: [Stream; 2],
    sent: Buffer<u8>,
    used_at_first: usize,
}

impl Pair {
    const BYTES: usize = 1 << 20;

    fn new() -> Outcome<Self> {
        let devices = two_gpus()?;
        let streams = [devices[0].stream()?, devices[1].stream()?];
        Ok(Self {
            ranks: Communicator::for_devices(&devices, CommunicatorOptions::new())?,
            sent: streams[1].zeroed(Self::BYTES)?,
            used_at_first: devices[0].memory_stats()?.used_bytes,
            streams,
        })
    }

    /// Queues a transfer into a new buffer, and returns that buffer.
    fn receive(&self) -> Outcome<Buffer<u8>> {
        let mut received = self.streams[0].zeroed::<u8>(Self::BYTES)?;
        let mut group = Group::new();
        group.receive(&self.ranks[0], &self.streams[0], &mut received, 1)?;
        group.send(&self.ranks[1], &self.streams[1], &self.sent, 0)?;
        group.submit()?;
        Ok(received)
    }

    fn is_freed_within(&self, patience: Duration) -> bool {
        let in_use = || self.streams[0].device().memory_stats().unwrap().used_bytes;
        holds_within(patience, || in_use() < self.used_at_first + Self::BYTES)
    }
}

fn holds_within(patience: Duration, holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() && start.elapsed() < patience {
        thread::sleep(Duration::from_millis(5));
    }
    holds()
}

fn ranks_of_one_process_fail_together_and_keep_what_a_peer_may_reach(rank: &Rank) -> Outcome {
    let mut pair = Pair::new()?;
    let (ranks, streams) = (&pair.ranks, &pair.streams);
    drop(pair.receive()?);
    assert!(pair.is_freed_within(rank.timeout * 10));
    drop(pair.receive()?);
    ranks[0].synchronize()?;
    assert!(pair.is_freed_within(Duration::ZERO));

    hold_up(&streams[1], rank.timeout / 2)?;
    drop(pair.receive()?);
    ranks[0].abort();
    assert_fails(ranks[1].check(), Aborted, "rank 0 of 2 has stopped");
    streams[0].synchronize()?;
    let refusal = ranks[1].send(&streams[1], &pair.sent, 0);
    assert_fails(refusal, Aborted, "rank 0 of 2 has stopped");
    assert!(!pair.is_freed_within(rank.timeout / 10));
    pair.ranks.clear();
    assert!(pair.is_freed_within(rank.timeout * 10));
    Ok(())
}

fn a_launch_that_fails_keeps_the_memory_of_the_operations_that_it_ends(rank: &Rank) -> Outcome {
    let (double, pair) = (double()?, Pair::new()?);
    let small = pair.streams[0].zeroed::<u8>(1)?;
    hold_up(&pair.streams[1], rank.timeout / 2)?;
    drop(pair.receive()?);
    // SAFETY: the file is the double, which is loaded, and the symbol is its atomic flag.
    unsafe {
        let library = libloading::Library::new(double.path())?;
        let flag = library.get::<*const AtomicBool>(b"ncclDoubleFailsNextLaunch")?;
        (**flag).store(true, SeqCst);
    }
    let failure = pair.ranks[0].send(&pair.streams[0], &small, 1);
    assert_fails(failure, PeerLost, "rank 0 of 2 has stopped");
    pair.streams[0].synchronize()?;
    assert!(!pair.is_freed_within(rank.timeout / 10));
    Ok(())
}

/// NCCL frees a process's ranks only when the last of them is aborted.
fn an_idle_rank_is_aborted_with_its_neighbour(rank: &Rank) -> Outcome {
    // The real library's threads linger under our name.
    double()?;
    let pair = Pair::new()?;
    assert!(!holds_within(rank.timeout / 10, || watchdogs().len() < 2));
    pair.ranks[0].abort();
    assert!(holds_within(rank.timeout * 2, || watchdogs().is_empty()));
    Ok(())
}

fn a_loop_lets_go_of_what_has_ended_well(_: &Rank) -> Outcome {
    let pair = Pair::new()?;
    for _ in 0..50 {
        drop(pair.receive()?);
        let in_use = pair.streams[0].device().memory_stats()?.used_bytes;
        assert!(in_use <= pair.used_at_first + Pair::BYTES);
        pair.streams.iter().try_for_each(Stream::synchronize)?;
    }
    Ok(())
}

fn an_abort_spoils_only_what_had_not_ended(rank: &Rank) -> Outcome {
    let pair = Pair::new()?;
    let (ranks, streams) = (&pair.ranks, &pair.streams);
    let ended = pair.receive()?;
    streams[0].synchronize()?;
    hold_up(&streams[1], rank.timeout / 2)?;
    let aborted = pair.receive()?;
    ranks[1].abort();
    let error = streams[0].download(&aborted).unwrap_err();
    assert!(error.to_string().contains("it was aborted"), "{error}");
    assert!(streams[0].download(&ended)? == streams[1].download(&pair.sent)?);
    Ok(())
}

fn a_failed_input_spoils_the_ranks_that_compute_from_it(_: &Rank) -> Outcome {
    let Pair { ranks, streams, .. } = Pair::new()?;
    let mut failed = streams[1].device().zeroed_pinned::<u32>(1)?;
    streams[1].callback_writing(&mut failed, |_| resume_unwind(Box::new(())))?;
    assert!(streams[1].synchronize().is_err());
    for (root, expected) in [
        (Some(0), [true; 2]),
        (Some(1), [false; 2]),
        (None, [false; 2]),
    ] {
        let mut data = [streams[0].upload(&[5])?, streams[1].zeroed(1)?];
        streams[1].copy(&failed, &mut data[1])?;
        let mut group = Group::new();
        for ((rank, stream), data) in ranks.iter().zip(&streams).zip(&mut data) {
            match root {
                Some(root) => group.broadcast(rank, stream, data, root)?,
                None => group.all_reduce_in_place(rank, stream, data, Sum)?,
            }
        }
        group.submit()?;
        let is_good = [0, 1].map(|index| streams[index].download(&data[index]).is_ok());
        assert_eq!(is_good, expected, "{root:?}");
    }
    Ok(())
}
