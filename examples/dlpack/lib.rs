//! A library for Python that takes any DLPack tensor, and returns ones that any framework takes.
//!
//! `bridge.py` loads it through `ctypes`. With PyO3, the same calls go inside `#[pyfunction]`s.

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

/// Takes each element, whatever the strides, some steps along a linear congruential generator.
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

struct Worker {
    stream: Stream,
    advance: Kernel<Advance>,
}

/// What Python holds of a result.
pub struct Output {
    device: Device,
    buffer: Buffer<u32>,
    layout: Layout,
}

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

/// Null, or the message of a failure, which lasts until this thread's next.
fn report(body: impl FnOnce() -> Result<()>) -> *const c_char {
    body().err().map_or(std::ptr::null(), |error| {
        ERROR.set(CString::new(error.to_string()).unwrap_or_default());
        ERROR.with_borrow(|message| message.as_ptr())
    })
}

/// # Safety
///
/// It is a tensor that the caller gives up.
unsafe fn take(tensor: *mut c_void, is_versioned: bool) -> gpu_rt::Result<RawTensor> {
    // SAFETY: the caller's promise is the one needed.
    unsafe {
        if is_versioned {
            RawTensor::from_raw(tensor)
        } else {
            RawTensor::from_raw_unversioned(tensor)
        }
    }
}

/// What to pass to `__dlpack__` as `stream`. It is left as it is for None.
#[unsafe(no_mangle)]
pub extern "C" fn stream_for(device_type: i32, id: i32, number: &mut i64) -> *const c_char {
    report(|| {
        *number = dlpack::stream_number(&worker((device_type, id))?.stream).unwrap_or(*number);
        Ok(())
    })
}

/// Queues the kernel, and does not wait for it.
///
/// # Safety
///
/// The tensor was made for [`stream_for`]'s stream and is given up, and nothing writes it until the
/// output has been used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn advance(
    tensor: *mut c_void,
    is_versioned: bool,
    steps: u32,
    output: &mut *mut Output,
) -> *const c_char {
    report(|| {
        // SAFETY: the caller gives it up.
        let tensor = unsafe { take(tensor, is_versioned)? };
        let Worker { stream, advance } = &*worker(tensor.device_numbers())?;
        // SAFETY: the caller vouches for the tensor, and the kernel reads only its elements.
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
        // SAFETY: the layout keeps to the view, and the output has an element for each thread.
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

/// Writes what `__dlpack_device__` returns, and gives the address of the elements.
#[unsafe(no_mangle)]
pub extern "C" fn locate(output: &Output, device_numbers: &mut [i32; 2]) -> u64 {
    *device_numbers = dlpack::device_numbers(&output.buffer).into();
    output.buffer.address()
}

/// Makes the tensor for `__dlpack__`'s capsule.
///
/// # Safety
///
/// The stream is the consumer's, and is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn export(
    output: &mut Output,
    stream: Option<&i64>,
    is_versioned: bool,
    tensor: &mut *mut c_void,
) -> *const c_char {
    report(|| {
        let export = |on: &Stream| on.export_dlpack(&mut output.buffer, &output.layout);
        // SAFETY: the caller's promise is the one needed.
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

// The interpreter that loads this library has these.
unsafe extern "C" {
    fn PyCapsule_IsValid(capsule: *mut c_void, name: *const c_char) -> c_int;
    fn PyCapsule_GetPointer(capsule: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Deletes the tensor in a capsule that nobody took. A consumer that takes one renames it.
///
/// # Safety
///
/// Python calls it, as it destroys a capsule of [`export`]'s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn capsule_destructor(capsule: *mut c_void) {
    for (name, is_versioned) in [(c"dltensor_versioned", true), (c"dltensor", false)] {
        // SAFETY: this thread holds Python's lock, and a capsule that has its first name owns its tensor.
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

/// Gives finished inputs back, and writes the bytes that are still in use.
#[unsafe(no_mangle)]
pub extern "C" fn trim(device_type: i32, id: i32, used_bytes: &mut usize) -> *const c_char {
    report(|| {
        let device = dlpack::device_from_numbers((device_type, id))?;
        device.trim()?;
        *used_bytes = device.memory_stats()?.used_bytes;
        Ok(())
    })
}
