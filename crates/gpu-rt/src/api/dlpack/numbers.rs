//! The numbers by which Python's side of the protocol names devices and streams.

use gpu_rt_hal::backend::StreamHandle;
use gpu_rt_hal::{BackendKind, Error, ErrorKind, Result, dlpack, during};

use crate::api::backend;
use crate::api::device::Device;
use crate::api::memory::Memory;
use crate::api::stream::Stream;

/// The type and id of the device that holds `memory`: what `__dlpack_device__` returns.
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

/// The device that can import a tensor whose `__dlpack_device__` returns this.
pub fn device_from_numbers((device_type, id): (i32, i32)) -> Result<Device> {
    during("dlpack::device_from_numbers", || {
        let backend = backend_of(device_type)?;
        // Some producers number the host -1.
        let id = if backend::load(backend)?.runs_on_host() {
            0
        } else {
            id
        };
        Device::open(&format!("{backend}:{id}"))
    })
}

/// What to pass as `stream` to a producer's `__dlpack__`, for an import on this stream.
pub fn stream_number(stream: &Stream) -> Option<i64> {
    (!stream.context().driver.runs_on_host()).then(|| stream.as_raw() as i64)
}

/// Answers a consumer that passed `number` as `stream` to `__dlpack__`. `export` gets the stream to export
/// on, and the consumer's is made to follow that.
///
/// None is the default stream, and with -1 the consumer does its own ordering. Any stream but a default one
/// may be destroyed before the tensor, so it is used only now. As with PyTorch's and CuPy's own exports,
/// the consumer's work there must then be complete before the tensor is deleted.
///
/// # Safety
///
/// A number above 2 is a live stream of the device's backend, on which no other thread is launching a graph.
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
        // The per-thread stream takes turns with the legacy one.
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
        // SAFETY: the caller's promise is the one needed.
        during(CALL, || unsafe { stream.order_before(consumer) })?;
    }
    Ok(exported)
}
