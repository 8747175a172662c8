//! Several ranks in one process.

use gpu_rt_nccl::ErrorKind::{InvalidArgument, WrongDevice};
use gpu_rt_nccl::Reduction::Sum;
use gpu_rt_nccl::{Communicator, CommunicatorOptions, Group};

use crate::rank::{gpus, skip};
use crate::{Outcome, Rank, assert_fails, cases};

cases! {
    one_thread_drives_every_gpu: 1,
    ranks_of_one_process_cannot_disagree_on_a_length: 1,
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
