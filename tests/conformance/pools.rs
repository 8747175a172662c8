//! Tests memory pools, the vendors' stream-ordered allocators.

use gpu_rt::PoolAttribute::*;
use gpu_rt::{ErrorKind, Feature};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_fails, assert_invalid, random, stepped};

cases! {
    its_buffers_are_ordinary_and_keep_it_alive,
    it_counts_keeps_and_trims_its_memory,
    attributes_read_back_and_bad_values_are_refused,
    a_graph_keeps_a_buffer_from_a_pool,
    a_new_pool_has_nothing_of_a_dropped_one,
    ; alone:
    the_current_pool_starts_as_the_default_and_can_be_chosen,
    memory_is_not_reused_while_another_stream_reads_it,
    out_of_memory_is_an_error,
    a_full_pool_waits_for_a_free_on_another_stream,
    memory_is_not_given_to_another_stream_while_its_own_reads_it,
}

fn its_buffers_are_ordinary_and_keep_it_alive(f: &Fixture) -> Outcome {
    f.need(Feature::MemoryPools)?;
    let (step, other) = (f.step()?, f.device.stream()?);
    for len in [0, 1, 1001, MIB + 1] {
        for pool in [f.device.memory_pool()?, f.device.default_memory_pool()?] {
            f.stream.fill(f.stream.zeroed_in(&pool, len)?, u32::MAX)?;
            pool.trim_to(usize::MAX)?;
            // SAFETY: the buffer is written before it is read.
            let (zeros, mut buffer) = (f.stream.zeroed_in::<u32>(&pool, len)?, unsafe {
                f.stream.uninit_in(&pool, len)?
            });
            drop(pool);
            let values = random(len, 1);
            other.copy(&values, &mut buffer)?;
            step.in_place(&other, buffer.view_mut(), 1)?;
            assert!(
                f.stream.download(&buffer)? == stepped(&values, 1)
                    && other.download(&zeros)? == vec![0; len]
            );
        }
    }
    Ok(())
}

fn it_counts_keeps_and_trims_its_memory(f: &Fixture) -> Outcome {
    const BYTES: u64 = 3 * MIB as u64;
    f.need(Feature::MemoryPools)?;
    let pool = f.device.memory_pool()?;
    let counts = || {
        [UsedBytes, PeakUsedBytes, ReservedBytes]
            .map(|attribute| pool.attribute(attribute).unwrap())
    };
    assert_eq!(counts(), [0; 3]);
    pool.set_attribute(ReleaseThreshold, u64::MAX)?;
    let buffer = f.stream.zeroed_in::<u8>(&pool, 3 * MIB)?;
    let reserved = counts()[2];
    assert!(counts() == [BYTES, BYTES, reserved] && reserved >= BYTES);

    drop(buffer);
    pool.trim_to(usize::MAX)?;
    assert_eq!(counts(), [0, BYTES, reserved]);
    drop(f.stream.zeroed_in::<u8>(&pool, 3 * MIB)?);
    assert_eq!(pool.attribute(PeakReservedBytes)?, reserved);
    pool.trim_to(0)?;
    pool.set_attribute(PeakUsedBytes, 0)?;
    assert_eq!(counts(), [0; 3]);
    Ok(())
}

fn attributes_read_back_and_bad_values_are_refused(f: &Fixture) -> Outcome {
    f.need(Feature::MemoryPools)?;
    let pool = f.device.memory_pool()?;
    for (attribute, first, then) in [
        (ReleaseThreshold, 0, 5 << 32),
        (ReuseFollowsEvents, 1, 0),
        (ReuseOpportunistically, 1, 0),
        (ReuseAddsWaits, 1, 0),
    ] {
        assert_eq!(pool.attribute(attribute)?, first);
        pool.set_attribute(attribute, then)?;
        assert_eq!(pool.attribute(attribute)?, then);
    }
    for (attribute, value) in [
        (UsedBytes, 0),
        (ReservedBytes, 0),
        (PeakUsedBytes, 1),
        (ReuseAddsWaits, 2),
    ] {
        assert_invalid(
            pool.set_attribute(attribute, value),
            &[&format!("{attribute:?}")],
        );
    }
    Ok(())
}

fn a_new_pool_has_nothing_of_a_dropped_one(f: &Fixture) -> Outcome {
    f.need(Feature::MemoryPools)?;
    for _ in 0..3 {
        let pool = f.device.memory_pool()?;
        let found = [
            ReleaseThreshold,
            ReservedBytes,
            PeakReservedBytes,
            PeakUsedBytes,
            ReuseAddsWaits,
        ];
        assert_eq!(
            found.map(|attribute| pool.attribute(attribute).unwrap()),
            [0, 0, 0, 0, 1]
        );
        pool.set_attribute(ReleaseThreshold, u64::MAX)?;
        pool.set_attribute(ReuseAddsWaits, 0)?;
        drop(f.stream.zeroed_in::<u8>(&pool, MIB)?);
        pool.trim_to(usize::MAX)?;
        drop(pool);
        f.device.trim()?;
    }
    Ok(())
}

