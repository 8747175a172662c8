//! Copies and fills.

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{CopyCalls, CopyDirection, Cuboid, Pattern, StreamHandle};

use super::{Cpu, current, enqueue};
use crate::memory::array::in_host_memory;
use crate::stream::work::Work;

impl CopyCalls for Cpu {
    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        _direction: CopyDirection,
    ) -> Result<()> {
        // SAFETY: the trait requires that the stream is live, and that the memory stays allocated
        // until the work is complete.
        unsafe { enqueue(stream, Work::Copy { from, to, bytes }) }
    }

    unsafe fn enqueue_peer_copy(
        &self,
        stream: StreamHandle,
        from: (usize, usize),
        to: (usize, usize),
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the stream is live and the memory outlives the work, as `enqueue_copy` needs. All
        // CPU devices share one address space, so their ordinals do not matter.
        unsafe { self.enqueue_copy(stream, from.0, to.0, bytes, CopyDirection::DeviceToDevice) }
    }

    unsafe fn enqueue_fill(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        pattern: Pattern,
    ) -> Result<()> {
        let work = Work::Fill {
            address,
            bytes,
            pattern,
        };
        // SAFETY: the trait requires that the stream is live, and that the memory stays allocated
        // until the work is complete. The address is aligned for the pattern.
        unsafe { enqueue(stream, work) }
    }

    unsafe fn enqueue_poison(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
    ) -> Result<()> {
        match current().settings.is_checked {
            // SAFETY: the trait requires that the stream is live, and that the memory stays
            // allocated until the work is complete.
            true => unsafe { enqueue(stream, Work::Poison(address..address + bytes)) },
            false => Ok(()),
        }
    }

    unsafe fn enqueue_cuboid_copy(
        &self,
        stream: StreamHandle,
        from: &Cuboid,
        to: &Cuboid,
    ) -> Result<()> {
        // SAFETY: the trait requires that any array stays allocated, so its handle is live.
        let sides = unsafe { [in_host_memory(*from), in_host_memory(*to)] };
        // SAFETY: the trait requires that the stream is live, and that the memory stays allocated
        // until the work is complete.
        unsafe { enqueue(stream, Work::CuboidCopy(Box::new(sides))) }
    }

    unsafe fn enqueue_cuboid_fill(
        &self,
        stream: StreamHandle,
        to: &Cuboid,
        byte: u8,
    ) -> Result<()> {
        // SAFETY: the trait requires that the stream is live, and that the memory stays allocated
        // until the work is complete.
        unsafe { enqueue(stream, Work::CuboidFill(Box::new(*to), byte)) }
    }
}
