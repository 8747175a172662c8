//! Tests taints: memory that a panicking callback was to write, and anything computed from it, can
//! never be read as a valid result. The panics here print nothing.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use gpu_rt::dlpack::Layout;
use gpu_rt::{ErrorKind, Feature, MemoryMut, Result, Stream};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_fails};

cases! {
    every_read_fails_and_goes_on_failing,
    so_does_all_that_is_computed_from_it,
    a_copy_or_a_fill_clears_what_it_covers,
    a_window_clears_its_rows_and_not_its_gaps,
    a_callback_is_not_shown_it,
    a_graph_passes_it_on_step_by_step,
    a_graphs_own_buffers_start_each_replay_afresh,
    a_dropped_buffers_failure_is_not_the_next_ones,
    it_is_neither_lent_nor_given_back,
    a_graph_covers_what_a_buffer_has_grown_by_and_no_more,
    ; alone:
    a_dropped_streams_panic_is_heard_by_the_device,
    a_long_backlog_of_work_that_may_fail_is_judged_whole,
}

/// A callback that writes one element and then panics.
fn midway(values: &mut [u32]) {
    values[0] = 1;
    resume_unwind(Box::new("midway"))
}

/// Taints `memory`, and consumes the stream's report of the panic, so that only the taint remains.
pub fn spoil(stream: &Stream, memory: impl MemoryMut<Element = u32>) -> Result<()> {
    stream.callback_writing(memory, midway)?;
    assert_fails(stream.synchronize(), ErrorKind::Callback, &["midway"]);
    Ok(())
}

/// Checks that a read failed because [`midway`] tainted the memory.
#[track_caller]
pub fn assert_spoiled<T>(read: Result<T>) {
    assert_fails(read, ErrorKind::Callback, &["work that failed", "midway"]);
}

fn every_read_fails_and_goes_on_failing(f: &Fixture) -> Outcome {
    let (other, mut pinned) = (f.device.stream()?, f.device.zeroed_pinned::<u32>(4)?);
    f.stream.callback_writing(&mut pinned, midway)?;
    for _ in 0..2 {
        assert_spoiled(pinned.read());
        assert_spoiled(pinned.write());
        assert_spoiled(other.download(&pinned));
        assert_spoiled(other.copy(pinned.slice(3..)?, &mut [0]));
        assert_spoiled(pollster::block_on(other.download_async(&pinned)));
    }
    assert_fails(f.stream.synchronize(), ErrorKind::Callback, &["midway"]);
    assert_spoiled(f.stream.download(&pinned));
    assert_eq!(f.stream.download(pinned.slice(..0)?)?, []);
    Ok(())
}

fn so_does_all_that_is_computed_from_it(f: &Fixture) -> Outcome {
    let (step, second, third) = (f.step()?, f.device.stream()?, f.device.stream()?);
    for len in [4, MIB] {
        let mut pinned = f.device.zeroed_pinned::<u32>(len)?;
        let (mut copy, mut result) = (second.zeroed(len)?, third.zeroed(len)?);
        let (good, mut beside) = (second.upload(&[5])?, second.zeroed(1)?);
        // The second round takes the fast path for repeated launches, if gpu-rt allows it.
        for is_failing in [false, true] {
            f.stream.callback_writing(&mut pinned, move |values| {
                if is_failing {
                    midway(values)
                }
            })?;
            second.copy(&pinned, &mut copy)?;
            step.run(&second, &good, &mut beside, 1, 1)?;
            step.run(&third, &copy, &mut result, 1, len)?;
        }
        drop((pinned, copy));
        assert_spoiled(second.download(&result));
        assert_spoiled(pollster::block_on(third.download_async(&result)));
        assert_eq!(second.download(&beside)?, [16]);
        // A kernel need not write all of its output, so it does not clear the taint.
        step.run(&third, &good, &mut result, 1, 1)?;
        assert_spoiled(third.download(result.slice(1..)?));
        assert!(f.stream.synchronize().is_err());
    }
    Ok(())
}

