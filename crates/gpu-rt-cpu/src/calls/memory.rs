//! Getting memory, describing it, and giving it back.

use gpu_rt_hal::backend::{
    Hint, Home, MemoryCalls, PhysicalHandle, RawPointer, StreamHandle, Ticket,
};
use gpu_rt_hal::{Error, MemoryKind, Result};

use super::Cpu;
use crate::ledger::{self, Source};
use crate::pages::{self, SharedPages};

impl MemoryCalls for Cpu {
    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize> {
        ledger::allocate(self.current(), kind, bytes)
    }

    fn allocate_exportable(&self, bytes: usize) -> Result<usize> {
        ledger::enter(self.current(), MemoryKind::Device, bytes, || {
            SharedPages::create(bytes).map(Source::shared)
        })
    }

    unsafe fn free_memory(&self, _kind: MemoryKind, address: usize) -> Result<()> {
        ledger::free(address)
    }

    fn describe_pointer(&self, address: usize) -> Result<RawPointer> {
        let (kind, ordinal) = ledger::find(address).unwrap_or((MemoryKind::Unknown, 0));
        Ok(RawPointer {
            kind,
            ordinal,
            device_address: address,
            host_address: if kind == MemoryKind::Device {
                0
            } else {
                address
            },
        })
    }

    unsafe fn register_memory(&self, address: usize, bytes: usize) -> Result<()> {
        ledger::enter(self.current(), MemoryKind::Pinned, bytes, || {
            Ok((address, Source::Lent))
        })
        .map(drop)
    }

    unsafe fn mapped_address(&self, address: usize) -> Result<usize> {
        Ok(address)
    }

    unsafe fn unregister_memory(&self, address: usize) -> Result<()> {
        ledger::free(address)
    }

    // Managed memory is already as near to every device as it can be.
    unsafe fn advise(&self, _: usize, _: usize, _: Hint, _: bool, _: Home) -> Result<()> {
        Ok(())
    }

    unsafe fn enqueue_prefetch(&self, _: StreamHandle, _: usize, _: usize, _: Home) -> Result<()> {
        Ok(())
    }

    unsafe fn export_memory(&self, address: usize) -> Result<Ticket> {
        ledger::ticket(address).ok_or_else(|| Error::invalid("the memory cannot be exported"))
    }

    unsafe fn import_memory(&self, ticket: &Ticket) -> Result<usize> {
        let pages = SharedPages::open(ticket)?;
        ledger::enter(self.current(), MemoryKind::Device, pages.bytes(), || {
            Ok(Source::shared(pages))
        })
    }

    unsafe fn close_import(&self, address: usize) -> Result<()> {
        ledger::free(address)
    }

    // As on NVIDIA's GPUs, and a multiple of every system's page.
    fn mapping_granularity(&self, _ordinal: usize) -> Result<usize> {
        Ok(2 << 20)
    }

    fn reserve_addresses(&self, bytes: usize) -> Result<usize> {
        pages::reserve(bytes)
    }

    unsafe fn free_addresses(&self, address: usize, bytes: usize) -> Result<()> {
        pages::unmap(address, bytes);
        Ok(())
    }

    unsafe fn map_new_memory(
        &self,
        ordinal: usize,
        address: usize,
        bytes: usize,
    ) -> Result<PhysicalHandle> {
        let open = || pages::open(address, bytes).map(|()| (address, Source::Lent));
        ledger::enter(self.device(ordinal), MemoryKind::Device, bytes, open).map(PhysicalHandle)
    }

    // The pages go back with their addresses, which are freed next.
    unsafe fn unmap_memory(
        &self,
        memory: PhysicalHandle,
        _address: usize,
        _bytes: usize,
    ) -> Result<()> {
        ledger::free(memory.0)
    }
}
