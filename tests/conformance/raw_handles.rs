//! Tests wrapping raw streams, events and memory that another library created.

use std::ptr::null_mut;
use std::sync::Arc;

use gpu_rt::{Access, BackendKind, ErrorKind, Ownership, backend};

use crate::harness::{Outcome, Skip, cases};
use crate::support::{Fixture, assert_capture_error, assert_fails, assert_invalid, pause};
use crate::vendor::Vendor;

cases! {
    our_own_and_the_default_streams_come_back_as_themselves,
    a_foreign_stream_is_one_stream_with_its_own_flags,
    a_capture_has_no_raw_handles,
    another_devices_stream_and_memory_are_refused,
    memory_that_is_not_there_is_refused,
    pinned_memory_stays_visible_to_the_host,
    ; alone:
    a_foreign_streams_work_is_ordered_after_its_loan_has_ended,
    declared_work_on_the_raw_stream_is_ordered_both_ways,
    events_carry_order_both_ways,
    foreign_memory_follows_its_stream_and_is_kept_until_its_work_ends,
    owned_memory_is_freed_and_borrowed_memory_is_not,
}

fn vendor(f: &Fixture) -> Result<Vendor, Skip> {
    Vendor::of(&f.device).ok_or(Skip("no other library drives the CPU".into()))
}

fn our_own_and_the_default_streams_come_back_as_themselves(f: &Fixture) -> Outcome {
    let legacy = f.device.legacy_stream()?;
    // SAFETY: each stream is live. gpu-rt destroys none, since each is its own or a default stream.
    let wrap = |raw| unsafe { f.device.stream_from_raw(raw, Ownership::Owned) };
    assert_eq!(wrap(f.stream.as_raw())?, f.stream);
    for raw in [null_mut(), 1 as _, 2 as _, legacy.as_raw()] {
        assert_eq!(wrap(raw)?, legacy);
    }
    f.device.trim()?;
    assert_eq!(legacy.download(&f.stream.upload(&[7])?)?, [7]);
    Ok(())
}

fn a_foreign_stream_is_one_stream_with_its_own_flags(f: &Fixture) -> Outcome {
    let urgent = *f.device.stream_priorities()?.start();
    let (raw, owner) = (vendor(f)?.stream(urgent).unwrap(), Arc::new(()));
    // SAFETY: the stream is live, and its ownership passes to gpu-rt.
    let [first, second] = unsafe {
        [
            Ownership::Owned,
            Ownership::KeptBy(Box::new(Arc::clone(&owner))),
        ]
        .map(|ownership| f.device.stream_from_raw(raw, ownership).unwrap())
    };
    assert_eq!(
        (&first, first.as_raw(), Arc::strong_count(&owner)),
        (&second, raw, 1)
    );
    assert_eq!((first.priority(), first.is_blocking()), (urgent, false));

    let mut buffer = first.zeroed::<u32>(3)?;
    let graph = first.capture(|s| s.fill(&mut buffer, 4))?;
    first.replay(&graph)?;
    assert_eq!(f.stream.download(&buffer)?, [4; 3]);
    drop((first, second, graph));
    f.device.synchronize()?;
    let options = gpu_rt::StreamOptions::new().priority(urgent);
    assert_ne!(f.device.stream_with(options)?.as_raw(), raw);
    Ok(())
}

fn a_capture_has_no_raw_handles(f: &Fixture) -> Outcome {
    // SAFETY: each stream is live.
    let wrap = |raw| unsafe { f.device.stream_from_raw(raw, Ownership::Borrowed) };
    f.stream.capture(|s| {
        // SAFETY: the closure queues no work.
        let capturing = unsafe { s.foreign(&[], |raw, _| raw.as_raw())? };
        assert_capture_error(wrap(capturing), &["captured"]);
        assert_capture_error(s.declare(&[]), &["Stream::foreign"]);
        assert_capture_error(s.record_event()?.as_raw(), &[]);
        Ok(())
    })?;
    Ok(())
}

