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

/// What a fill repeats. The address is a multiple of the pattern's width.
#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    Byte(u8),
    Half(u16),
    Word(u32),
}

pub trait CopyCalls {
    /// Tells a checked device that the memory is uninitialised from here on. Others do nothing.
    ///
    /// # Safety
    ///
    /// As for `enqueue_fill`.
    unsafe fn enqueue_poison(
        &self,
        _stream: StreamHandle,
        _address: usize,
        _bytes: usize,
    ) -> Result<()> {
        Ok(())
    }
    /// Whether a flat copy may be from ordinary memory, which the call itself then finishes reading.
    fn stages_uploads(&self) -> bool {
        false
    }
    /// Like `enqueue_copy` from the host to a device, where the vendor has a quicker call for it.
    ///
    /// # Safety
    ///
    /// As for `enqueue_copy`, unless the driver stages uploads and `from` is ordinary memory.
    unsafe fn enqueue_upload(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.enqueue_copy(stream, from, to, bytes, CopyDirection::HostToDevice) }
    }
    /// # Safety
    ///
    /// The stream is live, and the memory stays allocated until the work is complete.
    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        direction: CopyDirection,
    ) -> Result<()>;
    /// Each side is an address and its device. It works whether or not one can reach the other.
    ///
    /// # Safety
    ///
    /// The stream is live, and the memory stays allocated until the work is complete.
    unsafe fn enqueue_peer_copy(
        &self,
        stream: StreamHandle,
        from: (usize, usize),
        to: (usize, usize),
        bytes: usize,
    ) -> Result<()>;
    /// # Safety
    ///
    /// The stream is live, and the memory stays allocated until the work is complete.
    unsafe fn enqueue_fill(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        pattern: Pattern,
    ) -> Result<()>;
    /// The two are of one size, which is not empty, and their pitches fit 31 bits.
    ///
    /// # Safety
    ///
    /// The stream is live, and the memory stays allocated until the work is complete.
    unsafe fn enqueue_cuboid_copy(
        &self,
        stream: StreamHandle,
        from: &Cuboid,
        to: &Cuboid,
    ) -> Result<()>;
    /// The cuboid is not in an array or empty, and its pitch fits 31 bits. A driver whose
    /// [quirks](super::Quirks) rule it out is not asked.
    ///
    /// # Safety
    ///
    /// The stream is live, and the memory stays allocated until the work is complete.
    unsafe fn enqueue_cuboid_fill(&self, stream: StreamHandle, to: &Cuboid, byte: u8)
    -> Result<()>;
}
