//! Tests registering host memory that another value owns, such as a memory-mapped file.

use std::io::Write;
use std::sync::Arc;

use gpu_rt::{ErrorKind, Feature, MemoryKind};
use memmap2::{Mmap, MmapOptions};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, pause, random, stepped};

cases! {
    a_read_only_file_is_read_in_place,
    a_private_mapping_is_written_in_place,
    a_failure_gives_the_owner_back,
    ; alone:
    the_owner_outlives_queued_work_and_graphs,
}

fn file_of(values: &[u32]) -> std::io::Result<std::fs::File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytemuck::cast_slice(values)).map(|()| file)
}

fn a_read_only_file_is_read_in_place(f: &Fixture) -> Outcome {
    f.need(Feature::ReadOnlyRegistration)?;
    let step = f.step()?;
    for len in [0, 1001, MIB] {
        let values = random::<u32>(len, 1);
        // SAFETY: the file has no name, so nothing else can change it or map it.
        let mapping = unsafe { Mmap::map(&file_of(&values)?)? };
        let start = mapping.as_ptr();
        // SAFETY: the mapping is the only way to the file, and is registered once.
        let mapped = unsafe { f.device.register_read_only(mapping)? };
        let mut result = f.stream.zeroed(len)?;
        step.run(&f.stream, mapped.cast::<u32>()?, &mut result, 1, len)?;
        assert!(f.stream.download(&result)? == stepped(&values, 1));
        f.stream.copy(mapped.cast::<u32>()?, &mut result)?;
        assert!(f.stream.download(&result)? == values);
        assert!(len == 0 || mapped.read()?.as_ptr() == start);
    }
    Ok(())
}

fn a_private_mapping_is_written_in_place(f: &Fixture) -> Outcome {
    f.need(Feature::RegisteredMemory)?;
    let values = random::<u32>(1001, 2);
    // SAFETY: the file has no name, so the mapping is the only way to it. It is registered once.
    let mut mapped = unsafe {
        let mapping = MmapOptions::new().map_copy(&file_of(&values)?)?;
        f.device.register_mapped(mapping)?
    };
    f.step()?.in_place(&f.stream, mapped.cast_mut()?, 1)?;
    assert!(bytemuck::cast_slice::<u8, u32>(&mapped.read()?) == stepped(&values, 1));
    mapped.write()?[..2].copy_from_slice(&[8, 9]);
    assert_eq!(f.stream.download(mapped.slice(..2)?)?, [8, 9]);
    Ok(())
}

fn a_failure_gives_the_owner_back(f: &Fixture) -> Outcome {
    let owner: Box<[u32]> = [1, 2].into();
    // SAFETY: the closure queues no work, and only the box can reach its elements.
    let rejected = unsafe {
        f.stream
            .foreign(&[], |_, _| f.device.register_mapped(owner))?
    };
    let rejected = rejected.unwrap_err();
    assert_eq!(rejected.error().kind(), ErrorKind::NotAllowed);
    assert_eq!(*rejected.into_inner(), [1, 2]);
    Ok(())
}

fn the_owner_outlives_queued_work_and_graphs(f: &Fixture) -> Outcome {
    f.need(Feature::ReadOnlyRegistration)?;
    let values: Arc<[u8]> = random(MIB, 3).into();
    let kind = || (f.device.pointer_attributes(values.as_ptr() as u64)).map(|found| found.kind);
    // SAFETY: an `Arc`'s elements neither change nor move, and they are registered once.
    let mapped = unsafe { f.device.register_read_only(Arc::clone(&values))? };
    let mut buffer = f.stream.zeroed(MIB)?;
    let graph = f.stream.capture(|s| s.copy(&mapped, &mut buffer))?;
    drop(mapped);
    f.device.wait_for_releases()?;
    assert_eq!(kind()?, MemoryKind::Pinned);

    let gate = f.gate(&f.stream)?;
    f.stream.replay(&graph)?;
    drop(graph);
    pause();
    assert_eq!(Arc::strong_count(&values), 2);
    gate.open();
    assert!(f.stream.download(&buffer)? == *values);
    f.device.wait_for_releases()?;
    assert_eq!(
        (Arc::strong_count(&values), kind()?),
        (1, MemoryKind::Unknown)
    );
    Ok(())
}
