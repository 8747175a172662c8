//! The numbers by which Python's side of the protocol names devices and streams.

use super::abi::{CPU, CUDA, CUDA_MANAGED, CUDA_PINNED, ROCM, ROCM_PINNED};
use crate::alloc::Residence;
use crate::device::{Device, Ownership};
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

/// The stream to export on, for a consumer that passed this as `stream` to `__dlpack__`.
///
/// None is the default stream. With -1 the consumer does its own ordering, so it gets a stream of ours.
///
/// # Safety
///
/// As for [`Device::stream_from_raw`], with a borrowed stream. A tensor that is exported on the result
/// holds a clone of it, so the consumer must keep its stream for as long as it keeps the tensor.
pub unsafe fn stream_from_number(device: &Device, number: Option<i64>) -> Result<Stream> {
    during("dlpack::stream_from_number", || match number {
        None => device.legacy_stream(),
        Some(-1) => device.thread_stream(),
        Some(handle @ 0..) if device.backend() != BackendKind::Cpu => {
            // SAFETY: the caller's promise is the one needed.
            unsafe { device.stream_from_raw(handle as usize as _, Ownership::Borrowed) }
        }
        Some(number) => Err(Error::invalid(format!(
            "{number} is not a stream of {device}"
        ))),
    })
}
