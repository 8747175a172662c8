//! Tests growable buffers, which keep their address as they grow and shrink.

use gpu_rt::{CpuOptions, ErrorKind, Feature, Launch};

use crate::harness::{Outcome, cases};
use crate::stores::{Size, count, indices};
use crate::support::{
    Fixture, MIB, assert_capture_error, assert_fails, assert_invalid, assert_lost, random, stepped,
};

cases! {
    it_keeps_its_address_and_elements_and_adds_zeros,
    a_graph_stays_valid_as_it_grows_shrinks_and_is_dropped,
    windows_reach_across_all_that_it_has_grown_by,
    a_window_may_be_of_slices_that_are_larger_than_a_mapping,
    ; alone:
    a_recorded_launch_covers_what_its_buffer_grows_by,
    a_checked_replay_may_use_what_its_buffer_has_grown_by,
    only_its_length_takes_memory_and_a_failure_changes_nothing,
}

fn it_keeps_its_address_and_elements_and_adds_zeros(f: &Fixture) -> Outcome {
    f.need(Feature::GrowableBuffers)?;
    let (step, other, mut buffer) = (
        f.step()?,
        f.device.stream()?,
        f.device.growable::<u32>(2 * MIB + 1)?,
    );
    let (address, mut expected) = (buffer.address(), Vec::new());
    for len in [0, 1, 1001, MIB / 2, MIB / 2 + 1, 5, 0, 7, 2 * MIB + 1] {
        f.stream.resize(&mut buffer, len)?;
        step.in_place(&other, buffer.view_mut(), 1)?;
        expected.resize(len, 0);
        expected = stepped(&expected, 1);
        assert!(f.stream.download(&buffer)? == expected);
        assert!(
            buffer.address() == address && (len..=buffer.max_len()).contains(&buffer.capacity())
        );
    }
    let values = random(buffer.len(), 1);
    f.stream.copy(&values, &mut buffer)?;
    assert_invalid(
        f.stream.resize(&mut buffer, 2 * MIB + 2),
        &["2097154", "2097153"],
    );
    assert!(f.stream.download(&buffer)? == values);
    assert_invalid(f.device.growable::<u32>(usize::MAX), &["overflows"]);
    f.stream.resize(&mut f.device.growable::<u8>(0)?, 0)?;
    Ok(())
}

fn a_graph_stays_valid_as_it_grows_shrinks_and_is_dropped(f: &Fixture) -> Outcome {
    f.need(Feature::GrowableBuffers)?;
    let (step, mut buffer, mut result) =
        (f.step()?, f.device.growable(4 * MIB)?, f.stream.zeroed(3)?);
    f.stream.resize(&mut buffer, 3)?;
    let graph = f.stream.capture(|s| {
        assert_capture_error(s.resize(&mut buffer, 4), &["resizing"]);
        step.in_place(s, buffer.view_mut(), 1)?;
        s.copy(&buffer, &mut result)
    })?;
    for len in [4 * MIB, 0] {
        f.stream.resize(&mut buffer, len)?;
        f.stream.replay(&graph)?;
    }
    drop(buffer);
    f.device.trim()?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&result)?, [13; 3]);
    Ok(())
}

fn only_its_length_takes_memory_and_a_failure_changes_nothing(f: &Fixture) -> Outcome {
    f.need(Feature::GrowableBuffers)?;
    let (before, too_much) = (
        f.device.available_memory()?,
        2 * f.device.properties().total_memory,
    );
    let taken = || before.saturating_sub(f.device.available_memory().unwrap());
    let mut buffer = f.device.growable::<u8>(too_much)?;
    f.stream.resize(&mut buffer, 128 * MIB)?;
    assert!((128 * MIB..192 * MIB).contains(&taken()));

    f.stream.fill(&mut buffer, 7)?;
    assert_fails(
        f.stream.resize(&mut buffer, too_much),
        ErrorKind::OutOfMemory,
        &["cannot grow"],
    );
    f.stream.resize(&mut buffer, 128 * MIB + 1)?;
    assert_eq!(f.stream.download(buffer.slice(128 * MIB - 1..)?)?, [7, 0]);
    drop(buffer);
    f.device.trim()?;
    assert!(taken() < 64 * MIB);
    Ok(())
}

/// Returns a volume of zeros that has `values` in the window with this origin and size.
fn zeros_around(whole: Size, (origin, size): (Size, Size), values: &[u32]) -> Vec<u32> {
    let mut volume = vec![0; count(whole)];
    (indices(whole, origin, size).zip(values)).for_each(|(index, &value)| volume[index] = value);
    volume
}

