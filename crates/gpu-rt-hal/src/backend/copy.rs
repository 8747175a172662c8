//! Copies and fills.

use super::{Cuboid, StreamHandle};
use crate::error::Result;

/// Where a raw copy reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CopyDirection {
    /// From host memory to host memory.
    HostToHost,
    /// From host memory to device memory.
    HostToDevice,
    /// From device memory to host memory.
    DeviceToHost,
    /// From device memory to device memory.
    DeviceToDevice,
}

/// The value that a fill repeats. The fill's address is a multiple of the value's size.
#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    /// An 8-bit value.
    Byte(u8),
    /// A 16-bit value.
    Half(u16),
    /// A 32-bit value.
    Word(u32),
}

/// The part of [`Backend`](super::Backend) for copies and fills.
pub trait CopyCalls {
    /// Queues marking memory as uninitialised, so that a checked device can report reads of it.
    /// Other devices do nothing.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the memory must stay allocated until the work is complete.
    unsafe fn enqueue_poison(
        &self,
        _stream: StreamHandle,
        _address: usize,
        _bytes: usize,
    ) -> Result<()> {
        Ok(())
    }
    /// Returns whether [`enqueue_upload`](Self::enqueue_upload) accepts pageable memory, and has
    /// finished reading it by the time it returns.
    fn stages_uploads(&self) -> bool {
        false
    }
    /// Queues a copy from the host to the device. Override this if the vendor has a quicker call
    /// than the one that [`enqueue_copy`](Self::enqueue_copy) makes.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the memory must stay allocated until the work is complete. If
    /// the backend [stages uploads](Self::stages_uploads), a pageable source need only outlive the
    /// call.
    unsafe fn enqueue_upload(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the stream is live. A backend that keeps this default does not stage uploads, so
        // the caller keeps both sides allocated until the work is complete.
        unsafe { self.enqueue_copy(stream, from, to, bytes, CopyDirection::HostToDevice) }
    }
    /// Queues a copy of contiguous bytes.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the memory must stay allocated until the work is complete.
    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        direction: CopyDirection,
    ) -> Result<()>;
    /// Queues a copy between two devices, whether or not one can access the other. Each side is an
    /// address and the ordinal of its device.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the memory must stay allocated until the work is complete.
    unsafe fn enqueue_peer_copy(
        &self,
        stream: StreamHandle,
        from: (usize, usize),
        to: (usize, usize),
        bytes: usize,
    ) -> Result<()>;
    /// Queues a fill of contiguous bytes.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the memory must stay allocated until the work is complete.
    unsafe fn enqueue_fill(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        pattern: Pattern,
    ) -> Result<()>;
    /// Queues a 2D or 3D copy. The two sides have the same size, which is not empty, and their
    /// pitches fit in 31 bits.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the memory must stay allocated until the work is complete.
    unsafe fn enqueue_cuboid_copy(
        &self,
        stream: StreamHandle,
        from: &Cuboid,
        to: &Cuboid,
    ) -> Result<()>;
    /// Queues a 2D or 3D fill. The cuboid is not empty or in an array, and its pitch fits in 31
    /// bits. The caller never asks for a fill that the backend's [quirks](super::Quirks) say it
    /// gets wrong.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the memory must stay allocated until the work is complete.
    unsafe fn enqueue_cuboid_fill(&self, stream: StreamHandle, to: &Cuboid, byte: u8)
    -> Result<()>;
}
