//! A shared library that exchanges tensors with Python frameworks through DLPack, without copying.
//!
//! [`advance`] imports a `uint32` tensor from any framework and runs a kernel on it. [`export`]
//! hands the result to any framework. Functions that can fail return null on success, or an error
//! message.
//!
//! `bridge.py` loads this library through `ctypes`. With PyO3, the same calls go inside
//! `#[pyfunction]`s.

#![cfg(target_os = "linux")]

use std::cell::RefCell;
use std::collections::HashMap;
use std::error::Error;
use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use gpu_rt::dlpack::{self, Layout, RawTensor};
use gpu_rt::{Buffer, Device, Kernel, Launch, Stream};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Advance = (
    *const u32,
    *mut u32,
    *const i64,
    *const i64,
    i32,
    i64,
    u32,
    u64,
);

/// A kernel that advances each element by `steps` steps of a linear congruential generator. The
/// input may have any strides, and the output is contiguous.
const SOURCE: &str = r#"
extern "C" __global__ void advance(const unsigned *from, unsigned *to, const long long *shape, const long long *strides,
                                   int rank, long long at, unsigned steps, unsigned long long n) {
    const unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned long long rest = i;
    for (int axis = rank; axis--; rest /= shape[axis]) at += (long long)(rest % shape[axis]) * strides[axis];
    unsigned x = from[at];
    while (steps--) x = x * 1664525 + 1013904223;
    to[i] = x;
}"#;

/// The stream and the compiled kernel for one device.
struct Worker {
    stream: Stream,
    advance: Kernel<Advance>,
}

/// A result of [`advance`]. Python holds a pointer to it until it calls [`release`].
pub struct Output {
    device: Device,
    buffer: Buffer<u32>,
    layout: Layout,
}

/// Returns the worker for a DLPack device type and id, and creates it on first use.
fn worker(device_numbers: (i32, i32)) -> Result<Arc<Worker>> {
    static WORKERS: LazyLock<Mutex<HashMap<Device, Arc<Worker>>>> = LazyLock::new(Mutex::default);
    let device = dlpack::device_from_numbers(device_numbers)?;
    let mut workers = WORKERS.lock().unwrap_or_else(PoisonError::into_inner);
    if !workers.contains_key(&device) {
        let (stream, advance) = (device.stream()?, device.compile(SOURCE)?.kernel("advance")?);
        workers.insert(device.clone(), Arc::new(Worker { stream, advance }));
    }
    Ok(Arc::clone(&workers[&device]))
}

thread_local! {
    static ERROR: RefCell<CString> = RefCell::default();
}

/// Runs `body`, and returns null or the message of its error. The message stays valid until the
/// next error on this thread.
fn report(body: impl FnOnce() -> Result<()>) -> *const c_char {
    body().err().map_or(std::ptr::null(), |error| {
        ERROR.set(CString::new(error.to_string()).unwrap_or_default());
        ERROR.with_borrow(|message| message.as_ptr())
    })
}

/// Takes ownership of a DLPack tensor.
///
/// # Safety
///
/// `tensor` must point to a valid `DLManagedTensorVersioned` if `is_versioned`, and to a valid
/// `DLManagedTensor` otherwise. The caller must not use or delete it afterwards.
unsafe fn take(tensor: *mut c_void, is_versioned: bool) -> gpu_rt::Result<RawTensor> {
    // SAFETY: the caller gives up a valid tensor, and `is_versioned` picks its constructor.
    unsafe {
        if is_versioned {
            RawTensor::from_raw(tensor)
        } else {
            RawTensor::from_raw_unversioned(tensor)
        }
    }
}

/// Writes to `number` the `stream` argument for the producer's `__dlpack__`. Leaves `number`
/// unchanged if the argument should be `None`.
#[unsafe(no_mangle)]
pub extern "C" fn stream_for(device_type: i32, id: i32, number: &mut i64) -> *const c_char {
    report(|| {
        *number = dlpack::stream_number(&worker((device_type, id))?.stream).unwrap_or(*number);
        Ok(())
    })
}

