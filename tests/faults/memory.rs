//! Fault-injection scenarios for allocating and releasing each kind of memory, and modules.

use gpu_rt::{Advice, Feature, Location, Rejected, Sampling};

use super::rig::{KIB, Outcome, Rig, numbers, step, stepped, twice};
use super::scenarios;

scenarios! {
    cached_memory_is_reused,
    pages_are_mapped_and_freed,
    uncached_memory_is_freed,
    pinned_memory,
    managed_memory,
    registered_memory,
    pooled_memory,
    growable_memory,
    exportable_memory,
    arrays_and_textures,
    modules_and_variables,
}

/// Drops each batch while another stream's read of it is still queued.
fn drop_while_in_use(rig: &Rig) -> Outcome {
    let [a, b] = rig.streams()?;
    let mut results = twice!(rig, b.zeroed::<u32>(2));
    for index in 0..2 {
        let batch = twice!(rig, a.upload(&[index as u32 + 7]));
        twice!(rig, b.copy(&batch, results.slice_mut(index..=index)?));
    }
    let last = twice!(rig, a.upload(&[1_u32]));
    assert_eq!(twice!(rig, a.download(&last)), [1]);
    assert_eq!(twice!(rig, b.download(&results)), [7, 8]);
    Ok(())
}

fn cached_memory_is_reused(rig: &Rig) -> Outcome {
    drop_while_in_use(rig)
}

/// Frees the middle of a segment of pages first, and its ends later.
fn pages_are_mapped_and_freed(rig: &Rig) -> Outcome {
    let stream = twice!(rig, rig.device.stream());
    drop(twice!(rig, stream.zeroed::<u8>(5 * KIB * KIB)));
    let first = twice!(rig, stream.upload(&[1_u8]));
    let middle = twice!(rig, stream.zeroed::<u8>(4 * KIB * KIB));
    let last = twice!(rig, stream.zeroed::<u8>(1));
    drop(middle);
    twice!(rig, rig.device.trim());
    assert_eq!(twice!(rig, stream.download(&first)), [1]);
    assert_eq!(twice!(rig, stream.download(&last)), [0]);
    Ok(())
}

fn uncached_memory_is_freed(rig: &Rig) -> Outcome {
    rig.device.set_memory_cache_limit(Some(0))?;
    let outcome = drop_while_in_use(rig);
    rig.device.set_memory_cache_limit(None)?;
    outcome
}

fn pinned_memory(rig: &Rig) -> Outcome {
    let ([a, b], values) = (rig.streams()?, numbers(100, 1));
    let mut pinned = twice!(rig, rig.device.zeroed_write_combined(100));
    twice!(rig, a.copy(&values, &mut pinned));
    let mut buffer = twice!(rig, a.zeroed(100));
    twice!(rig, a.copy(&pinned, &mut buffer));
    // A failed attempt to take a guard must not leave the buffer locked.
    twice!(rig, pinned.write().map(|mut guard| guard.fill(0)));
    twice!(rig, b.copy(&buffer, &mut pinned));
    assert!(*twice!(rig, pinned.read()) == values);
    Ok(())
}

fn managed_memory(rig: &Rig) -> Outcome {
    rig.need(Feature::ManagedMemory)?;
    let [a, b] = rig.streams()?;
    let mut managed = twice!(rig, rig.device.managed_from(&[1_u32, 2]));
    twice!(rig, managed.advise(.., Advice::ReadMostly(true)));
    twice!(rig, a.prefetch(&managed, Location::Device(&rig.device)));
    twice!(rig, b.fill(managed.slice_mut(1..)?, 5));
    assert_eq!(*twice!(rig, managed.read()), [1, 5]);
    twice!(rig, a.fill(&mut managed, 6));
    Ok(())
}

