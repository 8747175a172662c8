//! Copies and fills.

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{CopyCalls, CopyDirection, Cuboid, Pattern, StreamHandle};

use super::Cpu;
use crate::array::in_host_memory;
use crate::work::Work;

impl CopyCalls for Cpu {
    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        _direction: CopyDirection,
    ) -> Result<()> {
        self.enqueue(stream, Work::Copy { from, to, bytes })
    }

    unsafe fn enqueue_peer_copy(
        &self,
        stream: StreamHandle,
        from: (usize, usize),
        to: (usize, usize),
        bytes: usize,
    ) -> Result<()> {
        self.enqueue_copy(stream, from.0, to.0, bytes, CopyDirection::DeviceToDevice)
    }

    unsafe fn enqueue_fill(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        pattern: Pattern,
    ) -> Result<()> {
        self.enqueue(
            stream,
            Work::Fill {
                address,
                bytes,
                pattern,
            },
        )
    }

    unsafe fn enqueue_poison(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
    ) -> Result<()> {
        match self.current().settings.is_checked {
            true => self.enqueue(stream, Work::Poison(address..address + bytes)),
            false => Ok(()),
        }
    }

    unsafe fn enqueue_cuboid_copy(
        &self,
        stream: StreamHandle,
        from: &Cuboid,
        to: &Cuboid,
    ) -> Result<()> {
        self.enqueue(
            stream,
            Work::CuboidCopy(Box::new([in_host_memory(*from), in_host_memory(*to)])),
        )
    }

    unsafe fn enqueue_cuboid_fill(
        &self,
        stream: StreamHandle,
        to: &Cuboid,
        byte: u8,
    ) -> Result<()> {
        self.enqueue(stream, Work::CuboidFill(Box::new(*to), byte))
    }
}