/// Queues the kernel on `tensor`, and writes a pointer to the result to `output`. Does not wait for
/// the kernel.
///
/// # Safety
///
/// `tensor` must be a valid DLPack tensor of the kind that `is_versioned` says, exported for the
/// stream that [`stream_for`] gave. The caller must not use or delete it afterwards. Nothing may
/// write the tensor's elements until the output has been used, since the kernel may still be
/// reading them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn advance(
    tensor: *mut c_void,
    is_versioned: bool,
    steps: u32,
    output: &mut *mut Output,
) -> *const c_char {
    report(|| {
        // SAFETY: the caller passes a valid tensor of this kind, and gives up its ownership.
        let tensor = unsafe { take(tensor, is_versioned)? };
        let Worker { stream, advance } = &*worker(tensor.device_numbers())?;
        // SAFETY: the tensor was exported for this stream, so the producer's writes come first. The
        // caller rules out later writes, and the kernel reads only the tensor's own elements.
        let input = unsafe { stream.import_dlpack::<u32>(tensor)? };
        let (from, len) = (input.layout(), input.layout().len());
        let shape = stream.upload(&Vec::from_iter(
            from.shape().iter().map(|&size| size as i64),
        ))?;
        let strides = stream.upload(&Vec::from_iter(
            from.strides().iter().map(|&stride| stride as i64),
        ))?;
        let (mut buffer, rank) = (stream.zeroed(len)?, shape.len() as i32);
        let arguments = (
            input.view(),
            &mut buffer,
            &shape,
            &strides,
            rank,
            from.offset() as i64,
            steps,
            len as u64,
        );
        // SAFETY: the shape, strides and offset come from the input's layout, so every read is
        // inside its view. The kernel writes only the `len` elements of the output.
        unsafe { stream.launch(advance, Launch::over(len), arguments)? };
        let (device, layout) = (stream.device().clone(), Layout::contiguous(from.shape())?);
        *output = Box::into_raw(Box::new(Output {
            device,
            buffer,
            layout,
        }));
        Ok(())
    })
}

/// Returns the address of the output's elements, and writes its DLPack device type and id, which
/// are the result of `__dlpack_device__`.
#[unsafe(no_mangle)]
pub extern "C" fn locate(output: &Output, device_numbers: &mut [i32; 2]) -> u64 {
    *device_numbers = dlpack::device_numbers(&output.buffer).into();
    output.buffer.address()
}

/// Exports `output` as a DLPack tensor, for `__dlpack__` to wrap in a capsule.
///
/// # Safety
///
/// `stream` must be the `stream` argument that the consumer passed to `__dlpack__`. Any stream that
/// it names must be live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn export(
    output: &mut Output,
    stream: Option<&i64>,
    is_versioned: bool,
    tensor: &mut *mut c_void,
) -> *const c_char {
    report(|| {
        let export = |on: &Stream| on.export_dlpack(&mut output.buffer, &output.layout);
        // SAFETY: the caller guarantees that the number names the consumer's live stream, if any.
        let exported = unsafe { dlpack::export_for(&output.device, stream.copied(), export)? };
        *tensor = if is_versioned {
            exported
        } else {
            exported.into_unversioned()?
        }
        .into_raw();
        Ok(())
    })
}

// The Python interpreter that loads this library provides these functions.
unsafe extern "C" {
    fn PyCapsule_IsValid(capsule: *mut c_void, name: *const c_char) -> c_int;
    fn PyCapsule_GetPointer(capsule: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Deletes a capsule's tensor, unless a consumer has taken it. A consumer renames the capsule when
/// it takes the tensor.
///
/// # Safety
///
/// Only Python may call this, as the destructor of a capsule that holds a tensor from [`export`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn capsule_destructor(capsule: *mut c_void) {
    for (name, is_versioned) in [(c"dltensor_versioned", true), (c"dltensor", false)] {
        // SAFETY: Python holds the GIL while it runs a destructor. A capsule that still has its
        // original name owns its tensor, and the name tells which kind of tensor it is.
        unsafe {
            if PyCapsule_IsValid(capsule, name.as_ptr()) != 0 {
                drop(take(
                    PyCapsule_GetPointer(capsule, name.as_ptr()),
                    is_versioned,
                ));
            }
        }
    }
}

/// Drops an output. Tensors that were exported from it stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn release(_: Box<Output>) {}

/// Releases the input tensors whose kernels have finished, and writes how many bytes are still in
/// use on the device.
#[unsafe(no_mangle)]
pub extern "C" fn trim(device_type: i32, id: i32, used_bytes: &mut usize) -> *const c_char {
    report(|| {
        let device = dlpack::device_from_numbers((device_type, id))?;
        device.trim()?;
        *used_bytes = device.memory_stats()?.used_bytes;
        Ok(())
    })
}