fn a_copy_or_a_fill_clears_what_it_covers(f: &Fixture) -> Outcome {
    for len in [2, 100_000, MIB] {
        let mut pinned = f.device.zeroed_pinned::<u32>(3 * len)?;
        let (mut copy, good) = (f.stream.zeroed(3 * len)?, vec![7; len]);
        spoil(&f.stream, &mut pinned)?;
        f.stream.copy(&pinned, &mut copy)?;
        for mut memory in [pinned.view_mut(), copy.view_mut()] {
            f.stream.fill(memory.view_mut().slice_mut(..len)?, 7)?;
            f.stream
                .copy(&good, memory.view_mut().slice_mut(2 * len..)?)?;
            assert!(f.stream.download(memory.view().slice(..len)?)? == good);
            assert!(f.stream.download(memory.view().slice(2 * len..)?)? == good);
            assert_spoiled(f.stream.download(memory.view().slice(..=len)?));
            let middle = memory.view_mut().slice_mut(len..2 * len)?;
            f.stream.copy(&f.stream.upload(&good)?, middle)?;
            assert!(f.stream.download(memory)? == good.repeat(3));
        }
        assert_eq!(pinned.write()?[0], 7);
    }
    Ok(())
}

fn a_window_clears_its_rows_and_not_its_gaps(f: &Fixture) -> Outcome {
    let (stream, mut pinned) = (&f.stream, f.device.zeroed_pinned::<u32>(9)?);
    spoil(stream, &mut pinned)?;
    let (mut flat, mut pitched) = (stream.zeroed(9)?, stream.zeroed_pitched((3, 3))?);
    stream.copy(&pinned, &mut flat)?;
    stream.fill(flat.shaped_mut((3, 3))?.window_mut((1, 0), (1, 3))?, 4)?;
    let column = |x| stream.download(flat.shaped((3, 3))?.window((x, 0), (1, 3))?);
    assert_eq!(column(1)?, [4; 3]);
    assert_spoiled(column(0));
    assert_spoiled(stream.download(flat.slice(2..3)?));

    stream.fill(&mut flat, 5)?;
    let mut middle = flat.shaped_mut((3, 3))?.window_mut((1, 0), (1, 3))?;
    stream.copy(pinned.slice(..3)?, &mut middle)?;
    stream.fill(middle, 4)?;
    assert_eq!(stream.download(&flat)?, [5, 4, 5].repeat(3));

    stream.copy(&pinned, &mut pitched)?;
    assert_spoiled(stream.download(&pitched));
    stream.fill(&mut pitched, 0)?;
    assert!(
        stream
            .download(pitched.view())?
            .iter()
            .all(|&value| value == 0)
    );

    f.need(Feature::Textures)?;
    let mut array = stream.zeroed_array::<u32>((3, 3))?;
    stream.copy(&pinned, &mut array)?;
    stream.fill(array.window_mut((0, 0), (3, 2))?, 4)?;
    assert_spoiled(stream.download(&array));
    stream.fill(&mut array, 4)?;
    assert_eq!(stream.download(&array)?, [4; 9]);
    Ok(())
}

fn a_callback_is_not_shown_it(f: &Fixture) -> Outcome {
    let (other, mut pinned) = (f.device.stream()?, f.device.zeroed_pinned::<u32>(4)?);
    spoil(&f.stream, pinned.slice_mut(..2)?)?;
    let runs = Arc::new(AtomicUsize::new(0));
    let [reads, writes, beside] = [(); 3].map(|()| Arc::clone(&runs));
    let skipped = |result| assert_fails::<()>(result, ErrorKind::Callback, &["skipped", "midway"]);
    other.callback_reading(&pinned, move |_| _ = reads.fetch_add(1, SeqCst))?;
    skipped(other.synchronize());
    other.callback_reading(pinned.slice(2..)?, move |_| {
        _ = beside.fetch_add(10, SeqCst)
    })?;
    other.synchronize()?;
    other.callback_writing(&mut pinned, move |_| _ = writes.fetch_add(100, SeqCst))?;
    skipped(other.synchronize());
    assert_spoiled(other.download(pinned.slice(2..)?));
    assert_eq!((runs.load(SeqCst), Arc::strong_count(&runs)), (10, 1));
    Ok(())
}

