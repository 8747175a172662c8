//! Tests making buffers from buffers: clones, owned casts and owned parts.

use gpu_rt::dlpack::Layout;
use gpu_rt::{Access, Buffer, ErrorKind, KeptMemory, Result};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_fails, assert_invalid, comes_true, random, stepped};

cases! {
    a_clone_is_an_independent_copy,
    a_clone_in_a_capture_is_made_at_each_replay,
    a_cast_keeps_the_bytes_or_gives_the_buffer_back,
    a_part_is_a_buffer_at_its_offset,
    bad_ranges_give_the_buffer_back,
    dividing_again_and_again_overflows_no_stack,
    a_part_is_lent_from_its_own_start,
    only_the_parts_that_failed_work_wrote_are_errors,
    a_capture_reuses_memory_only_after_its_last_part,
    ; alone:
    a_part_follows_earlier_work_on_the_whole,
    a_part_is_ordered_with_a_graph_of_the_whole,
    a_busy_part_holds_up_no_other,
    the_memory_outlives_the_last_part_and_its_work,
}

fn a_clone_is_an_independent_copy(f: &Fixture) -> Outcome {
    let other = f.device.stream()?;
    for len in [0, 6, MIB] {
        let values = random::<u32>(len, 1);
        let mut buffer = f.stream.upload(&values)?;
        let clone = other.clone_buffer(&buffer)?;
        f.stream.fill(&mut buffer, 0)?;
        assert!(f.stream.download(&clone)? == values);
    }
    let pinned = f.device.pinned_from(&[1_u8, 2, 3, 4, 5, 6])?;
    let columns = other.clone_buffer(pinned.shaped((3, 2))?.window((1, 0), (2, 2))?)?;
    assert_eq!(f.stream.download(&columns)?, [2, 3, 5, 6]);
    Ok(())
}

fn a_clone_in_a_capture_is_made_at_each_replay(f: &Fixture) -> Outcome {
    let (mut source, mut clones) = (f.stream.upload(&[1_u32, 2])?, Vec::new());
    // The clone is likely to get this memory.
    drop(f.stream.upload(&[9_u32, 9])?);
    let graph = (f.stream).capture(|s| s.clone_buffer(&source).map(|clone| clones.push(clone)))?;
    assert_eq!(f.stream.download(&clones[0])?, [0, 0]);
    for value in [3, 4] {
        f.stream.fill(&mut source, value)?;
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(&clones[0])?, [value; 2]);
    }
    Ok(())
}

fn a_cast_keeps_the_bytes_or_gives_the_buffer_back(f: &Fixture) -> Outcome {
    let bytes = f.stream.upload(&[1_u8; 10])?;
    let address = bytes.address();
    let rejected = bytes.into_cast::<u32>().unwrap_err();
    assert_invalid::<()>(Err(rejected.error().clone()), &["into_cast", "10 bytes"]);
    let halves = rejected.into_inner().into_cast::<u16>()?;
    assert_eq!(halves.address(), address);
    assert_eq!(f.stream.download(&halves)?, [257; 5]);

    let (_, unaligned) = halves.into_split_at(1)?;
    let rejected = unaligned.into_cast::<u32>().unwrap_err();
    assert_invalid::<()>(Err(rejected.error().clone()), &["aligned to 4"]);
    Ok(())
}

/// Runs `case` twice: with a closure that does nothing, and with one that gives a buffer a second
/// holder. Parts are tracked differently when there is one.
fn alone_and_held(case: impl Fn(&mut dyn FnMut(&Buffer<u32>)) -> Outcome) -> Outcome {
    let mut holders = Vec::new();
    case(&mut |_| {})?;
    case(&mut |buffer| holders.push(KeptMemory::new(buffer).unwrap()))
}

fn a_part_is_a_buffer_at_its_offset(f: &Fixture) -> Outcome {
    let (step, values) = (f.step()?, random::<u32>(100, 2));
    alone_and_held(|hold| {
        let whole = f.stream.upload(&values)?;
        let (address, ranges) = (whole.address(), [60..100, 5..5, 3..50, 100..100]);
        hold(&whole);
        for (mut part, range) in whole.into_parts(ranges.clone())?.into_iter().zip(ranges) {
            assert_eq!(part.address(), address + 4 * range.start as u64);
            step.in_place(&f.stream, part.view_mut(), 1)?;
            let (expected, middle) = (stepped(&values[range.clone()], 1), range.len() / 2);
            let (front, back) = part.into_cast::<i32>()?.into_split_at(middle)?;
            assert_eq!(f.stream.download(front.cast::<u32>()?)?, expected[..middle]);
            assert_eq!(f.stream.download(back.cast::<u32>()?)?, expected[middle..]);
        }
        Ok(())
    })
}

fn bad_ranges_give_the_buffer_back(f: &Fixture) -> Outcome {
    let mut buffer = f.stream.upload(&[1_u32, 2, 3, 4])?;
    let reversed = std::ops::Range { start: 3, end: 2 };
    for (ranges, problem) in [
        ([2..4, 0..3], "0..3 and 2..4 overlap"),
        ([0..1, 1..5], "1..5 is not a range of 4"),
        ([0..1, reversed], "3..2"),
    ] {
        let rejected = buffer.into_parts(ranges).unwrap_err();
        assert_invalid::<()>(Err(rejected.error().clone()), &["into_parts", problem]);
        buffer = rejected.into_inner();
    }
    let buffer = buffer.into_split_at(usize::MAX).unwrap_err().into_inner();
    assert_eq!(f.stream.download(&buffer)?, [1, 2, 3, 4]);
    assert!(buffer.into_parts([])?.is_empty());
    Ok(())
}