/// Each growth maps another piece of physical memory. Fills and copies of a 3D window must work
/// across the boundaries between those pieces.
fn windows_reach_across_all_that_it_has_grown_by(f: &Fixture) -> Outcome {
    const SIZE: Size = (1001, 701, 3);
    const PART: (Size, Size) = ((1, 2, 0), (999, 698, 3));
    f.need(Feature::GrowableBuffers)?;
    let mut buffer = f.device.growable::<u32>(count(SIZE))?;
    for len in [1, MIB + MIB / 2, count(SIZE)] {
        f.stream.resize(&mut buffer, len)?;
    }
    let values = random::<u32>(count(PART.1), 1);
    let expected = zeros_around(SIZE, PART, &values);
    let mut window = buffer.shaped_mut(SIZE)?.window_mut(PART.0, PART.1)?;
    f.stream.fill(&mut window, u32::MAX)?;
    f.stream.copy(&f.stream.upload(&values)?, window)?;
    assert!(f.stream.download(&buffer)? == expected);
    f.need(Feature::Textures)?;
    let mut array = f.stream.zeroed_array(SIZE)?;
    f.stream.copy(&buffer, &mut array)?;
    assert!(f.stream.download(&array)? == expected);
    Ok(())
}

/// A slice is one z plane of a volume, here 4 MiB. A mapping is one piece of a growable buffer's
/// physical memory, 2 MiB on some ROCm versions. Copies of a small window must work even though its
/// plane does not fit in one mapping.
fn a_window_may_be_of_slices_that_are_larger_than_a_mapping(f: &Fixture) -> Outcome {
    const SIZE: Size = (1024, 1024, 1);
    const PART: (Size, Size) = ((3, 5, 0), (600, 2, 1));
    f.need(Feature::GrowableBuffers)?;
    let (mut buffer, values) = (f.device.growable(count(SIZE))?, random::<u32>(1200, 1));
    f.stream.resize(&mut buffer, count(SIZE))?;
    let expected = zeros_around(SIZE, PART, &values);
    let window = buffer.shaped_mut(SIZE)?.window_mut(PART.0, PART.1)?;
    f.stream.copy(&values, window)?;
    assert!(f.stream.download(&buffer)? == expected);
    let window = buffer.shaped(SIZE)?.window(PART.0, PART.1)?;
    assert!(f.stream.download(window)? == values);
    Ok(())
}

/// A launch is recorded while its buffer is short, and replayed after the buffer has grown. The
/// replay must count as writing the added elements too, so another stream's download of them must
/// wait for it. With `is_changed_later`, the launch gets the buffer from `set_launch`.
fn a_recorded_launch_covers_what_its_buffer_grows_by(f: &Fixture) -> Outcome {
    f.need(Feature::GrowableBuffers)?;
    let (step, other, ones) = (f.step()?, f.device.stream()?, f.stream.upload(&[1; 4])?);
    for (len, is_changed_later) in [(0, false), (2, false), (2, true)] {
        let (mut cache, mut spare) = (f.device.growable::<u32>(MIB)?, f.stream.zeroed(4)?);
        f.stream.resize(&mut cache, len)?;
        let (mut graph, node) = f.stream.capture_returning(|s| {
            let to = if is_changed_later {
                spare.view_mut()
            } else {
                cache.view_mut()
            };
            step.run(s, &ones, to, 4, 4).and_then(|()| s.last_node())
        })?;
        if is_changed_later {
            // SAFETY: the buffer has four elements at the replay.
            unsafe {
                graph.set_launch(
                    node,
                    &step.0,
                    Launch::over(4),
                    (&ones, &mut cache, 4, 4),
                    &[],
                )?
            };
        }
        f.stream.resize(&mut cache, 4)?;
        f.stream.synchronize()?;
        let gate = f.gate(&f.stream)?;
        f.stream.replay(&graph)?;
        assert_eq!(
            gate.open_during(|| other.download(cache.slice(2..)?))?,
            [7; 2]
        );
    }
    Ok(())
}

fn a_checked_replay_may_use_what_its_buffer_has_grown_by(f: &Fixture) -> Outcome {
    let f = f.fresh_cpu(CpuOptions::new().checked(true))?;
    f.need(Feature::GrowableBuffers)?;
    let (step, ones, mut cache) = (f.step()?, f.stream.upload(&[1; 8])?, f.device.growable(8)?);
    f.stream.resize(&mut cache, 2)?;
    let [within, beyond] =
        [4, 5].map(|len| f.stream.capture(|s| step.run(s, &ones, &mut cache, 4, len)));
    f.stream.resize(&mut cache, 4)?;
    f.stream.replay(&within?)?;
    assert_eq!(f.stream.download(&cache)?, [7; 4]);
    f.stream.replay(&beyond?)?;
    assert_lost(f.stream.synchronize(), &["out of bounds"]);
    Ok(())
}
