//! Allocates, describes, shares and frees memory.

use super::vendor::{mapping, memory as vendor};
use super::{GpuBackend, names};
use crate::backend::{Hint, Home, MemoryCalls, PhysicalHandle, RawPointer, StreamHandle, Ticket};
use crate::error::Result;
use crate::status::output;
use crate::types::MemoryKind;

impl MemoryCalls for GpuBackend {
    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize> {
        // SAFETY: each call writes only through the pointer, which is to a live value.
        let address = output(|address| unsafe {
            match kind {
                MemoryKind::Pinned => {
                    call!(self.(cudaHostAlloc | hipHostMalloc)(address, bytes, names::HOST_PINNED))
                }
                MemoryKind::Managed => {
                    let flags = names::ATTACH_GLOBAL;
                    call!(self.(cudaMallocManaged | hipMallocManaged)(address, bytes, flags))
                }
                MemoryKind::Device | MemoryKind::Unknown => {
                    call!(self.(cudaMalloc | hipMalloc)(address, bytes))
                }
            }
        })?;
        Ok(address as usize)
    }

    fn allocate_write_combined(&self, bytes: usize) -> Result<usize> {
        let flags = names::HOST_PINNED | names::HOST_WRITE_COMBINED;
        // SAFETY: the pointer is to a live value.
        let address = output(|address| unsafe {
            call!(self.(cudaHostAlloc | hipHostMalloc)(address, bytes, flags))
        })?;
        Ok(address as usize)
    }

    unsafe fn free_memory(&self, kind: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: the caller passes unused memory of this kind, so the call matches the one that
        // allocated it.
        unsafe {
            match kind {
                MemoryKind::Pinned => call!(self.(cudaFreeHost | hipHostFree)(address as _)),
                _ => call!(self.(cudaFree | hipFree)(address as _)),
            }
        }
    }

    fn describe_pointer(&self, address: usize) -> Result<RawPointer> {
        let (mut found, address) = (names::PointerAttributes::default(), address as _);
        // SAFETY: the address is only looked up, and the other pointer is to a live struct.
        let outcome = unsafe {
            raw_call!(self.(cudaPointerGetAttributes | hipPointerGetAttributes)(
                &mut found, address
            ))
        };
        Ok(RawPointer {
            kind: vendor::memory_kind(self, outcome, &found)?,
            ordinal: found.device as usize,
            device_address: found.devicePointer as usize,
            host_address: found.hostPointer as usize,
        })
    }

    unsafe fn register_memory(
        &self,
        address: usize,
        bytes: usize,
        is_read_only: bool,
    ) -> Result<()> {
        let flags = match is_read_only {
            true => names::HOST_REGISTERED | names::HOST_READ_ONLY,
            false => names::HOST_REGISTERED,
        };
        // SAFETY: the caller keeps the memory allocated until it is unregistered.
        unsafe { call!(self.(cudaHostRegister | hipHostRegister)(address as _, bytes, flags)) }
    }

    fn prefers_registering(&self) -> bool {
        vendor::PREFERS_REGISTERING
    }

    unsafe fn mapped_address(&self, address: usize) -> Result<usize> {
        let address = address as _;
        // SAFETY: the caller passes registered memory, and the other pointer is to a live value.
        let mapped = output(|mapped| unsafe {
            call!(self.(cudaHostGetDevicePointer | hipHostGetDevicePointer)(mapped, address, 0))
        })?;
        Ok(mapped as usize)
    }

    unsafe fn unregister_memory(&self, address: usize) -> Result<()> {
        // SAFETY: the caller passes registered memory that no work uses.
        unsafe { call!(self.(cudaHostUnregister | hipHostUnregister)(address as _)) }
    }

    unsafe fn advise(
        &self,
        address: usize,
        bytes: usize,
        hint: Hint,
        is_on: bool,
        home: Home,
    ) -> Result<()> {
        let (advice, location) = (names::advice(hint, is_on), vendor::managed_location(home));
        // SAFETY: the caller passes live managed memory, and advice does not change its contents.
        unsafe { call!(self.(cudaMemAdvise | hipMemAdvise)(address as _, bytes, advice, location)) }
    }

    unsafe fn enqueue_prefetch(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        to: Home,
    ) -> Result<()> {
        let runtime = &self.runtime;
        // SAFETY: the caller passes a live stream, and keeps the memory until the work is complete.
        self.check(unsafe { vendor::prefetch(runtime, stream, address, bytes, to) })
    }

    unsafe fn export_memory(&self, address: usize) -> Result<Ticket> {
        // SAFETY: the caller passes the start of a live allocation, and the other pointer is to a
        // live struct.
        let handle = output(|handle| unsafe {
            call!(self.(cudaIpcGetMemHandle | hipIpcGetMemHandle)(handle, address as _))
        })?;
        Ok(bytemuck::cast(handle.reserved))
    }

    unsafe fn import_memory(&self, ticket: &Ticket) -> Result<usize> {
        let reserved = bytemuck::cast(*ticket);
        let (handle, flags) = (
            names::IpcMemHandle { reserved },
            names::IPC_LAZY_PEER_ACCESS,
        );
        // SAFETY: the caller passes a ticket for another process's live memory, and the pointer is
        // to a live value.
        let address = output(|address| unsafe {
            call!(self.(cudaIpcOpenMemHandle | hipIpcOpenMemHandle)(address, handle, flags))
        })?;
        Ok(address as usize)
    }

    unsafe fn close_import(&self, address: usize) -> Result<()> {
        // SAFETY: the caller passes imported memory that nothing uses.
        unsafe { call!(self.(cudaIpcCloseMemHandle | hipIpcCloseMemHandle)(address as _)) }
    }

    fn mapping_granularity(&self, ordinal: usize) -> Result<usize> {
        mapping::granularity(self, ordinal)
    }

    fn reserve_addresses(&self, bytes: usize) -> Result<usize> {
        mapping::reserve(self, bytes)
    }

    unsafe fn free_addresses(&self, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller passes one whole reservation, with nothing mapped.
        unsafe { mapping::free(self, address, bytes) }
    }

    unsafe fn map_new_memory(
        &self,
        ordinal: usize,
        address: usize,
        bytes: usize,
    ) -> Result<PhysicalHandle> {
        // SAFETY: the caller passes reserved addresses that have no memory.
        unsafe { mapping::map(self, ordinal, address, bytes) }
    }

    fn can_map_buffers(&self, ordinal: usize) -> bool {
        mapping::can_map_buffers(self, ordinal)
    }

    unsafe fn open_to_peers(&self, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller passes whole mappings.
        unsafe { mapping::open_to_peers(self, address, bytes) }
    }

    unsafe fn unmap_memory(
        &self,
        memory: PhysicalHandle,
        address: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller passes an unused range, for all of which `map` returned this handle.
        unsafe { mapping::unmap(self, memory, address, bytes) }
    }
}