fn another_devices_stream_and_memory_are_refused(f: &Fixture) -> Outcome {
    let peer = f.peer()?;
    assert_fails(
        // SAFETY: the stream is live.
        unsafe {
            f.device
                .stream_from_raw(peer.stream.as_raw(), Ownership::Borrowed)
        },
        ErrorKind::WrongDevice,
        &["another device"],
    );
    let theirs = peer.stream.zeroed::<u8>(1)?;
    // SAFETY: the memory is live.
    let wrapped = unsafe {
        f.stream
            .buffer_from_raw(theirs.address() as *mut u8, 1, Ownership::Borrowed)
    };
    assert_fails(wrapped, ErrorKind::WrongDevice, &[&peer.device.to_string()]);
    Ok(())
}

fn memory_that_is_not_there_is_refused(f: &Fixture) -> Outcome {
    let (buffer, mut host) = (f.stream.zeroed::<u32>(4)?, [0_u32; 4]);
    let start = buffer.address() as usize;
    // SAFETY: each range is refused or empty, so no memory is accessed.
    let wrap = |address: usize, len, ownership| unsafe {
        f.stream
            .buffer_from_raw(address as *mut u32, len, ownership)
    };
    assert_invalid(wrap(0, 1, Ownership::Borrowed), &["0x0"]);
    assert_invalid(wrap(start + 1, 1, Ownership::Borrowed), &["aligned"]);
    assert_invalid(wrap(start, usize::MAX, Ownership::Borrowed), &["overflows"]);
    let cause = if f.is(BackendKind::Cpu) {
        "KeptBy"
    } else {
        "no memory there"
    };
    assert_invalid(
        wrap(host.as_mut_ptr() as usize, 4, Ownership::Owned),
        &[cause],
    );
    assert!(
        f.stream
            .download(&wrap(0, 0, Ownership::Owned)?)?
            .is_empty()
    );
    // SAFETY: a null handle is refused.
    assert_invalid(
        unsafe { f.device.event_from_raw(null_mut(), Ownership::Owned) },
        &["null"],
    );
    Ok(())
}

fn pinned_memory_stays_visible_to_the_host(f: &Fixture) -> Outcome {
    let pinned = f.device.pinned_from(&[1_u32, 2, 3])?;
    let pointer = (pinned.address() + 4) as *mut u32;
    // SAFETY: the pointer is to two elements, which nothing else can reach any more.
    let mut buffer = unsafe {
        f.stream
            .buffer_from_raw(pointer, 2, Ownership::KeptBy(Box::new(pinned)))?
    };
    f.stream.callback_writing(&mut buffer, <[u32]>::reverse)?;
    assert_eq!(f.stream.download(&buffer)?, [3, 2]);
    Ok(())
}

fn a_foreign_streams_work_is_ordered_after_its_loan_has_ended(f: &Fixture) -> Outcome {
    let (vendor, mut buffer, owner) = (vendor(f)?, f.stream.zeroed::<u32>(10)?, Arc::new(()));
    let (raw, kept) = (
        vendor.stream(0).unwrap(),
        Ownership::KeptBy(Box::new(Arc::clone(&owner))),
    );
    // SAFETY: the stream is destroyed only after gpu-rt has dropped the value in `KeptBy`.
    let theirs = unsafe { f.device.stream_from_raw(raw, kept)? };
    let gate = f.gate(&theirs)?;
    theirs.fill(&mut buffer, 6)?;
    drop((theirs.completion(), theirs));
    assert_eq!(gate.open_during(|| f.stream.download(&buffer))?, [6; 10]);
    assert_eq!(Arc::strong_count(&owner), 2);
    drop(buffer);
    f.device.trim()?;
    assert_eq!(Arc::strong_count(&owner), 1);
    // SAFETY: nothing uses the stream any more.
    assert!(unsafe { vendor.call("StreamDestroy", &[raw as usize]) });
    Ok(())
}