/// Returns a callback that panics while the flag is set, and otherwise writes 5.
fn unreliable(is_failing: &Arc<AtomicBool>) -> impl FnMut(&mut [u32]) + use<> {
    let is_failing = Arc::clone(is_failing);
    move |values| match is_failing.load(SeqCst) {
        true => midway(values),
        false => values.fill(5),
    }
}

fn a_graph_passes_it_on_step_by_step(f: &Fixture) -> Outcome {
    let (step, other, is_failing) = (f.step()?, f.device.stream()?, Arc::default());
    let (mut pinned, mut result) = (f.device.zeroed_pinned::<u32>(2)?, other.zeroed(2)?);
    let (good, mut beside) = (other.upload(&[1])?, other.zeroed(1)?);
    let child = f.stream.capture(|s| {
        s.fill(&mut pinned, 0)?;
        s.callback_writing(&mut pinned, unreliable(&is_failing))?;
        s.copy(&pinned, &mut result)?;
        step.run(s, &good, &mut beside, 1, 1)
    })?;
    let parent = f
        .stream
        .capture(|s| s.replay(&child).and(s.replay(&child)))?;
    for graph in [&child, &parent] {
        for fails in [false, true, true, false] {
            is_failing.store(fails, SeqCst);
            f.stream.replay(graph)?;
            match fails {
                true => assert_spoiled(other.download(&result)),
                false => assert_eq!(other.download(&result)?, [5; 2]),
            }
            assert_eq!(other.download(&beside)?, [4]);
            assert_eq!(f.stream.synchronize().is_err(), fails);
        }
    }

    // A graph with no callback, whose second replay takes the fast path if gpu-rt allows it.
    let (mut input, mut output) = (other.zeroed(2)?, other.zeroed(2)?);
    let plain = other.capture(|s| step.run(s, &input, &mut output, 1, 2))?;
    other.replay(&plain)?;
    spoil(&other, &mut pinned)?;
    other.copy(&pinned, &mut input)?;
    other.replay(&plain)?;
    assert_spoiled(other.download(&output));
    Ok(())
}

fn a_graphs_own_buffers_start_each_replay_afresh(f: &Fixture) -> Outcome {
    let (step, is_failing) = (f.step()?, Arc::new(AtomicBool::new(true)));
    let (mut pinned, mut result) = (f.device.zeroed_pinned::<u32>(2)?, f.stream.zeroed(2)?);
    let graph = f.stream.capture(|s| {
        s.fill(&mut pinned, 0)?;
        s.callback_writing(&mut pinned, unreliable(&is_failing))?;
        // SAFETY: the kernel writes the whole buffer before it is read.
        let mut scratch = unsafe { s.uninit(2)? };
        step.run(s, &pinned, &mut scratch, 1, 2)?;
        s.copy(&scratch, &mut result)
    })?;
    f.stream.replay(&graph)?;
    assert!(f.stream.synchronize().is_err());
    assert_spoiled(f.stream.download(&result));
    is_failing.store(false, SeqCst);
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&result)?, [16; 2]);
    Ok(())
}

fn a_dropped_buffers_failure_is_not_the_next_ones(f: &Fixture) -> Outcome {
    let mut pinned = f.device.zeroed_pinned::<u32>(4)?;
    spoil(&f.stream, &mut pinned)?;
    assert_spoiled(pinned.read());
    drop(pinned);
    assert_eq!(*f.device.zeroed_pinned::<u32>(4)?.read()?, [0; 4]);
    Ok(())
}

