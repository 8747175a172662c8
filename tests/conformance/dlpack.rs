//! Tests exporting and importing tensors through DLPack.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use gpu_rt::ErrorKind::InvalidArgument;
use gpu_rt::dlpack::{self, DataType, Layout, RawTensor, Tensor};
use gpu_rt::{BackendKind, Buffer, ErrorKind, Result, Stream};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, OnDrop, assert_capture_error, assert_fails, assert_invalid, pause};

cases! {
    layouts_are_checked,
    an_export_describes_its_memory,
    an_import_spans_its_elements_whatever_their_strides,
    a_tensor_that_makes_no_sense_is_given_back,
    read_only_stays_so,
    numbers_name_devices_and_streams,
    ; alone:
    an_import_is_deleted_after_its_work_on_a_thread_of_the_users,
    an_export_is_ready_for_its_stream,
    exported_memory_is_kept_for_the_consumers_work,
}

/// `DLManagedTensorVersioned`, as another library would declare it.
#[repr(C)]
struct Managed {
    version: [u32; 2],
    manager_ctx: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
    flags: u64,
    data: u64,
    device: [i32; 2],
    rank: i32,
    data_type: [u8; 4],
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

type Deletions = Arc<Mutex<Vec<ThreadId>>>;

/// Creates a tensor of `u32` over the buffer, which must outlive it. The tensor's deleter records
/// the thread that calls it.
fn produce(
    buffer: &Buffer<u32>,
    shape: &'static [i64],
    change: impl FnOnce(&mut Managed),
) -> (Result<RawTensor>, Deletions) {
    /// # Safety
    ///
    /// `managed` must come from `produce`, and must not be used or deleted again.
    unsafe extern "C" fn delete(managed: *mut Managed) {
        // SAFETY: `produce` boxed both the struct and its list of deletions.
        let deletions =
            unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Deletions>()) };
        deletions.lock().unwrap().push(std::thread::current().id());
    }
    let deletions = Deletions::default();
    let mut managed = Box::new(Managed {
        version: [1, 7],
        manager_ctx: Box::into_raw(Box::new(Arc::clone(&deletions))).cast(),
        deleter: delete,
        flags: 0,
        data: buffer.address(),
        device: dlpack::device_numbers(buffer).into(),
        rank: shape.len() as i32,
        data_type: [1, 32, 1, 0],
        shape: shape.as_ptr(),
        strides: null(),
        byte_offset: 0,
    });
    change(&mut managed);
    // SAFETY: the struct is a valid tensor, and its ownership passes to the result.
    (
        unsafe { RawTensor::from_raw(Box::into_raw(managed).cast()) },
        deletions,
    )
}

fn import(f: &Fixture, tensor: Result<RawTensor>) -> Result<Tensor<u32>> {
    // SAFETY: each case's memory is ready for this stream and is not used meanwhile, or else the
    // import is refused.
    Ok(unsafe { f.stream.import_dlpack(tensor?)? })
}

fn layouts_are_checked(f: &Fixture) -> Outcome {
    assert_eq!(Layout::contiguous(&[2, 0, 3])?.strides(), [3, 3, 1]);
    assert_eq!(
        (
            Layout::contiguous(&[])?.len(),
            Layout::contiguous(&[2, 0])?.len()
        ),
        (1, 0)
    );
    assert!(Layout::strided(&[1, 3], &[99, 1], 5)?.is_contiguous());
    assert!(!Layout::strided(&[2, 3], &[1, 2], 0)?.is_contiguous());
    assert_invalid(Layout::contiguous(&[usize::MAX, 2, 0]), &["overflows"]);
    assert_invalid(Layout::strided(&[3], &[isize::MAX], 0), &["overflows"]);
    assert_invalid(Layout::strided(&[3], &[-2], 3), &["go back 4"]);
    assert_invalid(Layout::strided(&[3], &[], 0), &["differ"]);

    let (mut buffer, layout) = (
        f.stream.zeroed::<f32>(6)?,
        Layout::strided(&[2, 3], &[3, 1], 1)?,
    );
    assert_invalid(
        f.stream.export_dlpack(&mut buffer, &layout),
        &["needs 7", "are 6"],
    );
    let captured = f
        .stream
        .capture(|s| s.export_dlpack(&mut buffer, &layout).map(drop));
    assert_capture_error(captured, &["exporting"]);
    Ok(())
}

fn an_export_describes_its_memory(f: &Fixture) -> Outcome {
    let mut buffer = f.stream.zeroed::<half::bf16>(20)?;
    let (address, layout) = (buffer.address(), Layout::strided(&[2, 3], &[-3, 1], 4)?);
    let raw = f
        .stream
        .export_dlpack(buffer.slice_mut(10..)?, &layout)?
        .into_raw();
    let device = match f.device.backend() {
        BackendKind::Cuda => [2, f.device.ordinal() as i32],
        BackendKind::Hip => [10, f.device.ordinal() as i32],
        _ => [1, 0],
    };
    // SAFETY: the export is a `Managed` with two dimensions, and is deleted only after these reads.
    unsafe {
        let found = &*raw.cast::<Managed>();
        assert_eq!(
            (found.version[0], found.flags, found.device, found.rank),
            (1, 0, device, 2)
        );
        assert_eq!(
            (found.data + found.byte_offset, found.data_type),
            (address + 28, [4, 16, 1, 0])
        );
        assert_eq!(
            [found.shape, found.strides].map(|list| *list.cast::<[i64; 2]>()),
            [[2, 3], [-3, 1]]
        );
        (found.deleter)(raw.cast());
    }
    Ok(())
}