fn declared_work_on_the_raw_stream_is_ordered_both_ways(f: &Fixture) -> Outcome {
    let (vendor, shared, last) = (vendor(f)?, f.device.stream()?, f.device.stream()?);
    let mut buffer = f.stream.zeroed::<u8>(4)?;
    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut buffer, 1)?;
    shared.declare(&[Access::write(&buffer)])?;
    let second = f.gate_behind(&gate, &shared)?;
    // SAFETY: the call writes two of the buffer's bytes, between the two declarations of a write.
    assert!(unsafe {
        vendor.call(
            "MemsetAsync",
            &[buffer.address() as usize, 2, 2, shared.as_raw() as usize],
        )
    });
    shared.declare(&[Access::write(&buffer)])?;
    let download = last.download_async(&buffer);
    gate.open();
    second.open();
    assert_eq!(pollster::block_on(download)?, [2, 2, 1, 1]);
    Ok(())
}

fn events_carry_order_both_ways(f: &Fixture) -> Outcome {
    let (ours, other) = (f.device.event()?, f.device.stream()?);
    // SAFETY: the event outlives the result, which is not awaited.
    let again = unsafe {
        f.device
            .event_from_raw(ours.as_raw()?, Ownership::Borrowed)?
    };
    let (start, gate) = (f.stream.record_event()?, f.gate(&f.stream)?);
    f.stream.record(&again)?;
    assert!(!ours.is_complete()?);
    gate.open();
    assert!(ours.elapsed_since(&start)?.as_millis() >= 40);
    drop(again);
    f.device.trim()?;
    assert!(ours.is_complete()?);

    let Some(vendor) = Vendor::of(&f.device) else {
        return Ok(());
    };
    let (raw, gate) = (vendor.event().unwrap(), f.gate(&f.stream)?);
    // SAFETY: both handles are live, and the event's ownership then passes to gpu-rt.
    let theirs = unsafe {
        assert!(vendor.call("EventRecord", &[raw as usize, f.stream.as_raw() as usize]));
        f.device.event_from_raw(raw, Ownership::Owned)?
    };
    other.wait_event(&theirs)?;
    pause();
    assert!(!other.is_idle()?);
    gate.open();
    pollster::block_on(theirs.completion())?;
    assert!(theirs.elapsed_since(&ours)?.as_millis() >= 80);
    Ok(())
}

fn foreign_memory_follows_its_stream_and_is_kept_until_its_work_ends(f: &Fixture) -> Outcome {
    let (other, mut theirs) = (f.device.stream()?, f.stream.zeroed::<u32>(10)?);
    let mut copy = other.zeroed::<u32>(4)?;
    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut theirs, 6)?;
    let (pointer, theirs) = ((theirs.address() + 8) as *mut u32, Arc::new(theirs));
    // SAFETY: the pointer is to four elements, which are used only through the result from now on.
    let buffer = unsafe {
        f.stream
            .buffer_from_raw(pointer, 4, Ownership::KeptBy(Box::new(Arc::clone(&theirs))))?
    };
    other.copy(&buffer, &mut copy)?;
    drop(buffer);
    pause();
    assert_eq!(Arc::strong_count(&theirs), 2);
    assert_eq!(gate.open_during(|| other.download(&copy))?, [6; 4]);
    f.device.trim()?;
    assert_eq!(Arc::strong_count(&theirs), 1);
    Ok(())
}

fn owned_memory_is_freed_and_borrowed_memory_is_not(f: &Fixture) -> Outcome {
    let raw = backend::get(f.device.backend())?;
    let pointer = f
        .device
        .while_current(|| raw.allocate(4 << 20))??
        .cast::<u32>();
    let is_live = || {
        f.device
            .pointer_attributes(pointer as u64)
            .map(|found| found.device.is_some())
    };
    for (ownership, survives) in [(Ownership::Borrowed, true), (Ownership::Owned, false)] {
        // SAFETY: the memory is live, has room, and is written before it is read.
        let mut buffer = unsafe { f.stream.buffer_from_raw(pointer, 1000, ownership)? };
        f.stream.fill(&mut buffer, 9)?;
        assert_eq!(f.stream.download(&buffer)?, [9; 1000]);
        drop(buffer);
        f.device.trim()?;
        assert_eq!(is_live()?, survives);
    }
    Ok(())
}