fn it_is_neither_lent_nor_given_back(f: &Fixture) -> Outcome {
    let (mut pinned, mut copy) = (f.device.zeroed_pinned::<u32>(4)?, f.stream.zeroed(4)?);
    spoil(&f.stream, &mut pinned)?;
    f.stream.copy(&pinned, &mut copy)?;
    assert_spoiled(
        f.stream
            .export_dlpack_read_only(&copy, &Layout::contiguous(&[4])?),
    );
    if f.device.supports(Feature::ProcessSharing) {
        let mut shared = f.stream.zeroed_exportable(4)?;
        f.stream.copy(&copy, &mut shared)?;
        assert_spoiled(shared.export());
    }
    f.need(Feature::RegisteredMemory)?;
    let mut registered = f.device.register(vec![0; 4])?;
    f.stream.copy(&copy, &mut registered)?;
    let rejected = registered.into_vec().unwrap_err();
    assert_spoiled::<()>(Err(rejected.error().clone()));
    let mut registered = rejected.into_inner();
    f.stream.fill(&mut registered, 3)?;
    assert_eq!(registered.into_vec()?, [3; 4]);
    Ok(())
}

fn a_graph_covers_what_a_buffer_has_grown_by_and_no_more(f: &Fixture) -> Outcome {
    f.need(Feature::GrowableBuffers)?;
    let (step, mut pinned) = (f.step()?, f.device.zeroed_pinned::<u32>(2)?);
    let mut cache = f.device.growable::<u32>(8)?;
    f.stream.resize(&mut cache, 1)?;
    let graph = f
        .stream
        .capture(|s| step.run(s, &pinned, &mut cache, 1, 2))?;
    f.stream.resize(&mut cache, 2)?;
    spoil(&f.stream, &mut pinned)?;
    f.stream.replay(&graph)?;
    assert_spoiled(f.stream.download(cache.slice(1..)?));
    f.stream.fill(&mut pinned, 1)?;
    f.stream.fill(&mut cache, 0)?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&cache)?, [4; 2]);
    Ok(())
}

fn a_dropped_streams_panic_is_heard_by_the_device(f: &Fixture) -> Outcome {
    for is_destroyed in [false, true] {
        let (stream, mut pinned) = (f.device.stream()?, f.device.zeroed_pinned::<u32>(4)?);
        stream.callback_writing(&mut pinned, midway)?;
        stream.record_event()?.synchronize()?;
        drop(stream);
        if is_destroyed {
            f.device.trim()?;
        }
        f.device.stream()?.synchronize()?;
        assert_spoiled(pinned.read());
        assert_fails(f.device.synchronize(), ErrorKind::Callback, &["midway"]);
        f.device.synchronize()?;
    }
    Ok(())
}

fn a_long_backlog_of_work_that_may_fail_is_judged_whole(f: &Fixture) -> Outcome {
    const LEN: usize = 100;
    let (step, other) = (f.step()?, f.device.stream()?);
    for failing in [0, LEN / 2, LEN - 1, LEN] {
        let (mut pinned, mut sum) = (f.device.zeroed_pinned::<u32>(LEN)?, other.zeroed(1)?);
        let gate = f.gate(&f.stream)?;
        // A GPU's queue has room for fewer callbacks.
        gate.open_during(|| {
            (0..LEN).try_for_each(|index| {
                let write = move |values: &mut [u32]| {
                    if index == failing {
                        midway(values)
                    }
                };
                (f.stream).callback_writing(pinned.slice_mut(index..=index)?, write)?;
                step.run(&f.stream, pinned.slice(index..=index)?, &mut sum, 1, 1)
            })
        })?;
        match failing {
            LEN => assert_eq!(other.download(&sum)?, [1]),
            _ => assert_spoiled(other.download(&sum)),
        }
        assert_eq!(f.stream.synchronize().is_ok(), failing == LEN);
    }
    Ok(())
}
