//! The contents of a slot: a buffer of any kind, paired with its shadow in the model.

use std::ops::Range;

use gpu_rt::{
    Buffer, Device, GrowableBuffer, ManagedBuffer, PinnedBuffer, ReadGuard, RegisteredBuffer,
    Result, View, ViewMut, WriteGuard,
};

use super::program::Span;
use super::shadow::{Part, Shadow};

pub enum Memory {
    Device(Buffer<u32>),
    Pooled(Buffer<u32>),
    Growable(GrowableBuffer<u32>),
    Pinned(PinnedBuffer<u32>),
    Managed(ManagedBuffer<u32>),
    Registered(RegisteredBuffer<u32>),
}

pub struct Slot {
    pub memory: Memory,
    pub device: Device,
    pub shadow: Shadow,
    /// Where the buffer starts in its shadow. It is zero unless the buffer is a part of another.
    pub start: usize,
}

/// Evaluates `$result` with `$buffer` bound to the buffer, whichever type it has.
macro_rules! with_any {
    ($memory:expr, $buffer:ident => $result:expr) => {
        match $memory {
            Memory::Device($buffer) | Memory::Pooled($buffer) => $result,
            Memory::Growable($buffer) => $result,
            Memory::Pinned($buffer) => $result,
            Memory::Managed($buffer) => $result,
            Memory::Registered($buffer) => $result,
        }
    };
}

impl Slot {
    pub fn len(&self) -> usize {
        with_any!(&self.memory, buffer => buffer.len())
    }

    /// Returns the model's range for `span`, clamped to the buffer's current length.
    pub fn part(&self, span: Span) -> Part {
        let Range { start, end } = span.within(self.len());
        Part(self.shadow.clone(), self.start + start..self.start + end)
    }

    /// Returns the buffer's range for a part of its shadow.
    pub fn range(&self, part: &Part) -> Range<usize> {
        part.1.start - self.start..part.1.end - self.start
    }

    pub fn view(&self, part: &Part) -> Result<View<'_, u32>> {
        with_any!(&self.memory, buffer => buffer.slice(self.range(part)))
    }

    pub fn whole_mut(&mut self) -> ViewMut<'_, u32> {
        with_any!(&mut self.memory, buffer => buffer.view_mut())
    }

    pub fn view_mut(&mut self, part: &Part) -> Result<ViewMut<'_, u32>> {
        let range = self.range(part);
        self.whole_mut().slice_mut(range)
    }

    /// Returns whether `device` can access this memory. In this test, devices of one backend are
    /// peers.
    pub fn is_reached_by(&self, device: &Device) -> bool {
        // Peer access does not extend to pools or growable buffers.
        let is_open = !matches!(self.memory, Memory::Pooled(_) | Memory::Growable(_));
        self.device == *device || is_open && self.device.backend() == device.backend()
    }

    /// Returns whether a captured launch on `part` also counts as using the elements that the
    /// buffer gains later. It does if `part` ends at a growable buffer's end.
    pub fn grows_with(&self, part: &Part) -> bool {
        matches!(self.memory, Memory::Growable(_)) && part.1.end == self.len()
    }

    /// Returns whether the host can access this memory directly, through a guard or a callback.
    pub fn is_seen_by_host(&self) -> bool {
        !matches!(
            self.memory,
            Memory::Device(_) | Memory::Pooled(_) | Memory::Growable(_)
        )
    }

    /// Takes a read guard, or returns `None` if the host cannot access this memory.
    pub fn read(&self) -> Option<Result<ReadGuard<'_, u32>>> {
        match &self.memory {
            Memory::Device(_) | Memory::Pooled(_) | Memory::Growable(_) => None,
            Memory::Pinned(buffer) => Some(buffer.read()),
            Memory::Managed(buffer) => Some(buffer.read()),
            Memory::Registered(buffer) => Some(buffer.read()),
        }
    }

    pub fn write(&mut self) -> Option<Result<WriteGuard<'_, u32>>> {
        match &mut self.memory {
            Memory::Device(_) | Memory::Pooled(_) | Memory::Growable(_) => None,
            Memory::Pinned(buffer) => Some(buffer.write()),
            Memory::Managed(buffer) => Some(buffer.write()),
            Memory::Registered(buffer) => Some(buffer.write()),
        }
    }
}
