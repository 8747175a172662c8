//! Tests managed (unified) memory: host guards, and hints to the driver.

use cuda_runtime_sys::driver::{CUmem_range_attribute, Driver};
use gpu_rt::{Advice, BackendKind, ErrorKind, Feature, Location};

use crate::harness::{Outcome, cases};
use crate::support::{
    Fixture, MIB, assert_capture_error, assert_fails, assert_invalid, random, stepped,
};

cases! {
    the_host_and_kernels_take_turns,
    a_guard_refuses_conflicting_work,
    hints_change_no_value_and_check_their_ranges,
    hints_reach_the_driver,
    a_peer_can_use_it,
    ; alone:
    a_guard_waits_for_its_own_work_and_no_other,
}

fn the_host_and_kernels_take_turns(f: &Fixture) -> Outcome {
    f.need(Feature::ManagedMemory)?;
    let step = f.step()?;
    for len in [0, 1, 1001, MIB / 2 + 1] {
        let mut expected = random(len, 1);
        let mut managed = f.device.managed_from(&expected)?;
        step.in_place(&f.stream, managed.view_mut(), 1)?;
        managed.write()?.reverse();
        step.in_place(&f.stream, managed.view_mut(), 2)?;
        expected = stepped(&stepped(&expected, 1), 2);
        expected.reverse();
        assert!(*managed.read()? == expected && f.stream.download(&managed)? == expected);

        let mut zeros = f.device.zeroed_managed::<u32>(len)?;
        assert!(*zeros.read()? == vec![0; len]);
        f.stream.copy(&expected, &mut zeros)?;
        assert!(*zeros.read()? == expected);
    }
    assert_invalid(f.device.zeroed_managed::<u64>(usize::MAX), &["overflows"]);
    Ok(())
}

fn a_guard_refuses_conflicting_work(f: &Fixture) -> Outcome {
    f.need(Feature::ManagedMemory)?;
    let mut managed = f.device.managed_from(&[1_u32, 2])?;
    let graph = f.stream.capture(|s| s.fill(&mut managed, 3))?;
    let guard = managed.read()?;
    assert_fails(
        f.stream.replay(&graph),
        ErrorKind::HostAccess,
        &["read guard"],
    );
    assert_eq!(f.stream.download(&managed)?, *guard);
    drop(guard);
    f.stream.replay(&graph)?;
    assert_eq!(*managed.read()?, [3, 3]);
    Ok(())
}

fn hints_change_no_value_and_check_their_ranges(f: &Fixture) -> Outcome {
    f.need(Feature::ManagedMemory)?;
    let (step, mut expected, here) = (f.step()?, random(10_001, 1), Location::Device(&f.device));
    let mut managed = f.device.managed_from(&expected)?;
    for advice in [
        Advice::ReadMostly(true),
        Advice::ReadMostly(false),
        Advice::PreferredLocation(Some(Location::Host)),
        Advice::AccessedBy(here, true),
        Advice::AccessedBy(here, false),
        Advice::PreferredLocation(None),
    ] {
        managed.advise(3..9001, advice)?;
        managed.advise(5..5, advice)?;
        f.stream.prefetch(managed.slice(1..)?, here)?;
        step.in_place(&f.stream, managed.view_mut(), 1)?;
        f.stream.prefetch(&managed, Location::Host)?;
        f.stream.prefetch(managed.slice(..0)?, here)?;
        expected = stepped(&expected, 1);
        assert!(*managed.read()? == expected);
    }
    assert_invalid(
        managed.advise(..10_002, Advice::ReadMostly(true)),
        &["advise", "10002"],
    );
    assert_invalid(
        f.stream.prefetch(&f.stream.zeroed::<u8>(1)?, here),
        &["managed"],
    );
    assert_capture_error(
        f.stream.capture(|s| s.prefetch(&managed, here)),
        &["prefetch"],
    );
    Ok(())
}

fn hints_reach_the_driver(f: &Fixture) -> Outcome {
    const HOST: i32 = -1;
    const NOWHERE: i32 = -2;
    f.need_backend(BackendKind::Cuda, "it asks CUDA's driver")?;
    f.need(Feature::ManagedMemory)?;
    let (driver, managed) = (Driver::load()?, f.device.zeroed_managed::<u8>(4 * MIB)?);
    let (here, ordinal) = (Location::Device(&f.device), f.device.ordinal() as i32);
    // Queries an attribute of each half of the buffer.
    let ask = |attribute| {
        let ask = |offset: usize| {
            let mut value = 0_i32;
            // SAFETY: the range is managed memory, and the pointer is to 4 live bytes.
            unsafe {
                driver
                    .cuMemRangeGetAttribute(
                        (&raw mut value).cast(),
                        4,
                        attribute,
                        managed.address() + offset as u64,
                        2 * MIB,
                    )
                    .unwrap()
            };
            value
        };
        // SAFETY: the closure queues no work. `foreign` only serves to make the context current.
        unsafe { f.stream.foreign(&[], |_, _| [0, 2 * MIB].map(ask)).unwrap() }
    };
    use Advice::{AccessedBy, PreferredLocation, ReadMostly};
    use CUmem_range_attribute as A;
    for (advice, expected) in [
        (ReadMostly(true), [0, 1]),
        (ReadMostly(false), [0, 0]),
        (PreferredLocation(Some(here)), [NOWHERE, ordinal]),
        (PreferredLocation(Some(Location::Host)), [NOWHERE, HOST]),
        (PreferredLocation(None), [NOWHERE; 2]),
        (AccessedBy(here, true), [NOWHERE, ordinal]),
        (AccessedBy(here, false), [NOWHERE; 2]),
    ] {
        let attribute = match advice {
            ReadMostly(_) => A::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY,
            PreferredLocation(_) => A::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION,
            _ => A::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY,
        };
        managed.advise(2 * MIB.., advice)?;
        assert_eq!(ask(attribute), expected, "{advice:?}");
    }
    f.stream.prefetch(managed.slice(..2 * MIB)?, here)?;
    f.stream
        .prefetch(managed.slice(2 * MIB..)?, Location::Host)?;
    f.stream.synchronize()?;
    assert_eq!(
        ask(A::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION),
        [ordinal, HOST]
    );
    Ok(())
}

fn a_peer_can_use_it(f: &Fixture) -> Outcome {
    f.need(Feature::ManagedMemory)?;
    let (peer, mut managed) = (f.peer()?, f.device.managed_from(&[1, 2])?);
    f.step()?.in_place(&f.stream, managed.view_mut(), 1)?;
    peer.stream
        .prefetch(&managed, Location::Device(&peer.device))?;
    peer.step()?.in_place(&peer.stream, managed.view_mut(), 2)?;
    assert_eq!(*managed.read()?, [14, 23]);
    Ok(())
}

fn a_guard_waits_for_its_own_work_and_no_other(f: &Fixture) -> Outcome {
    f.need(Feature::ManagedMemory)?;
    let (step, mut managed) = (f.step()?, f.device.managed_from(&[1, 2])?);
    let before = f.gate(&f.stream)?;
    step.in_place(&f.stream, managed.view_mut(), 1)?;
    assert_eq!(*before.open_during(|| managed.read())?, [4, 7]);

    step.in_place(&f.stream, managed.view_mut(), 1)?;
    let after = f.gate(&f.stream)?;
    assert_eq!(*managed.write()?, [13, 22]);
    drop(managed);
    after.open();
    Ok(())
}
