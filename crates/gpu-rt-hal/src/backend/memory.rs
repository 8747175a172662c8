//! Allocating, describing, sharing and mapping memory.

use super::{Home, PhysicalHandle, StreamHandle, Ticket};
use crate::error::Result;
use crate::types::MemoryKind;

/// A kind of advice on managed memory, which can be set or unset.
#[derive(Clone, Copy)]
pub enum Hint {
    /// The memory is mostly read, so each reader may keep a copy.
    ReadMostly,
    /// The memory should stay in one place.
    PreferredLocation,
    /// The memory should stay mapped for one processor.
    AccessedBy,
}

/// What a backend knows about an address.
pub struct RawPointer {
    /// The kind of memory that is there.
    pub kind: MemoryKind,
    /// The device that the memory was allocated on.
    pub ordinal: usize,
    /// The address at which the device sees the memory, or zero if it cannot.
    pub device_address: usize,
    /// The address at which the host sees the memory, or zero if it cannot.
    pub host_address: usize,
}

/// The part of [`Backend`](super::Backend) that allocates, shares and maps memory.
pub trait MemoryCalls {
    /// Allocates uninitialised device, pinned or managed memory.
    ///
    /// The address is a multiple of 256 and of the device's texture alignment. Every device of the
    /// backend reaches pinned memory at the same address.
    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize>;
    /// Allocates write-combined memory, which is freed as pinned memory.
    fn allocate_write_combined(&self, bytes: usize) -> Result<usize> {
        self.allocate_memory(MemoryKind::Pinned, bytes)
    }
    /// Allocates device memory that can be exported, which is freed as any other.
    fn allocate_exportable(&self, bytes: usize) -> Result<usize> {
        self.allocate_memory(MemoryKind::Device, bytes)
    }
    /// Frees an allocation. This may wait for the device.
    ///
    /// # Safety
    ///
    /// The address must be the start of a live allocation of this kind, and nothing may use it.
    unsafe fn free_memory(&self, kind: MemoryKind, address: usize) -> Result<()>;
    /// Returns what is at an address. An address that the backend does not know is not an error.
    fn describe_pointer(&self, address: usize) -> Result<RawPointer>;

    /// Pins host memory, and maps it for the devices. `is_read_only` needs
    /// `Feature::ReadOnlyRegistration`.
    ///
    /// # Safety
    ///
    /// The memory must stay allocated until it is unregistered. If `is_read_only`, no work may
    /// write it.
    unsafe fn register_memory(
        &self,
        address: usize,
        bytes: usize,
        is_read_only: bool,
    ) -> Result<()>;
    /// Returns whether registering huge pages is known to be much quicker than allocating pinned
    /// memory, and to give memory that is as quick to copy.
    fn prefers_registering(&self) -> bool {
        false
    }
    /// Returns the address at which the device sees registered memory.
    ///
    /// # Safety
    ///
    /// The memory must be registered.
    unsafe fn mapped_address(&self, address: usize) -> Result<usize>;
    /// Unpins registered memory.
    ///
    /// # Safety
    ///
    /// The memory must be registered, and no work may use it.
    unsafe fn unregister_memory(&self, address: usize) -> Result<()>;

    /// Sets or unsets advice on managed memory. `home` is the processor that the advice is about.
    ///
    /// # Safety
    ///
    /// The range must be live managed memory.
    unsafe fn advise(
        &self,
        address: usize,
        bytes: usize,
        hint: Hint,
        is_on: bool,
        home: Home,
    ) -> Result<()>;
    /// Queues moving managed memory to the host or to a device.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the memory must stay allocated until the work is complete.
    unsafe fn enqueue_prefetch(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        to: Home,
    ) -> Result<()>;

    /// Returns a ticket with which another process can import an allocation.
    ///
    /// # Safety
    ///
    /// The address must be the start of live memory from
    /// [`allocate_exportable`](Self::allocate_exportable).
    unsafe fn export_memory(&self, address: usize) -> Result<Ticket>;
    /// Maps another process's allocation, and returns its address here.
    ///
    /// # Safety
    ///
    /// The ticket must be for live memory of another process.
    unsafe fn import_memory(&self, ticket: &Ticket) -> Result<usize>;
    /// Unmaps imported memory.
    ///
    /// # Safety
    ///
    /// The address must come from [`import_memory`](Self::import_memory), and nothing may use the
    /// memory.
    unsafe fn close_import(&self, address: usize) -> Result<()>;

    /// Returns the number of bytes that reservations and mappings must be a multiple of, in both
    /// size and address.
    fn mapping_granularity(&self, ordinal: usize) -> Result<usize>;
    /// Reserves a range of addresses with no memory behind it, and returns its start.
    fn reserve_addresses(&self, bytes: usize) -> Result<usize>;
    /// Releases a reserved range of addresses.
    ///
    /// # Safety
    ///
    /// The range must be one whole reservation, with nothing mapped in it.
    unsafe fn free_addresses(&self, address: usize, bytes: usize) -> Result<()>;
    /// Allocates physical memory on a device and maps it at reserved addresses. A failure changes
    /// nothing.
    ///
    /// # Safety
    ///
    /// The addresses must be reserved, with nothing mapped at them. The address and the size must
    /// be multiples of the [granularity](Self::mapping_granularity).
    unsafe fn map_new_memory(
        &self,
        ordinal: usize,
        address: usize,
        bytes: usize,
    ) -> Result<PhysicalHandle>;
    /// Returns whether ordinary buffers can live in mapped memory. Every call must accept a range
    /// that spans mappings, and [`open_to_peers`](Self::open_to_peers) must be possible.
    fn can_map_buffers(&self, _ordinal: usize) -> bool {
        false
    }
    /// Lets every device of the backend reach mapped memory, which peer access does not cover.
    ///
    /// # Safety
    ///
    /// The range must consist of whole mappings.
    unsafe fn open_to_peers(&self, _address: usize, _bytes: usize) -> Result<()> {
        Ok(())
    }
    /// Unmaps a range and frees its physical memory.
    ///
    /// # Safety
    ///
    /// The range must be one mapping, or adjacent mappings for which the same handle was returned.
    /// Nothing may use it.
    unsafe fn unmap_memory(
        &self,
        memory: PhysicalHandle,
        address: usize,
        bytes: usize,
    ) -> Result<()>;
}
