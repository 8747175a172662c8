//! Tests every operation, type and reduction against plain Rust.

use std::fmt::Debug;

use gpu_rt_nccl::{Communicator, Group, Reducible, Reduction};
use half::{bf16, f16};

use super::{Outcome, Rank, cases, example};

cases! {
    every_operation_gives_what_plain_rust_does: 3,
    every_type_takes_every_reduction: 2,
    the_example_runs: 2,
}

/// The number of elements for each rank. It is not a multiple of any vector's width.
const SHARE: usize = 100_003;

fn values_of(rank: usize, len: usize) -> Vec<i32> {
    (0..len)
        .map(|index| (index * 7 + rank * 1000) as i32 - 500)
        .collect()
}

fn every_operation_gives_what_plain_rust_does(rank: &Rank) -> Outcome {
    let (world, stream) = (rank.join()?, &rank.stream);
    let (me, size, len) = (rank.number, rank.size, SHARE * rank.size);
    assert_eq!(
        (world.rank(), world.size(), world.device()),
        (me, size, &rank.device)
    );
    let all: Vec<_> = (0..size).map(|rank| values_of(rank, len)).collect();
    let sums: Vec<i32> = (0..len)
        .map(|index| all.iter().map(|own| own[index]).sum())
        .collect();
    let share = |rank| rank * SHARE..(rank + 1) * SHARE;
    let (fresh, input) = (|| stream.upload(&all[me]), stream.upload(&all[me])?);

    let (mut output, mut data) = (stream.zeroed(len)?, fresh()?);
    world.all_reduce(stream, &input, &mut output, Reduction::Sum)?;
    world.all_reduce_in_place(stream, &mut data, Reduction::Sum)?;
    assert!(stream.download(&output)? == sums && stream.download(&data)? == sums);

    let (mut output, mut data) = (stream.zeroed(if me == 1 { len } else { 0 })?, fresh()?);
    world.reduce(stream, &input, &mut output, Reduction::Sum, 1)?;
    world.reduce_in_place(stream, &mut data, Reduction::Sum, 2)?;
    assert!(me != 1 || stream.download(&output)? == sums);
    assert!(stream.download(&data)? == *if me == 2 { &sums } else { &all[me] });

    let (mut output, mut data) = (stream.zeroed(SHARE)?, fresh()?);
    world.reduce_scatter(stream, &input, &mut output, Reduction::Sum)?;
    world.reduce_scatter_in_place(stream, &mut data, Reduction::Sum)?;
    assert!(stream.download(&output)? == sums[share(me)]);
    assert!(stream.download(&data)?[share(me)] == sums[share(me)]);

    let (mut output, mut data) = (stream.zeroed(len)?, fresh()?);
    world.all_gather(stream, input.slice(share(me))?, &mut output)?;
    world.all_gather_in_place(stream, &mut data)?;
    let gathered: Vec<_> = (0..size)
        .flat_map(|rank| all[rank][share(rank)].to_vec())
        .collect();
    assert!(stream.download(&output)? == gathered && stream.download(&data)? == gathered);

    // An element that the vendor has no type for, in a view whose neighbours must stay.
    let mut triples = stream.upload(&[[me as u16; 3]; 4])?;
    world.broadcast(stream, triples.slice_mut(1..3)?, 2)?;
    assert_eq!(
        stream.download(&triples)?,
        [[me as u16; 3], [2; 3], [2; 3], [me as u16; 3]]
    );

    let (mut group, mut from_each) = (Group::new(), Vec::new());
    (0..size).try_for_each(|_| stream.zeroed::<i32>(SHARE).map(|new| from_each.push(new)))?;
    for (peer, incoming) in from_each.iter_mut().enumerate() {
        group.send(&world, stream, input.slice(share(peer))?, peer)?;
        group.receive(&world, stream, incoming, peer)?;
    }
    group.submit()?;
    for (peer, incoming) in from_each.iter().enumerate() {
        assert!(stream.download(incoming)? == all[peer][share(me)]);
    }

    let mut pinned = rank.device.pinned_from(&[me as u64; 2])?;
    match me {
        0 => world.send(stream, &pinned, 2)?,
        2 => world.receive(stream, &mut pinned, 0)?,
        _ => {}
    }
    assert_eq!(*pinned.read()?, [me as u64 % 2; 2]);

    // An empty operation needs no other rank.
    world.broadcast(stream, &mut stream.zeroed::<u8>(0)?, me)?;
    assert!(stream.download(&input)? == all[me]);
    Ok(world.close()?)
}

/// Checks one element type. `extreme` is negative or has its top bit set, to tell the type from
/// another of its size.
fn check_type<T>(rank: &Rank, world: &Communicator, from: fn(u8) -> T, extreme: T) -> Outcome
where
    T: Reducible + PartialOrd + Debug,
{
    let stream = &rank.stream;
    let own = [[from(2), extreme], [from(6), from(1)]][rank.number];
    let input = stream.upload(&own)?;
    let (least, greatest) = match extreme < from(1) {
        true => (extreme, from(1)),
        false => (from(1), extreme),
    };
    for (reduction, expected) in [
        (Reduction::Sum, &[from(8)][..]),
        (Reduction::Mean, &[from(4)]),
        (Reduction::Product, &[from(12), extreme]),
        (Reduction::Min, &[from(2), least]),
        (Reduction::Max, &[from(6), greatest]),
    ] {
        let mut output = stream.zeroed(expected.len())?;
        world.all_reduce(
            stream,
            input.slice(..expected.len())?,
            &mut output,
            reduction,
        )?;
        assert_eq!(stream.download(&output)?, expected, "{reduction:?}");
    }
    Ok(())
}

fn every_type_takes_every_reduction(rank: &Rank) -> Outcome {
    let world = rank.join()?;
    check_type(rank, &world, u8::cast_signed, -3)?;
    check_type(rank, &world, u8::from, u8::MAX)?;
    check_type(rank, &world, i32::from, -3)?;
    check_type(rank, &world, u32::from, u32::MAX)?;
    check_type(rank, &world, i64::from, -3)?;
    check_type(rank, &world, u64::from, u64::MAX)?;
    check_type(rank, &world, f16::from, f16::NEG_ONE)?;
    check_type(rank, &world, bf16::from, bf16::NEG_ONE)?;
    check_type(rank, &world, f32::from, -0.5)?;
    check_type(rank, &world, f64::from, -0.5)?;
    Ok(world.close()?)
}

fn the_example_runs(_: &Rank) -> Outcome {
    example::run()
}
