//! Tests that mistakes are errors that leave the communicator working.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use gpu_rt::Device;
use gpu_rt_nccl::ErrorKind::{Capture, Gpu, InvalidArgument, Unsupported, WrongDevice};
use gpu_rt_nccl::Reduction::Sum;
use gpu_rt_nccl::{Communicator, CommunicatorOptions, Group, UniqueId};

use super::{Outcome, Rank, assert_fails, cases};

cases! {
    wrong_operations_are_refused: 2,
    wrong_communicators_are_refused: 1,
}

#[track_caller]
fn assert_invalid<T>(result: gpu_rt_nccl::Result<T>, part: &str) {
    assert_fails(result, InvalidArgument, part);
}

fn wrong_operations_are_refused(rank: &Rank) -> Outcome {
    let (world, stream, me) = (Arc::new(rank.join()?), &rank.stream, rank.number);
    let (four, mut three) = (stream.zeroed::<f32>(4)?, stream.zeroed::<f32>(3)?);
    assert_invalid(
        world.all_reduce(stream, &four, &mut three, Sum),
        "has 4 elements, and the output 3",
    );
    assert_invalid(
        world.reduce(stream, &four, &mut three, Sum, me),
        "has 4 elements, and the output 3",
    );
    assert_invalid(
        world.reduce_scatter(stream, &four, &mut three, Sum),
        "not 3 for each of 2 ranks",
    );
    assert_invalid(
        world.all_gather(stream, &four, &mut three),
        "not 4 for each of 2 ranks",
    );
    assert_invalid(
        world.reduce_scatter_in_place(stream, &mut three, Sum),
        "shared equally",
    );
    assert_invalid(
        world.all_gather_in_place(stream, &mut three),
        "shared equally",
    );
    assert_invalid(
        world.reduce_in_place(stream, &mut three, Sum, 2),
        "root is rank 2",
    );
    assert_invalid(
        world.broadcast(stream, &mut three, usize::MAX),
        "Communicator::broadcast: the root",
    );
    assert_invalid(world.send(stream, &four, 2), "receiver is rank 2");
    assert_invalid(world.receive(stream, &mut three, 2), "sender is rank 2");
    assert_invalid(world.send(stream, &four, me), "in the same group");

    let cpu = Device::open("cpu")?.stream()?;
    assert_fails(
        world.send(&cpu, &four, 0),
        WrongDevice,
        "stream belongs to cpu:0",
    );
    let theirs = cpu.zeroed::<u8>(1)?;
    assert_fails(
        world.send(stream, &theirs, 0),
        WrongDevice,
        "buffer belongs to cpu:0",
    );

    let captured = stream.capture_returning(|stream| world.broadcast(stream, &mut three, 0));
    assert_fails(captured, Capture, "cannot be captured");

    let mut pinned = rank.device.zeroed_pinned::<u8>(1)?;
    std::mem::forget(pinned.write()?);
    let guarded = world.broadcast(stream, &mut pinned, 0).unwrap_err();
    assert_eq!(
        guarded.gpu_error().unwrap().kind(),
        gpu_rt::ErrorKind::HostAccess
    );

    let (sender, inside) = mpsc::channel();
    let (shared, own_stream) = (Arc::clone(&world), stream.clone());
    stream.callback_once(move || {
        let results = (shared.broadcast(&own_stream, &mut three, 0), shared.check());
        sender.send(results).unwrap();
    })?;
    let (broadcast, checked) = inside.recv()?;
    assert_fails(broadcast, Gpu, "inside a callback");
    checked?;

    Group::new().submit()?;
    rank.exercise(&world)?;
    rank.meet("done")
}

fn wrong_communicators_are_refused(rank: &Rank) -> Outcome {
    let (gpu, cpu, options) = (
        &rank.device,
        Device::open("cpu")?,
        CommunicatorOptions::new(),
    );
    assert_fails(UniqueId::new(&cpu), Unsupported, "cpu:0 is neither");
    assert_invalid(UniqueId::from_bytes(&[0; 127]), "128 bytes, not 127");

    let id = UniqueId::from_bytes(&UniqueId::new(gpu)?.to_bytes())?;
    assert_fails(
        Communicator::new(&cpu, &id, 0, 1, options),
        Unsupported,
        "cpu:0",
    );
    for (number, size) in [(0, 0), (2, 2), (0, usize::MAX)] {
        assert_invalid(Communicator::new(gpu, &id, number, size, options), "rank");
    }
    let hasty = options.timeout(Duration::ZERO);
    assert_invalid(Communicator::new(gpu, &id, 0, 1, hasty), "zero");
    let of = |devices: &[Device]| Communicator::for_devices(devices, options);
    assert_invalid(of(&[]), "at least one");
    assert_invalid(of(&[gpu.clone(), gpu.clone()]), "twice");
    assert_fails(of(&[gpu.clone(), cpu]), WrongDevice, "different backends");

    let alone = Communicator::new(gpu, &id, 0, 1, options.timeout(Duration::MAX))?;
    rank.exercise(&alone)?;
    let blank = UniqueId::from_bytes(&[0; 128])?;
    let refused = Communicator::new(gpu, &blank, 1, 2, rank.impatient()).unwrap_err();
    assert!(refused.vendor_code().is_some(), "{refused}");
    Ok(alone.close()?)
}