fn an_import_spans_its_elements_whatever_their_strides(f: &Fixture) -> Outcome {
    let buffer = f.stream.upload(&Vec::from_iter(0..20))?;
    let plain = import(f, produce(&buffer, &[2, 3], |_| ()).0)?;
    assert_eq!(plain.layout(), &Layout::contiguous(&[2, 3])?);
    assert_eq!(
        (plain.view().address(), plain.view().len()),
        (buffer.address(), 6)
    );

    let (tensor, _) = produce(&buffer, &[2, 3, 5], |tensor| {
        (tensor.strides, tensor.byte_offset) = ([-7_i64, 2, 0].as_ptr(), 4 * 9);
    });
    let strided = import(f, tensor)?;
    assert_eq!(
        strided.layout(),
        &Layout::strided(&[2, 3, 5], &[-7, 2, 0], 7)?
    );
    assert_eq!(f.stream.download(strided.view())?, Vec::from_iter(2..14));

    let scalar = import(
        f,
        produce(&buffer, &[], |tensor| {
            (tensor.shape, tensor.byte_offset) = (null(), 12)
        })
        .0,
    )?;
    assert_eq!(f.stream.download(scalar.view())?, [3]);
    let empty = import(f, produce(&buffer, &[4, 0], |tensor| tensor.data = 0).0)?;
    assert!(f.stream.download(empty.view())?.is_empty());
    Ok(())
}

fn a_tensor_that_makes_no_sense_is_given_back(f: &Fixture) -> Outcome {
    let buffer = f.stream.upload(&[0x0100_0001_u32])?;
    let refused = |shape, change: fn(&mut Managed), kind, cause| {
        let (tensor, deletions) = produce(&buffer, shape, change);
        assert_fails(import(f, tensor), kind, &[cause]);
        assert_eq!(deletions.lock().unwrap().len(), 1);
    };
    let unsupported = |change, cause| refused(&[1], change, ErrorKind::Unsupported, cause);
    let invalid = |change, cause| refused(&[1], change, InvalidArgument, cause);
    unsupported(|t| t.version = [2, 0], "DLPack 2.0");
    unsupported(|t| t.device[0] = 8, "device type 8");
    let elsewhere = |t: &mut Managed| t.device[0] = if t.device[0] == 1 { 2 } else { 1 };
    refused(&[1], elsewhere, ErrorKind::WrongDevice, "memory");
    invalid(|t| t.data_type = [2, 32, 1, 0], "holds float32, not uint32");
    invalid(|t| t.data_type[2] = 4, "uint32 x 4");
    invalid(|t| t.rank = -1, "-1 dimensions");
    invalid(|t| t.shape = null(), "no shape");
    refused(&[-1], |_| (), InvalidArgument, "negative");
    refused(&[i64::MAX, 3], |_| (), InvalidArgument, "overflows");
    invalid(|t| t.byte_offset = 1, "aligned");
    invalid(|t| t.byte_offset = u64::MAX, "ends of memory");
    invalid(|t| t.data = 0, "0x0");

    let flags = produce(&buffer, &[4], |tensor| tensor.data_type = [6, 8, 1, 0]).0?;
    // SAFETY: the memory is ready for this stream, and is only read.
    let flags = unsafe {
        let flags = f
            .stream
            .import_dlpack::<i8>(flags)
            .unwrap_err()
            .into_inner();
        assert_eq!(flags.data_type(), DataType::BOOL);
        f.stream.import_dlpack::<u8>(flags)?
    };
    assert_eq!(f.stream.download(flags.view())?, [1, 0, 0, 1]);
    Ok(())
}

fn read_only_stays_so(f: &Fixture) -> Outcome {
    let (mut buffer, layout) = (f.stream.upload(&[1_u32, 2])?, Layout::contiguous(&[2])?);
    let refused = f
        .stream
        .export_dlpack_read_only(&buffer, &layout)?
        .into_unversioned()
        .unwrap_err();
    assert!(refused.to_string().contains("read-only"));
    let mut tensor = import(f, Ok(refused.into_inner()))?;
    assert!(tensor.is_read_only());
    assert_invalid(tensor.view_mut(), &["read-only"]);

    let old = f
        .stream
        .export_dlpack(&mut buffer, &layout)?
        .into_unversioned()?
        .into_raw();
    // SAFETY: `old` is a valid unversioned tensor, and its ownership passes to the result.
    let mut tensor = import(f, unsafe { RawTensor::from_raw_unversioned(old) })?;
    f.stream.fill(tensor.view_mut()?, 5)?;
    assert_eq!(f.stream.download(&buffer)?, [5, 5]);
    Ok(())
}

