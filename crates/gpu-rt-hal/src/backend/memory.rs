//! Getting memory, describing it, and giving it back.

use super::{Home, PhysicalHandle, StreamHandle, Ticket};
use crate::error::Result;
use crate::types::MemoryKind;

/// Advice on managed memory, which is given or withdrawn.
#[derive(Clone, Copy)]
pub enum Hint {
    ReadMostly,
    PreferredLocation,
    AccessedBy,
}

pub struct RawPointer {
    pub kind: MemoryKind,
    pub ordinal: usize,
    /// Either is zero where that side cannot reach it.
    pub device_address: usize,
    pub host_address: usize,
}

pub trait MemoryCalls {
    /// The address is a multiple of 256, and of the device's alignment for textures.
    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize>;
    /// Allocates write-combined memory, which is freed as pinned memory.
    fn allocate_write_combined(&self, bytes: usize) -> Result<usize> {
        self.allocate_memory(MemoryKind::Pinned, bytes)
    }
    /// Allocates device memory that can be exported, which is freed as any other.
    fn allocate_exportable(&self, bytes: usize) -> Result<usize> {
        self.allocate_memory(MemoryKind::Device, bytes)
    }
    /// # Safety
    ///
    /// The memory came from that kind, and nothing uses it.
    unsafe fn free_memory(&self, kind: MemoryKind, address: usize) -> Result<()>;
    fn describe_pointer(&self, address: usize) -> Result<RawPointer>;

    /// # Safety
    ///
    /// The memory stays allocated until it is unregistered.
    unsafe fn register_memory(&self, address: usize, bytes: usize) -> Result<()>;
    /// Where this device sees registered memory.
    ///
    /// # Safety
    ///
    /// The memory is registered.
    unsafe fn mapped_address(&self, address: usize) -> Result<usize>;
    /// # Safety
    ///
    /// The memory is registered, and no work uses it.
    unsafe fn unregister_memory(&self, address: usize) -> Result<()>;

    /// # Safety
    ///
    /// The range is live managed memory.
    unsafe fn advise(
        &self,
        address: usize,
        bytes: usize,
        hint: Hint,
        is_on: bool,
        home: Home,
    ) -> Result<()>;
    /// # Safety
    ///
    /// The stream is live, and the memory stays allocated until the work is complete.
    unsafe fn enqueue_prefetch(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        to: Home,
    ) -> Result<()>;

    /// # Safety
    ///
    /// It is the start of live exportable memory.
    unsafe fn export_memory(&self, address: usize) -> Result<Ticket>;
    /// # Safety
    ///
    /// The ticket is of live memory of another process.
    unsafe fn import_memory(&self, ticket: &Ticket) -> Result<usize>;
    /// # Safety
    ///
    /// The memory was imported, and nothing uses it.
    unsafe fn close_import(&self, address: usize) -> Result<()>;

    /// What the sizes and addresses of the calls below are multiples of.
    fn mapping_granularity(&self, ordinal: usize) -> Result<usize>;
    fn reserve_addresses(&self, bytes: usize) -> Result<usize>;
    /// # Safety
    ///
    /// The range is one reservation, with nothing mapped.
    unsafe fn free_addresses(&self, address: usize, bytes: usize) -> Result<()>;
    /// Puts new memory behind reserved addresses. On failure nothing has changed.
    ///
    /// # Safety
    ///
    /// The addresses are reserved, and have no memory.
    unsafe fn map_new_memory(
        &self,
        ordinal: usize,
        address: usize,
        bytes: usize,
    ) -> Result<PhysicalHandle>;
    /// # Safety
    ///
    /// It is one mapping, or neighbours that were given the same handle. Nothing uses it.
    unsafe fn unmap_memory(
        &self,
        memory: PhysicalHandle,
        address: usize,
        bytes: usize,
    ) -> Result<()>;
}
