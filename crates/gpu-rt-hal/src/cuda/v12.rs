//! CUDA 12's form of the few calls and structs that differ between the major versions.

use std::ffi::c_int;
use std::ptr::null_mut;

use cuda_runtime_sys::v12 as sys;

use crate::backend::{Home, StreamHandle};
use crate::status::Outcome;

pub(crate) fn device_location(ordinal: usize) -> sys::cudaMemLocation {
    sys::cudaMemLocation {
        type_: sys::cudaMemLocationType::cudaMemLocationTypeDevice,
        id: ordinal as c_int,
    }
}

/// Converts the target of a prefetch or of advice.
pub(crate) fn managed_location(home: Home) -> c_int {
    match home {
        Home::Host => sys::cudaCpuDeviceId,
        Home::Device(ordinal) => ordinal as c_int,
    }
}

/// # Safety
///
/// The stream must be live, and the memory must stay allocated until the prefetch is complete.
pub(crate) unsafe fn prefetch(
    runtime: &sys::Runtime,
    stream: StreamHandle,
    address: usize,
    bytes: usize,
    to: Home,
) -> Outcome<sys::cudaError> {
    let (to, stream) = (managed_location(to), stream.as_ptr());
    // SAFETY: the caller passes a live stream, and keeps the memory until the work is complete.
    unsafe { runtime.cudaMemPrefetchAsync(address as _, bytes, to, stream) }
}

/// Reads a capture's status, its graph, and the nodes that the next captured work will depend on.
///
/// # Safety
///
/// The stream must be live.
pub(crate) unsafe fn capture_info(
    runtime: &sys::Runtime,
    stream: StreamHandle,
    status: &mut sys::cudaStreamCaptureStatus,
    graph: &mut sys::cudaGraph_t,
    nodes: &mut *const sys::cudaGraphNode_t,
    len: &mut usize,
) -> Outcome<sys::cudaError> {
    let (stream, id) = (stream.as_ptr(), null_mut());
    // SAFETY: the caller passes a live stream. The ID is optional, and the rest are references.
    unsafe { runtime.cudaStreamGetCaptureInfo(stream, status, id, graph, nodes, len) }
}

/// Replaces the nodes that the next captured work will depend on.
///
/// # Safety
///
/// The stream must be capturing, and the nodes must belong to its graph.
pub(crate) unsafe fn set_dependencies(
    runtime: &sys::Runtime,
    stream: StreamHandle,
    nodes: &mut [sys::cudaGraphNode_t],
) -> Outcome<sys::cudaError> {
    let set = sys::cudaStreamUpdateCaptureDependenciesFlags::cudaStreamSetCaptureDependencies;
    let (stream, len, nodes) = (stream.as_ptr(), nodes.len(), nodes.as_mut_ptr());
    // SAFETY: the caller passes a capturing stream and its graph's nodes. The length is the
    // slice's.
    unsafe { runtime.cudaStreamUpdateCaptureDependencies(stream, nodes, len, set.0 as _) }
}
