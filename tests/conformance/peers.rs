//! Tests copies and access between two devices of one backend.

use gpu_rt::{BackendKind, Device, ErrorKind, Feature, Sampling, backend};

use crate::harness::{Outcome, cases, skip};
use crate::stores;
use crate::support::{
    Fixture, assert_capture_error, assert_fails, assert_invalid, assert_lost, random, stepped,
};

cases! {
    peers_copy_between_each_other_and_share_pinned_memory,
    windows_copy_between_peers,
    pooled_and_growable_memory_is_copied_without_peer_access,
    a_large_array_goes_to_a_peer_and_back,
    a_peer_copy_is_captured,
    a_device_is_not_its_own_peer_nor_another_backends,
    each_thread_has_its_own_raw_device,
    the_number_of_cpu_devices_is_a_setting,
    ; alone:
    peer_access_lets_kernels_use_a_peers_buffers,
    a_peer_copy_is_queued_and_ordered_on_both_devices,
    a_fault_spares_a_peer_that_does_not_wait_for_it,
    a_copy_of_a_peers_array_keeps_its_place_in_the_stream,
    a_peers_array_comes_to_pinned_memory_with_no_wait,
}

fn peers_copy_between_each_other_and_share_pinned_memory(f: &Fixture) -> Outcome {
    let (peer, values) = (f.peer()?, random::<u32>(100_001, 1));
    let (mut ours, mut theirs) = (f.stream.zeroed(100_001)?, peer.stream.zeroed(100_001)?);
    f.stream
        .copy(&peer.device.pinned_from(&values)?, &mut ours)?;
    f.stream.copy(&ours, &mut theirs)?;
    assert!(peer.stream.download(&theirs)? == values);
    f.stream.copy(theirs.slice(7..10)?, ours.slice_mut(1..4)?)?;
    f.stream.copy(theirs.slice(..0)?, ours.slice_mut(9..9)?)?;
    assert_eq!(
        f.stream.download(ours.slice(..5)?)?,
        [0, 7, 8, 9, 4].map(|index| values[index])
    );
    assert_invalid(f.stream.copy(&theirs, ours.slice_mut(1..)?), &["100001"]);
    assert_fails(f.stream.fill(&mut theirs, 0), ErrorKind::WrongDevice, &[]);
    Ok(())
}

fn windows_copy_between_peers(f: &Fixture) -> Outcome {
    let peer = f.peer()?;
    for (from, to) in [(f, &peer), (&peer, f)] {
        let [sources, targets] = [(from, stores::SOURCE), (to, stores::TARGET)]
            .map(|(side, size)| stores::on_device::<u32>(side, size));
        stores::copy_between_all(&f.stream, (&from.stream, sources?), (&to.stream, targets?))?;
    }
    Ok(())
}

fn pooled_and_growable_memory_is_copied_without_peer_access(f: &Fixture) -> Outcome {
    f.need(Feature::MemoryPools)?;
    f.need(Feature::GrowableBuffers)?;
    let peer = f.peer()?;
    let (mut pooled, mut growable) = (
        f.stream.zeroed_in(&f.device.memory_pool()?, 6)?,
        peer.device.growable(6)?,
    );
    peer.stream.resize(&mut growable, 6)?;
    f.stream.copy(&[1, 2, 3, 4, 5, 6], &mut pooled)?;
    f.stream.copy(&pooled, &mut growable)?;
    f.stream.copy(
        growable.shaped((3, 2))?.window(2, (1, 2))?,
        pooled.slice_mut(..2)?,
    )?;
    assert_eq!(f.stream.download(&pooled)?, [3, 6, 3, 4, 5, 6]);
    Ok(())
}

fn a_large_array_goes_to_a_peer_and_back(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let (peer, size) = (f.peer()?, (3001, 3072));
    let values = random::<u32>(size.0 * size.1, 1);
    let mut ours = f.stream.zeroed_pitched(size)?;
    let (mut theirs, mut back) = (
        peer.stream.zeroed_array(size)?,
        f.stream.zeroed(values.len())?,
    );
    f.stream.copy(&values, &mut ours)?;
    f.stream.copy(&ours, &mut theirs)?;
    f.stream.copy(&theirs, &mut back)?;
    peer.stream.fill(&mut theirs, 0)?;
    assert!(f.stream.download(&back)? == values);
    Ok(())
}

fn a_peer_copy_is_captured(f: &Fixture) -> Outcome {
    let peer = f.peer()?;
    let (mut ours, mut theirs) = (f.stream.zeroed_pitched((2, 2))?, peer.stream.zeroed(5)?);
    if f.is(BackendKind::Hip) && !f.device.can_access_peer(&peer.device)? {
        let refused = f.stream.capture(|s| s.copy(theirs.slice(1..)?, &mut ours));
        assert_capture_error(refused, &["between devices"]);
        return Ok(());
    }
    let graph = f.stream.capture(|s| {
        s.copy(theirs.slice(1..)?, &mut ours)?;
        s.copy(ours.window((0, 1), 1)?, theirs.slice_mut(..1)?)
    })?;
    peer.stream.copy(&[0, 1, 2, 3, 4], &mut theirs)?;
    f.stream.replay(&graph)?;
    assert_eq!(peer.stream.download(&theirs)?, [3, 1, 2, 3, 4]);
    Ok(())
}

fn a_device_is_not_its_own_peer_nor_another_backends(f: &Fixture) -> Outcome {
    for other in Device::all()?
        .iter()
        .filter(|&other| *other == f.device || other.backend() != f.device.backend())
    {
        assert!(!f.device.can_access_peer(other)?);
        assert_fails(
            f.device.enable_peer_access(other),
            ErrorKind::Unsupported,
            &["peer access", &other.to_string()],
        );
    }
    Ok(())
}