/// Like `twice!`, for a call that takes a value and returns it inside the error on failure.
fn twice_with<T, U>(
    rig: &Rig,
    value: T,
    call: impl Fn(T) -> Result<U, Rejected<T>>,
) -> gpu_rt::Result<U> {
    Ok(call(value).or_else(|rejected| {
        rig.errors.borrow_mut().push(rejected.error().clone());
        call(rejected.into_inner())
    })?)
}

fn registered_memory(rig: &Rig) -> Outcome {
    rig.need(Feature::RegisteredMemory)?;
    let (stream, buffer) = (twice!(rig, rig.device.stream()), vec![0_u32; 100]);
    let ones = twice!(rig, stream.upload(&[1; 100]));
    let mut registered = twice_with(rig, buffer, |values| rig.device.register(values))?;
    twice!(rig, stream.copy(&ones, &mut registered));
    let values = twice_with(rig, registered, |registered| registered.into_vec())?;
    assert_eq!(values, [1; 100]);
    let mut dropped = twice_with(rig, values, |values| rig.device.register(values))?;
    twice!(rig, stream.copy(&ones, &mut dropped));
    Ok(())
}

fn pooled_memory(rig: &Rig) -> Outcome {
    rig.need(Feature::MemoryPools)?;
    let ([a, b], pool) = (rig.streams()?, twice!(rig, rig.device.memory_pool()));
    let mut pooled = twice!(rig, a.zeroed_in(&pool, 10));
    let mut result = twice!(rig, b.zeroed(10));
    twice!(rig, a.fill(&mut pooled, 4_u32));
    twice!(rig, b.copy(&pooled, &mut result));
    drop(pooled);
    twice!(rig, pool.trim_to(0));
    assert_eq!(twice!(rig, b.download(&result)), [4; 10]);
    Ok(())
}

fn growable_memory(rig: &Rig) -> Outcome {
    rig.need(Feature::GrowableBuffers)?;
    let stream = twice!(rig, rig.device.stream());
    let mut growable = twice!(rig, rig.device.growable::<u8>(8 * KIB * KIB));
    twice!(rig, stream.resize(&mut growable, 1));
    twice!(rig, stream.fill(&mut growable, 9));
    twice!(rig, stream.resize(&mut growable, 2 * KIB * KIB + 1));
    assert_eq!(twice!(rig, stream.download(growable.slice(..2)?)), [9, 0]);
    twice!(rig, stream.fill(&mut growable, 1));
    Ok(())
}

fn exportable_memory(rig: &Rig) -> Outcome {
    rig.need(Feature::ProcessSharing)?;
    let stream = twice!(rig, rig.device.stream());
    let buffer = twice!(rig, stream.zeroed_exportable::<u32>(2));
    twice!(rig, buffer.export());
    assert_eq!(twice!(rig, stream.download(&buffer)), [0, 0]);
    Ok(())
}

fn arrays_and_textures(rig: &Rig) -> Outcome {
    rig.need(Feature::Textures)?;
    let ([a, b], values) = (rig.streams()?, numbers(12, 1));
    let mut array = twice!(rig, a.zeroed_array::<u32>((4, 3)));
    twice!(rig, b.copy(&values, &mut array));
    let _texture = twice!(rig, array.texture(Sampling::new()));
    let _surface = twice!(rig, array.surface(0));
    assert_eq!(twice!(rig, a.download(&array)), values);
    Ok(())
}

fn modules_and_variables(rig: &Rig) -> Outcome {
    let ([a, b], values) = (rig.streams()?, numbers(16, 1));
    let module = twice!(rig, vendor_spy::module(&rig.device));
    let kernel = twice!(rig, module.kernel("step"));
    let mut table = twice!(rig, module.variable::<u32>("table"));
    let mut result = twice!(rig, b.zeroed(16));
    twice!(rig, a.copy(&values, &mut table));
    twice!(rig, step(&b, &kernel, &table, &mut result, 16));
    drop((module, kernel, table));
    assert_eq!(twice!(rig, b.download(&result)), stepped(&values));
    Ok(())
}
