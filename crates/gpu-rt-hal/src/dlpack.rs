//! The numbers by which DLPack names each backend's kinds of memory (`DLDeviceType`).

use crate::types::{BackendKind, MemoryKind};

/// Each backend's first row serves for any kind of memory that has no row of its own.
const DEVICE_TYPES: [(BackendKind, MemoryKind, i32); 6] = [
    (BackendKind::Cpu, MemoryKind::Pinned, 1),
    (BackendKind::Cuda, MemoryKind::Device, 2),
    (BackendKind::Cuda, MemoryKind::Pinned, 3),
    (BackendKind::Cuda, MemoryKind::Managed, 13),
    (BackendKind::Hip, MemoryKind::Device, 10),
    (BackendKind::Hip, MemoryKind::Pinned, 11),
];

/// Returns DLPack's device type and id for memory of a device. Host memory has the id 0.
pub fn device_numbers(backend: BackendKind, memory: MemoryKind, ordinal: usize) -> (i32, i32) {
    let rows = DEVICE_TYPES.iter().filter(|row| row.0 == backend);
    let best = rows.min_by_key(|row| row.1 != memory);
    let &(_, kind, device_type) = best.expect("every backend has a row");
    let id = if kind == MemoryKind::Pinned {
        0
    } else {
        ordinal
    };
    (device_type, id as i32)
}

/// Returns the backend that drives one of DLPack's device types, if any does.
pub fn backend_of(device_type: i32) -> Option<BackendKind> {
    let row = DEVICE_TYPES.iter().find(|row| row.2 == device_type)?;
    Some(row.0)
}