fn dividing_again_and_again_overflows_no_stack(f: &Fixture) -> Outcome {
    let values = random::<u32>(50_000, 3);
    let mut rest = f.stream.upload(&values)?;
    while rest.len() > 1 {
        rest = rest.into_split_at(1)?.1;
    }
    assert_eq!(f.stream.download(&rest)?, values[49_999..]);
    Ok(())
}

fn a_part_is_lent_from_its_own_start(f: &Fixture) -> Outcome {
    alone_and_held(|hold| {
        let whole = f.stream.upload(&[1_u32, 2, 3, 4])?;
        hold(&whole);
        let (_, mut back) = whole.into_split_at(2)?;
        let tensor = (f.stream).export_dlpack(&mut back, &Layout::contiguous(&[2])?)?;
        drop(back);
        // SAFETY: the tensor is this crate's own, and was exported on this stream.
        let imported = unsafe { f.stream.import_dlpack::<u32>(tensor)? };
        assert_eq!(f.stream.download(imported.view())?, [3, 4]);
        Ok(())
    })
}

fn only_the_parts_that_failed_work_wrote_are_errors(f: &Fixture) -> Outcome {
    let (whole, failure) = (
        f.stream.upload(&[1_u32, 2])?,
        gpu_rt::Outcome::new(|| Err("no")),
    );
    let second = whole.slice(1..)?;
    // SAFETY: the closure queues no work.
    unsafe { (f.stream).foreign_fallible(&[Access::write(&second)], &failure, |_, _| ())? };
    let (good, mut bad) = whole.into_split_at(1)?;
    assert_eq!(f.stream.download(&good)?, [1]);
    assert_fails(f.stream.download(&bad), ErrorKind::FailedWork, &["no"]);
    f.stream.fill(&mut bad, 5)?;
    assert_eq!(f.stream.download(&bad)?, [5]);
    Ok(())
}

fn a_capture_reuses_memory_only_after_its_last_part(f: &Fixture) -> Outcome {
    let mut result = f.stream.zeroed::<u32>(500)?;
    let graph = f.stream.capture(|s| -> Result<()> {
        let whole = s.upload(&[7_u32; 1000])?;
        let (address, (front, back)) = (whole.address(), whole.into_split_at(500)?);
        drop(front);
        let while_held = s.zeroed::<u32>(1000)?;
        assert_ne!(while_held.address(), address);
        s.copy(&back, &mut result)?;
        drop(back);
        assert_eq!(s.zeroed::<u32>(1000)?.address(), address);
        Ok(())
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&result)?, [7; 500]);
    Ok(())
}

fn a_part_follows_earlier_work_on_the_whole(f: &Fixture) -> Outcome {
    let other = f.device.stream()?;
    alone_and_held(|hold| {
        let (mut whole, mut seen) = (f.stream.upload(&[1_u32; 4])?, f.stream.zeroed(2)?);
        hold(&whole);
        let gate = f.gate(&f.stream)?;
        f.stream.fill(whole.slice_mut(..2)?, 2)?;
        f.stream.copy(whole.slice(2..)?, &mut seen)?;
        let (written, mut read) = whole.into_split_at(2)?;
        let (reader, writer) = (&other, f.device.stream()?);
        let copy = reader.clone_buffer(&written)?;
        writer.fill(&mut read, 3)?;
        gate.open();
        assert_eq!(other.download(&copy)?, [2, 2]);
        assert_eq!(other.download(&seen)?, [1, 1]);
        Ok(())
    })
}

fn a_part_is_ordered_with_a_graph_of_the_whole(f: &Fixture) -> Outcome {
    let (other, mut whole) = (f.device.stream()?, f.stream.zeroed::<u32>(4)?);
    let graph = f.stream.capture(|s| s.fill(&mut whole, 8))?;
    let (_, back) = whole.into_split_at(2)?;
    let gate = f.gate(&f.stream)?;
    f.stream.replay(&graph)?;
    assert_eq!(gate.open_during(|| other.download(&back))?, [8, 8]);
    Ok(())
}

fn a_busy_part_holds_up_no_other(f: &Fixture) -> Outcome {
    let (step, other) = (f.step()?, f.device.stream()?);
    let whole = f.stream.upload(&[1_u32; 64])?;
    let mut parts = whole.into_parts((0..64).map(|start| start..start + 1))?;
    f.stream.synchronize()?;
    let gate = f.gate(&f.stream)?;
    for pair in parts.chunks_mut(2) {
        step.in_place(&f.stream, pair[0].view_mut(), 1)?;
    }
    for pair in parts.chunks_mut(2) {
        step.in_place(&other, pair[1].view_mut(), 2)?;
        assert_eq!(other.download(&pair[1])?, [5]);
    }
    gate.open();
    assert_eq!(other.download(&parts[62])?, [4]);
    Ok(())
}

fn the_memory_outlives_the_last_part_and_its_work(f: &Fixture) -> Outcome {
    let (other, values) = (f.device.stream()?, random::<u32>(MIB, 4));
    let used = || f.device.memory_stats().unwrap().used_bytes;
    let mut copy = other.zeroed::<u32>(MIB / 2)?;
    let before = used();
    let (front, back) = f.stream.upload(&values)?.into_split_at(MIB / 2)?;
    drop(front);
    assert!(used() >= before + 4 * MIB);

    let gate = f.gate(&other)?;
    other.copy(&back, &mut copy)?;
    drop(back);
    let would_take_its_place = f.stream.zeroed::<u32>(MIB)?;
    gate.open();
    assert!(other.download(&copy)? == values[MIB / 2..]);
    drop(would_take_its_place);
    f.device.trim()?;
    assert!(comes_true(|| used() <= before));
    Ok(())
}
