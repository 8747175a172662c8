//! Fault-injection scenarios for handles and tensors that are shared with another library.

use gpu_rt::dlpack::Layout;
use gpu_rt::{BackendKind, Ownership, Result};

use super::rig::{Outcome, Rig, Stop, numbers, step, stepped, twice};
use super::scenarios;
use super::vendor::{Raw, Vendor};

scenarios! {
    a_borrowed_stream_that_is_destroyed_with_work_queued,
    a_borrowed_stream_whose_last_call_takes_a_busy_block,
    handles_that_are_handed_over,
    tensors,
}

/// Calls the vendor directly, as another library would, and retries until `make` succeeds, since
/// errors are injected into these calls too.
fn call_vendor(rig: &Rig, make: impl Fn(&Vendor) -> Option<Raw>) -> Result<Raw> {
    loop {
        if let Some(raw) = make(&Vendor::of(&rig.device).unwrap()) {
            return Ok(raw);
        }
        // Leave the loop if the device is lost, since `make` would then fail for ever.
        twice!(rig, rig.device.available_memory());
    }
}

/// Destroys a stream, as the library that owns it would.
///
/// # Safety
///
/// The stream must be live, and the caller must not use it again.
unsafe fn destroy(rig: &Rig, stream: Raw) -> Result<Raw> {
    call_vendor(rig, |vendor| {
        // SAFETY: the caller guarantees a live stream that is not used again. A call with an
        // injected error destroys nothing, so a retry is not a double free.
        unsafe { vendor.call("StreamDestroy", &[stream as usize]) }.then_some(stream)
    })
}

fn need_cuda(rig: &Rig) -> Outcome {
    match rig.device.backend() {
        BackendKind::Hip => Err(Stop::Skipped(
            "on HIP a borrowed stream must not be destroyed".into(),
        )),
        _ => Ok(()),
    }
}

/// A "busy block" is cached memory that another stream's queued work still uses.
fn a_borrowed_stream_whose_last_call_takes_a_busy_block(rig: &Rig) -> Outcome {
    need_cuda(rig)?;
    let (ours, raw) = (
        twice!(rig, rig.device.stream()),
        call_vendor(rig, |vendor| vendor.stream(0))?,
    );
    // SAFETY: the stream is live until `theirs` is dropped, and no buffer is read.
    unsafe {
        let theirs = twice!(rig, rig.device.stream_from_raw(raw, Ownership::Borrowed));
        for _ in 0..5 {
            let mut buffer = twice!(rig, theirs.uninit::<u8>(64 << 20));
            twice!(rig, ours.fill(buffer.slice_mut(..1)?, 0));
        }
        let _last = twice!(rig, theirs.uninit::<u8>(64 << 20));
        drop(theirs);
        destroy(rig, raw)?;
        twice!(rig, rig.device.synchronize());
    }
    Ok(())
}

fn a_borrowed_stream_that_is_destroyed_with_work_queued(rig: &Rig) -> Outcome {
    need_cuda(rig)?;
    let (ours, kernel, values) = (
        twice!(rig, rig.device.stream()),
        rig.kernel()?,
        numbers(100, 1),
    );
    let (x, mut y) = (
        twice!(rig, ours.upload(&values)),
        twice!(rig, ours.zeroed(100)),
    );
    let pool = twice!(rig, rig.device.memory_pool());
    let raw = call_vendor(rig, |vendor| vendor.stream(0))?;
    // SAFETY: the stream is live until each `Stream` that borrows it is dropped.
    let borrow = || unsafe { rig.device.stream_from_raw(raw, Ownership::Borrowed) };

    let theirs = twice!(rig, borrow());
    let mut pooled = twice!(rig, theirs.zeroed_in(&pool, 100));
    twice!(rig, step(&theirs, &kernel, &x, &mut pooled, 100));
    drop(theirs);
    let theirs = twice!(rig, borrow());
    twice!(rig, step(&theirs, &kernel, &pooled, &mut y, 100));
    drop(twice!(rig, theirs.upload(&values)));
    let (mut lent, layout) = (twice!(rig, ours.zeroed::<u8>(1)), Layout::contiguous(&[1])?);
    let tensor = twice!(rig, theirs.export_dlpack(&mut lent, &layout));
    drop(theirs);
    // SAFETY: the stream is live, and every `Stream` that borrowed it has been dropped.
    unsafe { destroy(rig, raw)? };

    drop((x, pooled, tensor));
    twice!(rig, rig.device.synchronize());
    assert_eq!(twice!(rig, ours.download(&y)), stepped(&stepped(&values)));
    Ok(())
}

fn handles_that_are_handed_over(rig: &Rig) -> Outcome {
    let (ours, values) = (twice!(rig, rig.device.stream()), numbers(100, 1));
    let (stream, event) = (
        call_vendor(rig, |vendor| vendor.stream(0))?,
        call_vendor(rig, Vendor::event)?,
    );
    // SAFETY: after the output pointer, `Malloc` takes a size.
    let memory = call_vendor(rig, |vendor| unsafe { vendor.make("Malloc", [400, 0]) })?;
    // SAFETY: each handle is new, and its ownership passes to gpu-rt. The memory is written before
    // it is read.
    let (stream, event, mut buffer) = unsafe {
        let stream = twice!(rig, rig.device.stream_from_raw(stream, Ownership::Owned));
        let event = twice!(rig, rig.device.event_from_raw(event, Ownership::Owned));
        let buffer = twice!(
            rig,
            stream.buffer_from_raw(memory.cast::<u32>(), 100, Ownership::Owned)
        );
        (stream, event, buffer)
    };
    twice!(rig, stream.copy(&values, &mut buffer));
    twice!(rig, stream.record(&event));
    drop((stream, event));
    assert_eq!(twice!(rig, ours.download(&buffer)), values);
    Ok(())
}

fn tensors(rig: &Rig) -> Outcome {
    let ([a, b], values, layout) = (rig.streams()?, numbers(100, 1), Layout::contiguous(&[100])?);
    let mut buffer = twice!(rig, a.upload(&values));
    // SAFETY: the tensor was exported for this stream, and the buffer is not used again.
    let mut exchange =
        || Ok(unsafe { b.import_dlpack::<u32>(b.export_dlpack(&mut buffer, &layout)?)? });
    let tensor = twice!(rig, exchange());
    drop(buffer);
    assert_eq!(twice!(rig, a.download(tensor.view())), values);
    drop(tensor);
    // Run the tensor's deleter now, so that the `trim` after the scenario can free the memory.
    twice!(rig, rig.device.trim());
    Ok(())
}
