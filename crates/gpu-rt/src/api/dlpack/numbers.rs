//! Converting devices and streams to and from the integers that stand for them in Python's
//! `__dlpack__` and `__dlpack_device__` methods.

use gpu_rt_hal::backend::StreamHandle;
use gpu_rt_hal::{BackendKind, Error, ErrorKind, Result, dlpack, during};

use crate::api::backend;
use crate::api::device::Device;
use crate::api::memory::Memory;
use crate::api::stream::Stream;

/// Returns the DLPack type and id of the device that holds `memory`, for `__dlpack_device__` to
/// return.
pub fn device_numbers(memory: impl Memory) -> (i32, i32) {
    let allocation = memory.extent().0.allocation;
    let context = allocation.context();
    dlpack::device_numbers(context.kind, allocation.kind(), context.ordinal)
}

pub(super) fn backend_of(device_type: i32) -> Result<BackendKind> {
    dlpack::backend_of(device_type).ok_or_else(|| {
        let message = format!("no backend drives DLPack's device type {device_type}");
        Error::new(ErrorKind::Unsupported, message)
    })
}

/// Opens the device that can import a tensor, given the result of its `__dlpack_device__`.
pub fn device_from_numbers((device_type, id): (i32, i32)) -> Result<Device> {
    during("dlpack::device_from_numbers", || {
        let backend = backend_of(device_type)?;
        // Some producers give the host the id -1.
        let id = if backend::load(backend)?.runs_on_host() {
            0
        } else {
            id
        };
        Device::open(&format!("{backend}:{id}"))
    })
}

/// Returns the `stream` argument to pass to a producer's `__dlpack__`, for an import on this
/// stream.
pub fn stream_number(stream: &Stream) -> Option<i64> {
    (!stream.context().driver.runs_on_host()).then(|| stream.as_raw() as i64)
}

/// Implements the stream handling of a producer's `__dlpack__`. `number` is the `stream` argument
/// that the consumer passed. This calls `export` with the stream to export on, and makes the
/// consumer's stream wait for the export's stream.
///
/// `None` means the default stream, as do 0, 1 and 2 on a GPU. -1 means that the consumer does its
/// own ordering. On a GPU, a larger number is the consumer's `cudaStream_t` or `hipStream_t`.
///
/// The consumer may destroy such a stream before it deletes the tensor, so only this call uses the
/// stream. The consumer must therefore finish its work on that stream before it deletes the tensor,
/// as it must for PyTorch's and CuPy's own exports.
///
/// # Safety
///
/// A `number` above 2 must be the handle of a live stream of the device's backend.
///
/// No other thread may launch a graph on that stream during this call. This call queues a wait
/// there, and NVIDIA's driver can lose a wait that races with a graph's launch. The consumer could
/// then use the tensor before it is ready.
pub unsafe fn export_for<R>(
    device: &Device,
    number: Option<i64>,
    export: impl FnOnce(&Stream) -> Result<R>,
) -> Result<R> {
    const CALL: &str = "dlpack::export_for";
    let is_gpu = !device.context().driver.runs_on_host();
    let (stream, consumer) = during(CALL, || match number {
        None => Ok((device.legacy_stream()?, None)),
        Some(-1) => Ok((device.thread_stream()?, None)),
        // 2 is the per-thread default stream, which synchronises with the legacy one.
        Some(0..=2) if is_gpu => Ok((device.legacy_stream()?, None)),
        Some(handle @ 3..) if is_gpu => {
            Ok((device.thread_stream()?, Some(StreamHandle(handle as usize))))
        }
        Some(number) => Err(Error::invalid(format!(
            "{number} is not a stream of {device}"
        ))),
    })?;
    let exported = export(&stream)?;
    if let Some(consumer) = consumer {
        // SAFETY: `consumer` is a number above 2, which the caller promises is a live stream on
        // which no other thread is launching a graph.
        during(CALL, || unsafe { stream.order_before(consumer) })?;
    }
    Ok(exported)
}
