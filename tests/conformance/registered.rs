//! Tests registering (pinning) host memory that the user allocated.

use gpu_rt::{BackendKind, ErrorKind, Feature, KeptMemory, MemoryKind};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_invalid, random, stepped};

cases! {
    a_slice_that_another_library_has_partly_registered_is_uploaded,
    a_vec_is_used_in_place_and_comes_back,
    neighbours_on_one_page_are_independent,
    a_failure_loses_nothing,
    it_comes_back_from_a_library_that_lets_go_in_the_background,
    ; alone:
    it_outlives_queued_work,
}

fn a_vec_is_used_in_place_and_comes_back(f: &Fixture) -> Outcome {
    f.need(Feature::RegisteredMemory)?;
    let step = f.step()?;
    for len in [0, 1, 1001, MIB + 1] {
        let values = random(len, 1);
        let (start, expected) = (values.as_ptr(), stepped(&stepped(&values, 1), 2));
        let kind = || f.device.pointer_attributes(start as u64).unwrap().kind;
        let (mut registered, mut buffer) = (f.device.register(values)?, f.stream.zeroed(len)?);
        assert!(len == 0 || kind() == MemoryKind::Pinned);

        step.in_place(&f.stream, registered.view_mut(), 1)?;
        f.stream.copy(&registered, &mut buffer)?;
        f.stream.fill(&mut registered, 7)?;
        assert!(*registered.read()? == vec![7; len] && registered.read()?.as_ptr() == start);
        step.in_place(&f.stream, buffer.view_mut(), 2)?;
        f.stream.copy(&buffer, &mut registered)?;
        let values = registered.into_vec()?;
        assert!(values == expected && values.as_ptr() == start && kind() == MemoryKind::Unknown);
    }
    Ok(())
}

fn neighbours_on_one_page_are_independent(f: &Fixture) -> Outcome {
    f.need(Feature::RegisteredMemory)?;
    let step = f.step()?;
    let all: Vec<_> = (0..40)
        .map(|value| f.device.register(vec![value; 3]))
        .collect::<Result<_, _>>()?;
    for (value, mut registered) in (0..).zip(all) {
        step.in_place(&f.stream, registered.view_mut(), 1)?;
        assert_eq!(registered.into_vec()?, [3 * value + 1; 3]);
    }
    Ok(())
}

fn a_failure_loses_nothing(f: &Fixture) -> Outcome {
    f.need(Feature::RegisteredMemory)?;
    // SAFETY: the closure queues no work.
    let rejected = unsafe {
        f.stream
            .foreign(&[], |_, _| f.device.register(vec![1_u32, 2]))?
    }
    .unwrap_err();
    assert_eq!(rejected.error().kind(), ErrorKind::NotAllowed);

    let mut registered = f.device.register(rejected.into_inner())?;
    let graph = f
        .stream
        .capture(|s| s.fill(registered.slice_mut(1..)?, 5))?;
    let rejected = registered.into_vec().unwrap_err();
    assert_invalid::<()>(Err(rejected.error().clone()), &["into_vec", "graph"]);
    f.stream.replay(&graph)?;
    drop(graph);
    assert_eq!(rejected.into_inner().into_vec()?, [1, 5]);
    Ok(())
}

fn it_comes_back_from_a_library_that_lets_go_in_the_background(f: &Fixture) -> Outcome {
    f.need(Feature::RegisteredMemory)?;
    let mut registered = f.device.register(vec![1_u32, 2])?;
    let kept = KeptMemory::new(&mut registered)?;
    f.device.release_later(move || {
        crate::support::pause();
        drop(kept);
    });
    assert_eq!(registered.into_vec()?, [1, 2]);
    Ok(())
}

fn it_outlives_queued_work(f: &Fixture) -> Outcome {
    f.need(Feature::RegisteredMemory)?;
    let values: Vec<u8> = random(MIB, 1);
    let (registered, mut buffer) = (f.device.register(values.clone())?, f.stream.zeroed(MIB)?);
    let (start, gate) = (registered.read()?.as_ptr(), f.gate(&f.stream)?);
    f.stream.copy(&registered, &mut buffer)?;
    drop(registered);
    crate::support::pause();
    let _would_take_its_place = std::hint::black_box(vec![1_u8; MIB]);
    gate.open();
    assert!(f.stream.download(&buffer)? == values);
    f.device.trim()?;
    assert_eq!(
        f.device.pointer_attributes(start as u64)?.kind,
        MemoryKind::Unknown
    );
    Ok(())
}

fn a_slice_that_another_library_has_partly_registered_is_uploaded(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cuda, "only CUDA is handed slices")?;
    let driver = cuda_runtime_sys::driver::Driver::load()?;
    gpu_rt::backend::get(f.device.backend())?.set_device(f.device.ordinal())?;
    let mut values = random::<u8>(2 << 20, 1);
    for start in [0, 1 << 20] {
        let part = values[start..].as_mut_ptr().cast();
        // SAFETY: the part lies within the `Vec`, and is unregistered before that is dropped.
        let uploaded = unsafe {
            driver.cuMemHostRegister_v2(part, 1 << 19, 0)?;
            let uploaded = f.stream.upload(&values);
            driver.cuMemHostUnregister(part)?;
            uploaded?
        };
        assert!(f.stream.download(&uploaded)? == values);
    }
    Ok(())
}
