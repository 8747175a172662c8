//! Tests that waits and copies of host slices stay in stream order, even behind work whose memory
//! accesses were not declared.

use gpu_rt::{Launch, Result, Stream, StreamOptions};

use crate::harness::{Outcome, cases, skip};
use crate::support::{Fixture, MIB, Step, pause, random};
use crate::vendor::Vendor;

cases! {
    ; alone:
    a_copy_from_a_slice_follows_an_event_at_every_size,
    so_does_an_upload_into_memory_that_was_just_dropped,
    a_blocking_streams_upload_follows_the_legacy_stream,
    an_upload_too_large_for_a_second_copy_waits_for_its_stream,
    a_download_waits_whatever_it_copies,
    a_wait_for_the_device_covers_work_on_a_raw_handle,
}

const LENS: [usize; 5] = [1, 50_000, MIB / 4, MIB / 4 + 1, 5 * MIB];

/// Launches a kernel that reads the element at `address`, without declaring that read to gpu-rt.
fn peek(step: &Step, stream: &Stream, address: u64, to: &mut gpu_rt::Buffer<u32>) -> Result<()> {
    // SAFETY: the cases keep the memory, and order its next write by an event.
    unsafe {
        stream.launch(
            &step.0,
            Launch::new(1, 1),
            (address as *const u32, to, 0, 1),
        )
    }
}

fn a_copy_from_a_slice_follows_an_event_at_every_size(f: &Fixture) -> Outcome {
    let (step, reader, mut seen) = (f.step()?, f.device.stream()?, f.stream.zeroed(1)?);
    for len in LENS {
        let (old, new) = (vec![1; len], random(len, 1));
        let (mut device, mut pinned) = (f.stream.upload(&old)?, f.device.pinned_from(&old)?);
        for mut target in [device.view_mut(), pinned.view_mut()] {
            f.device.synchronize()?;
            let gate = f.gate(&reader)?;
            peek(&step, &reader, target.view().address(), &mut seen)?;
            f.stream.wait_event(&reader.record_event()?)?;
            f.stream.copy(&new, target.view_mut())?;
            gate.open();
            assert_eq!(reader.download(&seen)?, [3], "{len} elements");
            assert!(reader.download(target)? == new);
        }
    }
    Ok(())
}

fn so_does_an_upload_into_memory_that_was_just_dropped(f: &Fixture) -> Outcome {
    // The kernel reads a dropped buffer, which is valid only while the cache keeps its memory.
    f.device.set_memory_cache_limit(None)?;
    let (step, reader, mut seen) = (f.step()?, f.device.stream()?, f.stream.zeroed(1)?);
    for len in LENS {
        let (old, values) = (f.stream.upload(&vec![1_u32; len])?, random::<u32>(len, 1));
        f.device.synchronize()?;
        let gate = f.gate(&reader)?;
        peek(&step, &reader, old.address(), &mut seen)?;
        f.stream.wait_event(&reader.record_event()?)?;
        drop(old);
        let new = f.stream.upload(&values)?;
        gate.open();
        assert_eq!(reader.download(&seen)?, [3], "{len} elements");
        assert!(reader.download(&new)? == values);
    }
    Ok(())
}

fn a_blocking_streams_upload_follows_the_legacy_stream(f: &Fixture) -> Outcome {
    let (step, legacy) = (f.step()?, f.device.legacy_stream()?);
    let blocking = f.device.stream_with(StreamOptions::new().blocking())?;
    let (mut seen, mut target) = (f.stream.zeroed(1)?, f.stream.upload(&vec![1; MIB])?);
    // Fill the cache first, so that nothing needs to allocate while the gate is shut.
    drop(blocking.upload(&vec![0_u32; MIB])?);
    f.device.synchronize()?;
    let gate = f.gate(&legacy)?;
    peek(&step, &legacy, target.address(), &mut seen)?;
    gate.open_during(|| blocking.copy(&vec![2; MIB], &mut target))?;
    assert_eq!(f.stream.download(&seen)?, [3]);
    Ok(())
}

fn an_upload_too_large_for_a_second_copy_waits_for_its_stream(f: &Fixture) -> Outcome {
    let (step, mut seen) = (f.step()?, f.stream.upload(&[9])?);
    let (values, mut target) = (vec![2; 65 * MIB], f.stream.zeroed::<u32>(65 * MIB)?);
    f.device.synchronize()?;
    let (gate, before) = (f.gate(&f.stream)?, f.device.memory_stats()?);
    peek(&step, &f.stream, target.address(), &mut seen)?;
    gate.open_during(|| f.stream.copy(&values, &mut target))?;
    assert_eq!(f.stream.download(&seen)?, [0]);
    assert_eq!(f.device.memory_stats()?, before);
    Ok(())
}

fn a_download_waits_whatever_it_copies(f: &Fixture) -> Outcome {
    let (pinned, empty) = (f.device.zeroed_pinned::<u8>(1)?, f.stream.zeroed::<u8>(0)?);
    let downloads: [&dyn Fn() -> _; 3] = [
        &|| f.stream.download(&pinned),
        &|| f.stream.download(&empty),
        &|| f.stream.download(&[1]),
    ];
    for download in downloads {
        let (gate, end) = (f.gate(&f.stream)?, f.stream.record_event()?);
        assert!(gate.open_during(|| download().and_then(|_| end.is_complete()))?);
    }
    Ok(())
}

fn a_wait_for_the_device_covers_work_on_a_raw_handle(f: &Fixture) -> Outcome {
    /// # Safety
    ///
    /// `flag` must be valid for writes, and no other thread may access it during the call.
    unsafe extern "C" fn set_late(flag: *mut u8) {
        (0..4).for_each(|_| pause());
        // SAFETY: the case keeps the flag until it has waited for the stream.
        unsafe { flag.write_volatile(1) };
    }
    let Some(vendor) = Vendor::of(&f.device) else {
        return skip("no other library drives the CPU");
    };
    for stream in [f.stream.clone(), f.device.legacy_stream()?] {
        let mut flag = 0_u8;
        let arguments = [
            stream.as_raw() as usize,
            set_late as *const () as usize,
            &raw mut flag as usize,
        ];
        stream.synchronize()?;
        // SAFETY: these are a stream, a host function and its data.
        assert!(unsafe { vendor.call("LaunchHostFunc", &arguments) });
        f.device.synchronize()?;
        // SAFETY: `flag` is a live local.
        let seen = unsafe { (&raw const flag).read_volatile() };
        stream.synchronize()?;
        assert_eq!(seen, 1);
    }
    Ok(())
}