fn a_graph_keeps_a_buffer_from_a_pool(f: &Fixture) -> Outcome {
    f.need(Feature::MemoryPools)?;
    let (step, pool, mut result) = (f.step()?, f.device.memory_pool()?, f.stream.zeroed(3)?);
    let graph = f.stream.capture(|s| {
        let mut scratch = s.zeroed_in(&pool, 3)?;
        step.in_place(s, scratch.view_mut(), 1)?;
        step.run(s, &scratch, &mut result, 2, 3)
    })?;
    for _ in 0..2 {
        pool.trim_to(0)?;
        f.stream.replay(&graph)?;
        assert!(f.stream.download(&result)? == [5; 3] && pool.attribute(UsedBytes)? >= 12);
    }
    drop(graph);
    pool.trim_to(0)?;
    assert_eq!(pool.attribute(UsedBytes)?, 0);
    Ok(())
}

fn the_current_pool_starts_as_the_default_and_can_be_chosen(f: &Fixture) -> Outcome {
    f.need(Feature::MemoryPools)?;
    let (default, own) = (f.device.default_memory_pool()?, f.device.memory_pool()?);
    assert!(f.device.current_memory_pool()? == default && own != default);
    own.set_attribute(ReleaseThreshold, 12345)?;
    f.device.set_current_memory_pool(&own)?;
    drop(own);
    f.device.trim()?;
    let current = f.device.current_memory_pool()?;
    f.device.set_current_memory_pool(&default)?;
    f.device.trim()?;
    assert_eq!(
        (
            current.attribute(ReleaseThreshold)?,
            f.device.current_memory_pool()?
        ),
        (12345, default)
    );
    Ok(())
}

fn memory_is_not_reused_while_another_stream_reads_it(f: &Fixture) -> Outcome {
    f.need(Feature::MemoryPools)?;
    let (pool, reader, mut result) = (
        f.device.memory_pool()?,
        f.device.stream()?,
        f.stream.zeroed(1000)?,
    );
    pool.set_attribute(ReleaseThreshold, u64::MAX)?;
    let mut buffer = f.stream.zeroed_in(&pool, 1000)?;
    f.stream.fill(&mut buffer, 1_u8)?;
    let gate = f.gate(&reader)?;
    reader.copy(buffer, &mut result)?;
    crate::support::pause();
    f.stream.fill(f.stream.zeroed_in(&pool, 1000)?, 2_u8)?;
    f.stream.synchronize()?;
    gate.open();
    assert_eq!(f.stream.download(&result)?, [1; 1000]);
    Ok(())
}

fn out_of_memory_is_an_error(f: &Fixture) -> Outcome {
    f.need(Feature::MemoryPools)?;
    let (pool, too_much) = (
        f.device.memory_pool()?,
        2 * f.device.properties().total_memory,
    );
    assert_fails(
        f.stream.zeroed_in::<u8>(&pool, too_much),
        ErrorKind::OutOfMemory,
        &["zeroed_in", &f.device.to_string()],
    );
    assert_eq!(
        f.stream.download(f.stream.zeroed_in::<u8>(&pool, 2)?)?,
        [0, 0]
    );
    Ok(())
}

fn a_full_pool_waits_for_a_free_on_another_stream(f: &Fixture) -> Outcome {
    let f = f.small_cpu(10 * MIB)?;
    let (pool, other) = (f.device.memory_pool()?, f.device.stream()?);
    let first = f.stream.zeroed_in::<u8>(&pool, 6 * MIB)?;
    let gate = f.gate(&f.stream)?;
    drop(first);
    let second = gate.open_during(|| other.zeroed_in::<u8>(&pool, 6 * MIB))?;
    assert!(other.download(&second)? == vec![0; 6 * MIB]);
    Ok(())
}

fn memory_is_not_given_to_another_stream_while_its_own_reads_it(f: &Fixture) -> Outcome {
    f.need(Feature::MemoryPools)?;
    let (pool, other) = (f.device.memory_pool()?, f.device.stream()?);
    pool.set_attribute(ReleaseThreshold, u64::MAX)?;
    // With `ReuseAddsWaits` on, the other stream could rightly wait for the gate.
    pool.set_attribute(ReuseAddsWaits, 0)?;
    let (mut buffer, mut result) = (f.stream.zeroed_in(&pool, 1000)?, f.stream.zeroed(1000)?);
    let first_gate = f.gate(&f.stream)?;
    f.stream.fill(&mut buffer, 1_u8)?;
    let earlier = f.stream.record_event()?;
    let second_gate = f.gate_behind(&first_gate, &f.stream)?;
    f.stream.copy(buffer, &mut result)?;
    crate::support::pause();
    other.wait_event(&earlier)?;
    let mut next = other.zeroed_in(&pool, 1000)?;
    other.fill(&mut next, 2_u8)?;
    first_gate.open();
    other.synchronize()?;
    second_gate.open();
    assert_eq!(f.stream.download(&result)?, [1; 1000]);
    Ok(())
}