fn each_thread_has_its_own_raw_device(f: &Fixture) -> Outcome {
    let (peer, raw) = (f.peer()?, backend::get(f.device.backend())?);
    let before = raw.current_device()?;
    let elsewhere = || {
        raw.set_device(peer.device.ordinal())?;
        let buffer = f.stream.upload(&[1, 2])?;
        assert_eq!(
            f.device
                .pointer_attributes(buffer.address())?
                .device
                .as_ref(),
            Some(&f.device)
        );
        raw.current_device()
    };
    assert_eq!(
        std::thread::scope(|scope| scope.spawn(elsewhere).join().unwrap())?,
        peer.device.ordinal()
    );
    assert_eq!(raw.current_device()?, before);
    Ok(())
}

fn the_number_of_cpu_devices_is_a_setting(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cpu, "it is the CPU's setting")?;
    if let Some(count) = f.role() {
        assert_eq!(
            Device::all()?
                .iter()
                .filter(|d| d.backend() == BackendKind::Cpu)
                .count(),
            count.parse()?
        );
        return Ok(());
    }
    let setting = |value: &'static str| [("GPU_RT_CPU_DEVICES", value.as_ref())];
    f.rerun("1", &setting(""));
    f.rerun("5", &setting("5"));
    let refusal = f.try_rerun("0", &setting("0")).unwrap_err();
    assert!(refusal.contains("GPU_RT_CPU_DEVICES is \"0\""), "{refusal}");
    Ok(())
}

fn peer_access_lets_kernels_use_a_peers_buffers(f: &Fixture) -> Outcome {
    let (peer, step, values) = (f.peer()?, f.step()?, random(1001, 1));
    if !f.device.can_access_peer(&peer.device)? {
        return skip("the devices cannot reach each other");
    }
    let (mut ours, mut theirs) = (f.stream.zeroed(1001)?, peer.stream.upload(&values)?);
    assert_fails(
        step.run(&f.stream, &theirs, &mut ours, 1, 1001),
        ErrorKind::WrongDevice,
        &[],
    );
    f.device.enable_peer_access(&peer.device)?;
    f.device.enable_peer_access(&peer.device)?;
    step.run(&f.stream, &theirs, &mut ours, 1, 1001)?;
    step.run(&f.stream, &ours, &mut theirs, 2, 1001)?;
    assert_eq!(
        peer.stream.download(&theirs)?,
        stepped(&stepped(&values, 1), 2)
    );

    assert_fails(peer.stream.fill(&mut ours, 0), ErrorKind::WrongDevice, &[]);
    f.need(Feature::MemoryPools)?;
    assert_fails(
        f.stream
            .fill(peer.stream.zeroed_in(&peer.device.memory_pool()?, 1)?, 0),
        ErrorKind::WrongDevice,
        &[],
    );
    f.need(Feature::Textures)?;
    let texture = theirs.view().texture(Sampling::new())?;
    // SAFETY: the closure queues no work.
    assert_fails(
        unsafe {
            f.stream
                .foreign(&[gpu_rt::Access::texture(&texture)], |_, _| ())
        },
        ErrorKind::WrongDevice,
        &["texture"],
    );
    Ok(())
}

fn a_peer_copy_is_queued_and_ordered_on_both_devices(f: &Fixture) -> Outcome {
    let peer = f.peer()?;
    let (mut ours, mut theirs) = (
        f.stream.zeroed_pitched((3, 2))?,
        peer.stream.zeroed_pitched((3, 2))?,
    );
    let gate = peer.gate(&peer.stream)?;
    peer.stream.fill(&mut theirs, 7_u8)?;
    f.stream.copy(&theirs, &mut ours)?;
    peer.device.stream()?.fill(&mut theirs, 9)?;
    gate.open();
    assert_eq!(
        (f.stream.download(&ours)?, peer.stream.download(&theirs)?),
        (vec![7; 6], vec![9; 6])
    );
    Ok(())
}

fn a_fault_spares_a_peer_that_does_not_wait_for_it(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cpu, "a vendor may give up on every device")?;
    let peer = f.peer()?;
    peer.trap()?;
    assert_lost(peer.stream.synchronize(), &[&peer.device.to_string()]);
    assert_eq!(f.stream.download(&f.stream.upload(&[1, 2])?)?, [1, 2]);
    Ok(())
}

fn a_copy_of_a_peers_array_keeps_its_place_in_the_stream(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let peer = f.peer()?;
    let (ours, mut theirs) = (
        f.stream.upload(&[7_u8; 6])?,
        peer.stream.zeroed_array((3, 2))?,
    );
    // CUDA may wait for the device the first time that it needs one of its own kernels.
    f.stream.copy(&ours, &mut theirs)?;
    f.stream.synchronize()?;
    let gate = peer.gate(&peer.stream)?;
    peer.stream.fill(&mut theirs, 1)?;
    f.stream.copy(&ours, &mut theirs)?;
    crate::support::pause();
    assert!(!f.stream.is_idle()?);
    gate.open();
    assert_eq!(peer.stream.download(&theirs)?, [7; 6]);
    Ok(())
}

fn a_peers_array_comes_to_pinned_memory_with_no_wait(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let peer = f.peer()?;
    let mut theirs = peer.stream.zeroed_array::<u8>((3, 2))?;
    let mut pinned = f.device.zeroed_pinned(6)?;
    f.stream.copy(&theirs, &mut pinned)?;
    f.stream.synchronize()?;
    let gate = peer.gate(&peer.stream)?;
    peer.stream.fill(&mut theirs, 7)?;
    f.stream.copy(&theirs, &mut pinned)?;
    assert!(!f.stream.is_idle()?);
    gate.open();
    assert_eq!(*pinned.read()?, [7; 6]);
    Ok(())
}
