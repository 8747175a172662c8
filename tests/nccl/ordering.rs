//! Tests that collective operations are ordered with other work by their memory, with no events.

use std::thread;
use std::time::Duration;

use gpu_rt_nccl::{Communicator, Group, Reduction};

use super::rank::hold_up;
use super::{Outcome, Rank, cases};

cases! {
    work_follows_the_program_across_streams_threads_and_communicators: 2,
}

const DELAY: Duration = Duration::from_millis(200);
const LEN: usize = 1000;

/// Runs several checks as one case, because creating a communicator is slow.
fn work_follows_the_program_across_streams_threads_and_communicators(rank: &Rank) -> Outcome {
    let (world, second) = (rank.join()?, rank.join()?);
    rank.exercise(&world)?;
    other_streams_wait_and_are_waited_for(rank, &world)?;
    a_group_takes_its_place_when_it_is_submitted(rank, &world)?;
    threads_share_a_communicator(rank, &world)?;

    let stream = &rank.stream;
    let (mut sums, mut greatest) = (stream.upload(&[3])?, stream.upload(&[rank.number as u8])?);
    let mut group = Group::new();
    group.all_reduce_in_place(&world, stream, &mut sums, Reduction::Sum)?;
    group.all_reduce_in_place(&second, stream, &mut greatest, Reduction::Max)?;
    group.submit()?;
    assert_eq!(
        (stream.download(&sums)?, stream.download(&greatest)?),
        (vec![6], vec![1])
    );
    Ok(world.close().and(second.close())?)
}

fn other_streams_wait_and_are_waited_for(rank: &Rank, world: &Communicator) -> Outcome {
    let (writer, reader) = (rank.device.stream()?, rank.device.stream()?);
    let (mut input, mut output) = (writer.zeroed::<u32>(LEN)?, reader.zeroed::<u32>(LEN)?);
    hold_up(&writer, DELAY)?;
    writer.fill(&mut input, 5)?;
    hold_up(&rank.stream, DELAY * (1 + rank.number as u32))?;
    world.all_reduce(&rank.stream, &input, &mut output, Reduction::Sum)?;
    // Neither a later write nor the next owner of the memory may overtake the operation.
    writer.fill(input.slice_mut(..LEN / 2)?, 100)?;
    drop(input);
    let _reused = writer.upload(&[200_u32; LEN])?;
    assert_eq!(reader.download(&output)?, [10; LEN]);
    Ok(())
}

fn a_group_takes_its_place_when_it_is_submitted(rank: &Rank, world: &Communicator) -> Outcome {
    let (sender, receiver, peer) = (&rank.stream, rank.device.stream()?, 1 - rank.number);
    let (mut outgoing, mut incoming) = (sender.zeroed::<u32>(LEN)?, receiver.zeroed::<u32>(LEN)?);
    // A graph can write memory that the group has borrowed. The mock CUDA has no graphs.
    let capture = || receiver.capture(|stream| stream.fill(&mut outgoing, 7));
    let late_write = (!rank.is_on_double).then(capture).transpose()?;
    if late_write.is_none() {
        hold_up(&receiver, DELAY)?;
        receiver.fill(&mut outgoing, 7)?;
    }

    let mut forgotten = Group::new();
    forgotten.send(world, sender, &outgoing, peer)?;
    std::mem::forget(forgotten);

    let mut group = Group::new();
    group.send(world, sender, &outgoing, peer)?;
    group.receive(world, &receiver, &mut incoming, peer)?;
    if let Some(graph) = &late_write {
        hold_up(&receiver, DELAY)?;
        receiver.replay(graph)?;
    }
    hold_up(sender, DELAY * 2)?;
    let before = sender.record_event()?;
    group.submit()?;
    receiver.synchronize()?;
    assert!(
        before.is_complete()?,
        "each stream waits for the whole group"
    );
    assert_eq!(receiver.download(&incoming)?, [7; LEN]);
    Ok(())
}

/// One rank's call may be matched with a call from any thread of the other rank, so every thread
/// makes the same call.
fn threads_share_a_communicator(rank: &Rank, world: &Communicator) -> Outcome {
    let work = || -> gpu_rt_nccl::Result<()> {
        let stream = rank.device.stream()?;
        for _ in 0..10 {
            let mut data = stream.upload(&[rank.number as u32 + 1; LEN])?;
            world.all_reduce_in_place(&stream, &mut data, Reduction::Sum)?;
            assert_eq!(stream.download(&data)?, [3; LEN]);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(work));
        Ok(threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())?)
    })
}
