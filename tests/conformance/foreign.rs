//! Tests `Stream::foreign` and related calls, which order another library's work with gpu-rt's.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, TryRecvError};

use cuda_runtime_sys::driver::Driver;
use gpu_rt::{
    Access, BackendKind, Buffer, ErrorKind, KeptMemory, RawStream, Result, Stream, backend,
};
use hip_runtime_sys::{v6, v7};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_fails, pause};

cases! {
    it_is_recorded_in_a_capture,
    calling_the_library_from_inside_is_an_error,
    a_library_is_called_with_its_device_current,
    ; alone:
    a_release_follows_queued_work_and_survives_a_panic,
    kept_memory_outlives_its_buffer_and_is_ordered_with_it,
    it_is_ordered_like_other_work_even_if_it_panics,
}

/// Queues a copy from the first of `pointers` to the second directly with the vendor, as another
/// library would.
///
/// # Safety
///
/// The stream must be live, and both pointers must stay valid for `bytes` bytes until the copy is
/// done.
unsafe fn vendor_copy(
    backend: BackendKind,
    raw: &RawStream<'_>,
    pointers: &[*mut c_void],
    bytes: usize,
) -> Outcome {
    let (from, to, stream) = (pointers[0] as usize, pointers[1] as usize, raw.as_raw());
    // SAFETY: the caller passes two device ranges of `bytes`, and the stream is live.
    unsafe {
        match backend::get(backend)?.library_version() {
            None => {
                raw.enqueue_on_cpu(move || std::ptr::copy(from as *const u8, to as *mut u8, bytes))?
            }
            Some((6, _)) => {
                v6::Runtime::load()?.hipMemcpyDtoDAsync(to as _, from as _, bytes, stream.cast())?
            }
            Some((7, _)) => {
                v7::Runtime::load()?.hipMemcpyDtoDAsync(to as _, from as _, bytes, stream.cast())?
            }
            Some(_) => {
                Driver::load()?.cuMemcpyDtoDAsync_v2(to as _, from as _, bytes, stream.cast())?
            }
        }
    }
    Ok(())
}

fn foreign_copy(
    stream: &Stream,
    from: &Buffer<u32>,
    to: &mut Buffer<u32>,
    then: impl FnOnce(),
) -> Result<()> {
    assert_eq!(from.len(), to.len());
    // SAFETY: the copy accesses only the two buffers, as declared.
    unsafe {
        stream.foreign(&[Access::read(from), Access::write(to)], |raw, pointers| {
            vendor_copy(stream.device().backend(), raw, pointers, 4 * from.len()).unwrap();
            then();
        })
    }
}

fn it_is_recorded_in_a_capture(f: &Fixture) -> Outcome {
    let (mut from, mut to) = (f.stream.upload(&[1; 10])?, f.stream.zeroed(10)?);
    let graph = f
        .stream
        .capture(|s| foreign_copy(s, &from, &mut to, || ()))?;
    assert_eq!(f.stream.download(&to)?, [0; 10]);
    for value in [2, 3] {
        f.stream.fill(&mut from, value)?;
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(&to)?, [value; 10]);
    }
    Ok(())
}

fn calling_the_library_from_inside_is_an_error(f: &Fixture) -> Outcome {
    let (buffer, dropped) = (f.stream.upload(&[1_u32])?, f.stream.zeroed::<u8>(1)?);
    let pinned = f.device.pinned_from(&[1_u32])?;
    let guard = pinned.read()?;
    // SAFETY: the closure queues nothing.
    let inner = unsafe {
        f.stream
            .foreign(&[Access::write(&buffer), Access::read(&pinned)], |_, _| {
                drop((dropped, guard));
                assert!(
                    backend::get(f.device.backend())?
                        .synchronize_device()
                        .is_err()
                );
                f.stream.download(&buffer)
            })?
    };
    assert_fails(inner, ErrorKind::NotAllowed, &["foreign"]);
    assert_eq!(f.stream.download(&buffer)?, [1]);
    Ok(())
}

fn it_is_ordered_like_other_work_even_if_it_panics(f: &Fixture) -> Outcome {
    let (middle, last) = (f.device.stream()?, f.device.stream()?);
    let (mut from, mut to) = (f.stream.zeroed(10)?, last.zeroed(10)?);
    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut from, 6)?;
    let panicking = || {
        foreign_copy(&middle, &from, &mut to, || {
            std::panic::resume_unwind(Box::new(()))
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
    assert_eq!(gate.open_during(|| last.download(&to))?, [6; 10]);
    Ok(())
}

fn a_library_is_called_with_its_device_current(f: &Fixture) -> Outcome {
    let raw = backend::get(f.device.backend())?;
    let inner = f.device.while_current(|| f.stream.synchronize())?;
    assert_fails(inner, ErrorKind::NotAllowed, &["foreign"]);

    let (peer, own) = (f.peer()?.device, raw.current_device()?);
    for device in [&peer, &f.device] {
        let current = device.while_current(|| raw.current_device())??;
        assert_eq!((current, raw.current_device()?), (device.ordinal(), own));
    }
    Ok(())
}

fn a_release_follows_queued_work_and_survives_a_panic(f: &Fixture) -> Outcome {
    let (report, reports) = mpsc::channel();
    let (device, gate) = (f.device.clone(), f.gate(&f.stream)?);
    f.device
        .release_later(|| std::panic::resume_unwind(Box::new(())));
    f.device
        .release_later(move || report.send(device.trim()).unwrap());
    pause();
    assert_eq!(reports.try_recv().err(), Some(TryRecvError::Empty));
    gate.open();
    f.device.trim()?;
    assert_fails(reports.try_recv()?, ErrorKind::NotAllowed, &["foreign"]);
    Ok(())
}

fn kept_memory_outlives_its_buffer_and_is_ordered_with_it(f: &Fixture) -> Outcome {
    let (middle, last) = (f.device.stream()?, f.device.stream()?);
    let (mut from, to) = (f.stream.zeroed::<u32>(10)?, last.zeroed::<u32>(4)?);
    let source = KeptMemory::new(from.slice(6..)?)?;
    let target = KeptMemory::new(&to)?;
    assert_eq!(source.address(), from.address() + 24);
    assert_eq!((source.bytes(), source.device()), (16, &f.device));

    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut from, 6)?;
    drop(from);
    // This buffer would reuse the dropped buffer's memory, if that were not kept alive.
    let _next = f.stream.zeroed::<u32>(10)?;
    // SAFETY: the copy accesses only the two ranges, as declared.
    unsafe {
        middle.foreign(&[source.as_read(), target.as_written()], |raw, pointers| {
            vendor_copy(f.device.backend(), raw, pointers, 16).unwrap();
        })?;
    }
    assert_eq!(gate.open_during(|| last.download(&to))?, [6; 4]);
    Ok(())
}
