//! The numbers by which Python's side of the protocol names devices and streams.

use super::abi::{CPU, CUDA, CUDA_MANAGED, CUDA_PINNED, ROCM, ROCM_PINNED};
use crate::alloc::Residence;
use crate::backend::driver::StreamHandle;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, during};
use crate::memory::Memory;
use crate::stream::Stream;
use crate::terms::BackendKind;

/// The type and id of the device that holds `memory`: what `__dlpack_device__` returns.
pub fn device_numbers(memory: impl Memory) -> (i32, i32) {
    let allocation = memory.extent().0.allocation;
    let ordinal = allocation.context().ordinal as i32;
    match (allocation.context().kind, allocation.residence()) {
        (BackendKind::Cpu, _) => (CPU, 0),
        (BackendKind::Cuda, Residence::Host(_)) => (CUDA_PINNED, 0),
        (BackendKind::Cuda, Residence::Managed) => (CUDA_MANAGED, ordinal),
        (BackendKind::Cuda, _) => (CUDA, ordinal),
        (BackendKind::Hip, Residence::Host(_)) => (ROCM_PINNED, 0),
        (BackendKind::Hip, _) => (ROCM, ordinal),
    }
}

pub(super) fn backend_of(device_type: i32) -> Result<BackendKind> {
    match device_type {
        CPU => Ok(BackendKind::Cpu),
        CUDA | CUDA_PINNED | CUDA_MANAGED => Ok(BackendKind::Cuda),
        ROCM | ROCM_PINNED => Ok(BackendKind::Hip),
        _ => Err(Error::new(
            ErrorKind::Unsupported,
            format!("no backend drives DLPack's device type {device_type}"),
        )),
    }
}

/// The device that can import a tensor whose `__dlpack_device__` returns this.
pub fn device_from_numbers((device_type, id): (i32, i32)) -> Result<Device> {
    during("dlpack::device_from_numbers", || {
        match backend_of(device_type)? {
            // Some producers number the host -1.
            BackendKind::Cpu => Device::open("cpu"),
            backend => Device::open(&format!("{backend}:{id}")),
        }
    })
}

/// What to pass as `stream` to a producer's `__dlpack__`, for an import on this stream.
pub fn stream_number(stream: &Stream) -> Option<i64> {
    (stream.device().backend() != BackendKind::Cpu).then(|| stream.as_raw() as i64)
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
    let is_gpu = device.backend() != BackendKind::Cpu;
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
