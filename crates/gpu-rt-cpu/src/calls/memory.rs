//! Allocating, describing, sharing and freeing memory.

use gpu_rt_hal::backend::{
    Hint, Home, MemoryCalls, PhysicalHandle, RawPointer, StreamHandle, Ticket,
};
use gpu_rt_hal::{Error, MemoryKind, Result};

use super::{Cpu, current, device_at};
use crate::memory::allocations::{self, Source};
use crate::memory::pages::{self, SharedPages};

/// This matches NVIDIA's GPUs, and is a multiple of every system's page size.
const GRANULARITY: usize = 2 << 20;

impl MemoryCalls for Cpu {
    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize> {
        allocations::allocate(current(), kind, bytes)
    }

    fn allocate_exportable(&self, bytes: usize) -> Result<usize> {
        allocations::add(current(), MemoryKind::Device, bytes, || {
            SharedPages::create(bytes).map(Source::shared)
        })
    }

    unsafe fn free_memory(&self, _kind: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: the trait requires that nothing uses the memory any more.
        unsafe { allocations::free(address) }
    }

    fn describe_pointer(&self, address: usize) -> Result<RawPointer> {
        let (kind, ordinal) = allocations::find(address).unwrap_or((MemoryKind::Unknown, 0));
        Ok(RawPointer {
            kind,
            ordinal,
            device_address: address,
            host_address: match kind {
                MemoryKind::Device => 0,
                _ => address,
            },
        })
    }

    unsafe fn register_memory(&self, address: usize, bytes: usize, _: bool) -> Result<()> {
        allocations::add(current(), MemoryKind::Pinned, bytes, || {
            Ok((address, Source::External))
        })
        .map(drop)
    }

    unsafe fn mapped_address(&self, address: usize) -> Result<usize> {
        Ok(address)
    }

    unsafe fn unregister_memory(&self, address: usize) -> Result<()> {
        // SAFETY: no work uses the memory. It is `Source::External`, so this only removes its
        // entry.
        unsafe { allocations::free(address) }
    }

    // Managed memory is already as near to every device as it can be.
    unsafe fn advise(&self, _: usize, _: usize, _: Hint, _: bool, _: Home) -> Result<()> {
        Ok(())
    }

    unsafe fn enqueue_prefetch(&self, _: StreamHandle, _: usize, _: usize, _: Home) -> Result<()> {
        Ok(())
    }

    unsafe fn export_memory(&self, address: usize) -> Result<Ticket> {
        allocations::ticket(address).ok_or_else(|| Error::invalid("the memory cannot be exported"))
    }

    unsafe fn import_memory(&self, ticket: &Ticket) -> Result<usize> {
        let pages = SharedPages::open(ticket)?;
        allocations::add(current(), MemoryKind::Device, pages.bytes(), || {
            Ok(Source::shared(pages))
        })
    }

    unsafe fn close_import(&self, address: usize) -> Result<()> {
        // SAFETY: the trait requires that nothing uses the imported pages, which this unmaps.
        unsafe { allocations::free(address) }
    }

    fn mapping_granularity(&self, _ordinal: usize) -> Result<usize> {
        Ok(GRANULARITY)
    }

    fn reserve_addresses(&self, bytes: usize) -> Result<usize> {
        // The system aligns only to its own pages, so reserve more and drop both ends.
        let start = pages::reserve(bytes.saturating_add(GRANULARITY))?;
        let skipped = start.next_multiple_of(GRANULARITY) - start;
        // SAFETY: both ranges are within the new reservation, and outside the part that is kept.
        unsafe {
            pages::unmap(start, skipped);
            pages::unmap(start + skipped + bytes, GRANULARITY - skipped);
        }
        Ok(start + skipped)
    }

    unsafe fn free_addresses(&self, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the trait requires one whole reservation with nothing mapped, so it came from
        // `pages::reserve` and has no users.
        unsafe { pages::unmap(address, bytes) };
        Ok(())
    }

    unsafe fn map_new_memory(
        &self,
        ordinal: usize,
        address: usize,
        bytes: usize,
    ) -> Result<PhysicalHandle> {
        // SAFETY: the trait requires reserved addresses, in multiples of the granularity, so these
        // are whole pages from `pages::reserve`.
        let commit =
            || unsafe { pages::commit(address, bytes) }.map(|()| (address, Source::External));
        allocations::add(device_at(ordinal)?, MemoryKind::Device, bytes, commit).map(PhysicalHandle)
    }

    // With quirks, the device stands in for ROCm, whose buffers are not mapped.
    fn can_map_buffers(&self, _ordinal: usize) -> bool {
        cfg!(target_os = "linux") && !self.has_quirks
    }

    unsafe fn unmap_memory(
        &self,
        memory: PhysicalHandle,
        address: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the trait requires one mapping that nothing uses, so these are whole reserved
        // pages. Their entry is `Source::External`, so `free` only removes it.
        unsafe {
            pages::decommit(address, bytes);
            allocations::free(memory.0)
        }
    }
}
