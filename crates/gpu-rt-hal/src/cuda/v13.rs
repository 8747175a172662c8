//! The calls for CUDA 13, and the few whose parameters differ between the majors.

// Each unsafe function is one C call, which its own contract covers.
#![expect(unsafe_op_in_unsafe_fn)]

#[expect(clippy::duplicate_mod)]
#[path = "calls/mod.rs"]
pub(super) mod calls;

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

use cuda_runtime_sys::v13 as sys;

use crate::backend::Home;
use crate::status::Outcome;

fn location(ordinal: usize) -> sys::cudaMemLocation {
    let mut location = sys::cudaMemLocation {
        type_: sys::cudaMemLocationType::cudaMemLocationTypeDevice,
        ..Default::default()
    };
    location.anonymous1.id = ordinal as c_int;
    location
}

fn managed_place(home: Home) -> sys::cudaMemLocation {
    match home {
        Home::Host => sys::cudaMemLocation {
            type_: sys::cudaMemLocationType::cudaMemLocationTypeHost,
            ..Default::default()
        },
        Home::Device(ordinal) => location(ordinal),
    }
}

/// # Safety
///
/// The memory is managed, and the stream is live.
unsafe fn prefetch(
    runtime: &sys::Runtime,
    memory: *const c_void,
    bytes: usize,
    to: Home,
    stream: sys::cudaStream_t,
) -> Outcome<sys::cudaError> {
    runtime.cudaMemPrefetchAsync(memory, bytes, managed_place(to), 0, stream)
}

/// # Safety
///
/// The stream is live.
unsafe fn capture_info(
    runtime: &sys::Runtime,
    stream: sys::cudaStream_t,
    status: &mut sys::cudaStreamCaptureStatus,
    graph: &mut sys::cudaGraph_t,
    nodes: &mut *const sys::cudaGraphNode_t,
    count: &mut usize,
) -> Outcome<sys::cudaError> {
    runtime.cudaStreamGetCaptureInfo(stream, status, null_mut(), graph, nodes, null_mut(), count)
}

/// # Safety
///
/// The stream is capturing, and the nodes are its graph's.
unsafe fn set_dependencies(
    runtime: &sys::Runtime,
    stream: sys::cudaStream_t,
    nodes: &mut [sys::cudaGraphNode_t],
) -> Outcome<sys::cudaError> {
    let replace =
        sys::cudaStreamUpdateCaptureDependenciesFlags::cudaStreamSetCaptureDependencies.0 as _;
    runtime.cudaStreamUpdateCaptureDependencies(
        stream,
        nodes.as_mut_ptr(),
        null(),
        nodes.len(),
        replace,
    )
}