fn numbers_name_devices_and_streams(f: &Fixture) -> Outcome {
    let numbers = dlpack::device_numbers(f.stream.zeroed::<u8>(1)?);
    assert_eq!(dlpack::device_from_numbers(numbers)?, f.device);
    let legacy = f.device.legacy_stream()?;
    let (pinned, default) = match f.device.backend() {
        BackendKind::Cuda => (3, Some(1)),
        BackendKind::Hip => (11, Some(0)),
        _ => (1, None),
    };
    assert_eq!(
        dlpack::device_numbers(f.device.zeroed_pinned::<u8>(1)?),
        (pinned, 0)
    );
    assert_eq!(dlpack::stream_number(&legacy), default);
    // SAFETY: each number names a live stream of gpu-rt's, or no stream.
    let stream =
        |number| unsafe { dlpack::export_for(&f.device, number, |stream| Ok(stream.clone())) };
    assert_eq!(
        (stream(None)?, stream(default)?),
        (legacy.clone(), legacy.clone())
    );
    assert_ne!(stream(Some(-1))?, legacy);
    assert_invalid(stream(Some(-2)), &["-2"]);
    match dlpack::stream_number(&f.stream) {
        None => assert_invalid(stream(Some(3)), &["cpu"]),
        number => assert_eq!(number, Some(f.stream.as_raw() as i64)),
    }
    Ok(())
}

fn an_import_is_deleted_after_its_work_on_a_thread_of_the_users(f: &Fixture) -> Outcome {
    let (buffer, other) = (f.stream.zeroed::<u32>(4)?, f.device.stream()?);
    let (tensor, deletions) = produce(&buffer, &[4], |_| ());
    let (mut tensor, gate) = (import(f, tensor)?, f.gate(&other)?);
    other.fill(tensor.view_mut()?, 3)?;
    drop(tensor);
    let import_another = || import(f, produce(&buffer, &[0], |_| ()).0);
    pause();
    import_another()?;
    assert_eq!(*deletions.lock().unwrap(), []);
    gate.open();
    other.synchronize()?;
    pause();
    // A kept value is dropped on a background thread, so its `trim` must not call the deleter.
    let device = f.device.clone();
    f.stream
        .keep_alive(OnDrop(move || device.trim().unwrap()))?;
    pause();
    assert_eq!(*deletions.lock().unwrap(), []);
    for _ in 0..200 {
        if deletions.lock().unwrap().is_empty() {
            pause();
            import_another()?;
        }
    }
    assert_eq!(*deletions.lock().unwrap(), [std::thread::current().id()]);
    Ok(())
}

fn an_export_is_ready_for_its_stream(f: &Fixture) -> Outcome {
    let (other, layout) = (f.device.stream()?, Layout::contiguous(&[4])?);
    let (mut buffer, gate) = (other.zeroed::<u32>(4)?, f.gate(&other)?);
    other.fill(&mut buffer, 6)?;
    let values = gate.open_during(|| {
        let export = |on: &Stream| on.export_dlpack(&mut buffer, &layout);
        // SAFETY: the stream is live, and only this thread uses it.
        let tensor = import(f, unsafe {
            dlpack::export_for(&f.device, dlpack::stream_number(&f.stream), export)
        })?;
        f.stream.download(tensor.view())
    });
    assert_eq!(values?, [6; 4]);

    let (mut pinned, gate) = (f.device.zeroed_pinned::<u32>(4)?, f.gate(&other)?);
    other.copy(&buffer, &mut pinned)?;
    let seen = gate.open_during(|| {
        let raw = f
            .stream
            .export_dlpack(&mut pinned, &layout)
            .unwrap()
            .into_raw();
        // SAFETY: the export is a valid tensor of four elements that the host can access. It is not
        // used after its ownership is passed on.
        unsafe {
            (
                *((*raw.cast::<Managed>()).data as *const [u32; 4]),
                RawTensor::from_raw(raw),
            )
        }
    });
    assert_eq!(seen.0, [6; 4]);
    Ok(())
}

fn exported_memory_is_kept_for_the_consumers_work(f: &Fixture) -> Outcome {
    let (consumer, layout) = (f.device.stream()?, Layout::contiguous(&[1000])?);
    for is_deleted_in_foreign_work in [false, true] {
        let buffer = f.stream.zeroed::<u32>(1000)?;
        let address = buffer.address();
        let tensor = consumer.export_dlpack(buffer, &layout)?;
        f.device.synchronize()?;
        let gate = f.gate(&consumer)?;
        match is_deleted_in_foreign_work {
            true => f.device.while_current(|| drop(tensor))?,
            false => drop(tensor),
        }
        pause();
        assert_ne!(f.stream.zeroed::<u32>(1000)?.address(), address);
        gate.open();
        f.device.trim()?;
        assert_eq!(f.device.memory_stats()?.used_bytes, 0);
    }
    Ok(())
}
