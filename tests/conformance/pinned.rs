//! Tests pinned host memory and its guards.

use cuda_runtime_sys::driver::{CU_MEMHOSTALLOC_WRITECOMBINED, Driver};
use gpu_rt::BackendKind;
use gpu_rt::ErrorKind::HostAccess;

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_fails, random, stepped};

cases! {
    kernels_can_use_it,
    write_combined_memory_uploads,
    write_combining_is_only_for_those_who_ask,
    a_guard_refuses_conflicting_work,
    a_forgotten_guard_is_harmless,
    ; alone:
    overwriting_waits_for_an_upload,
    reading_waits_for_a_download_and_no_more,
    dropped_memory_is_not_reused_while_a_copy_is_queued,
}

fn kernels_can_use_it(f: &Fixture) -> Outcome {
    let values = random(1000, 1);
    let (from, mut to) = (
        f.device.pinned_from(&values)?,
        f.device.zeroed_pinned(1000)?,
    );
    f.step()?.run(&f.stream, &from, &mut to, 5, 1000)?;
    assert_eq!(*to.read()?, stepped(&values, 5));
    Ok(())
}

fn write_combined_memory_uploads(f: &Fixture) -> Outcome {
    for len in [0, 1001] {
        let (values, mut pinned) = (random::<u16>(len, 1), f.device.zeroed_write_combined(len)?);
        let mut buffer = f.stream.upload(&values)?;
        f.stream.copy(&pinned, &mut buffer)?;
        pinned.write()?.copy_from_slice(&values);
        assert_eq!(f.stream.download(&buffer)?, vec![0; len]);
        f.stream.copy(pinned, &mut buffer)?;
        assert_eq!(f.stream.download(&buffer)?, values);
    }
    Ok(())
}

fn a_guard_refuses_conflicting_work(f: &Fixture) -> Outcome {
    let (mut pinned, mut buffer) = (f.device.pinned_from(&[1_u32, 2])?, f.stream.zeroed(2)?);
    let up = f.stream.capture(|s| s.copy(&pinned, &mut buffer))?;
    let down = f.stream.capture(|s| s.copy(&buffer, &mut pinned))?;

    let (first, second) = (pinned.read()?, pinned.read()?);
    f.stream.replay(&up)?;
    drop(first);
    assert_fails(f.stream.replay(&down), HostAccess, &["read guard"]);
    drop(second);

    let mut guard = pinned.write()?;
    guard[0] = 7;
    assert_fails(f.stream.replay(&up), HostAccess, &["write guard"]);
    drop(guard);
    f.stream.replay(&down)?;
    assert_eq!(*pinned.read()?, [1, 2]);
    Ok(())
}

fn a_forgotten_guard_is_harmless(f: &Fixture) -> Outcome {
    let mut pinned = f.device.pinned_from(&[1_u32, 2])?;
    std::mem::forget(pinned.read()?);
    assert_fails(f.stream.fill(&mut pinned, 3), HostAccess, &[]);
    std::mem::forget(pinned.write()?);
    assert_fails(f.stream.download(&pinned), HostAccess, &[]);
    pinned.write()?[0] = 5;
    assert_eq!(f.stream.download(&pinned)?, [5, 2]);
    Ok(())
}

fn overwriting_waits_for_an_upload(f: &Fixture) -> Outcome {
    let values: Vec<u8> = random(8 * MIB, 1);
    let (mut pinned, mut buffer) = (f.device.pinned_from(&values)?, f.stream.zeroed(8 * MIB)?);
    let gate = f.gate(&f.stream)?;
    f.stream.copy(&pinned, &mut buffer)?;
    assert!(*pinned.read()? == values);
    gate.open_during(|| pinned.write().map(|mut guard| guard.fill(0)))?;
    assert!(f.stream.download(&buffer)? == values);
    Ok(())
}

fn reading_waits_for_a_download_and_no_more(f: &Fixture) -> Outcome {
    let (mut pinned, buffer) = (f.device.zeroed_pinned(3)?, f.stream.upload(&[4_u32, 5, 6])?);
    let before = f.gate(&f.stream)?;
    f.stream.copy(&buffer, &mut pinned)?;
    assert_eq!(*before.open_during(|| pinned.read())?, [4, 5, 6]);

    f.stream.fill(&mut pinned, 9)?;
    let after = f.gate(&f.stream)?;
    assert_eq!(*pinned.read()?, [9; 3]);
    after.open();
    Ok(())
}

fn dropped_memory_is_not_reused_while_a_copy_is_queued(f: &Fixture) -> Outcome {
    let mut buffer = f.stream.zeroed(1000)?;
    let gate = f.gate(&f.stream)?;
    f.stream
        .copy(&f.device.pinned_from(&[1_u32; 1000])?, &mut buffer)?;
    let _next = f.device.pinned_from(&[2_u32; 1000])?;
    gate.open();
    assert_eq!(f.stream.download(&buffer)?, [1; 1000]);
    Ok(())
}

fn write_combining_is_only_for_those_who_ask(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cuda, "it asks CUDA's driver")?;
    let driver = Driver::load()?;
    for (pinned, is_combined) in [
        (f.device.zeroed_write_combined::<u8>(1)?, true),
        (f.device.zeroed_pinned(1)?, false),
        (f.device.pinned_from(&[1])?, false),
    ] {
        let mut flags = 0;
        // SAFETY: the memory is pinned, and the pointer is to a live value.
        let ask = || unsafe { driver.cuMemHostGetFlags(&mut flags, pinned.address() as _) };
        f.device.while_current(ask)??;
        assert_eq!(flags & CU_MEMHOSTALLOC_WRITECOMBINED != 0, is_combined);
    }
    Ok(())
}
