//! Getting memory, describing it, and giving it back.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::Hip;
use super::sys::{self, hipError_t, hipMemoryType};
use crate::backend::{Hint, Home, MemoryCalls, PhysicalHandle, RawPointer, StreamHandle, Ticket};
use crate::error::Result;
use crate::status::output;
use crate::types::MemoryKind;

const PINNED: std::ffi::c_uint =
    sys::hipHostMallocPortable | sys::hipHostMallocMapped | sys::hipHostMallocCoherent;

impl MemoryCalls for Hip {
    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize> {
        let (runtime, mut pointer) = (self.runtime, null_mut());
        // SAFETY: the pointer is to a live pointer.
        self.check(unsafe {
            match kind {
                MemoryKind::Pinned => runtime.hipHostMalloc(&mut pointer, bytes, PINNED),
                MemoryKind::Managed => {
                    runtime.hipMallocManaged(&mut pointer, bytes, sys::hipMemAttachGlobal)
                }
                MemoryKind::Device | MemoryKind::Unknown => runtime.hipMalloc(&mut pointer, bytes),
            }
        })?;
        Ok(pointer as usize)
    }

    fn allocate_write_combined(&self, bytes: usize) -> Result<usize> {
        let (mut pointer, flags) = (null_mut(), PINNED | sys::hipHostMallocWriteCombined);
        // SAFETY: the pointer is to a live pointer.
        self.check(unsafe { self.runtime.hipHostMalloc(&mut pointer, bytes, flags) })?;
        Ok(pointer as usize)
    }

    unsafe fn free_memory(&self, kind: MemoryKind, address: usize) -> Result<()> {
        self.check(match kind {
            MemoryKind::Pinned => self.runtime.hipHostFree(address as _),
            _ => self.runtime.hipFree(address as _),
        })
    }

    fn describe_pointer(&self, address: usize) -> Result<RawPointer> {
        let mut found = sys::hipPointerAttribute_t::default();
        // SAFETY: the address is only looked up, and the pointer is to a live struct.
        let outcome = unsafe {
            self.runtime
                .hipPointerGetAttributes(&mut found, address as _)
        };
        // Some releases refuse an address that they do not know.
        let is_known = self.succeeded(outcome, hipError_t::hipErrorInvalidValue)?;
        Ok(RawPointer {
            kind: match found.type_ {
                _ if !is_known => MemoryKind::Unknown,
                _ if found.isManaged != 0 => MemoryKind::Managed,
                hipMemoryType::hipMemoryTypeManaged => MemoryKind::Managed,
                hipMemoryType::hipMemoryTypeDevice => MemoryKind::Device,
                hipMemoryType::hipMemoryTypeHost => MemoryKind::Pinned,
                _ => MemoryKind::Unknown,
            },
            ordinal: found.device as usize,
            device_address: found.devicePointer as usize,
            host_address: found.hostPointer as usize,
        })
    }

    unsafe fn register_memory(&self, address: usize, bytes: usize) -> Result<()> {
        let flags = sys::hipHostRegisterPortable | sys::hipHostRegisterMapped;
        self.check(self.runtime.hipHostRegister(address as _, bytes, flags))
    }

    unsafe fn mapped_address(&self, address: usize) -> Result<usize> {
        Ok(output(|mapped| {
            self.check(
                self.runtime
                    .hipHostGetDevicePointer(mapped, address as _, 0),
            )
        })? as usize)
    }

    unsafe fn unregister_memory(&self, address: usize) -> Result<()> {
        self.check(self.runtime.hipHostUnregister(address as _))
    }

    unsafe fn advise(
        &self,
        address: usize,
        bytes: usize,
        hint: Hint,
        is_on: bool,
        home: Home,
    ) -> Result<()> {
        use sys::hipMemoryAdvise as A;
        let advice = match (hint, is_on) {
            (Hint::ReadMostly, true) => A::hipMemAdviseSetReadMostly,
            (Hint::ReadMostly, false) => A::hipMemAdviseUnsetReadMostly,
            (Hint::PreferredLocation, true) => A::hipMemAdviseSetPreferredLocation,
            (Hint::PreferredLocation, false) => A::hipMemAdviseUnsetPreferredLocation,
            (Hint::AccessedBy, true) => A::hipMemAdviseSetAccessedBy,
            (Hint::AccessedBy, false) => A::hipMemAdviseUnsetAccessedBy,
        };
        self.check(
            self.runtime
                .hipMemAdvise(address as _, bytes, advice, managed_place(home)),
        )
    }

    unsafe fn enqueue_prefetch(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        to: Home,
    ) -> Result<()> {
        self.check(self.runtime.hipMemPrefetchAsync(
            address as _,
            bytes,
            managed_place(to),
            stream.as_ptr(),
        ))
    }

    unsafe fn export_memory(&self, address: usize) -> Result<Ticket> {
        let handle =
            output(|handle| self.check(self.runtime.hipIpcGetMemHandle(handle, address as _)))?;
        Ok(bytemuck::cast(handle.reserved))
    }

    unsafe fn import_memory(&self, ticket: &Ticket) -> Result<usize> {
        let handle = sys::hipIpcMemHandle_t {
            reserved: bytemuck::cast(*ticket),
        };
        let flags = sys::hipIpcMemLazyEnablePeerAccess;
        Ok(
            output(|pointer| self.check(self.runtime.hipIpcOpenMemHandle(pointer, handle, flags)))?
                as usize,
        )
    }

    unsafe fn close_import(&self, address: usize) -> Result<()> {
        self.check(self.runtime.hipIpcCloseMemHandle(address as _))
    }

    fn mapping_granularity(&self, ordinal: usize) -> Result<usize> {
        self.piece_bytes(ordinal)
    }

    fn reserve_addresses(&self, bytes: usize) -> Result<usize> {
        let mut address = null_mut();
        // SAFETY: the pointer is to a live pointer.
        self.check(unsafe {
            self.runtime
                .hipMemAddressReserve(&mut address, bytes, 0, null_mut(), 0)
        })?;
        Ok(address as usize)
    }

    unsafe fn free_addresses(&self, address: usize, bytes: usize) -> Result<()> {
        self.check(self.runtime.hipMemAddressFree(address as _, bytes))
    }

    unsafe fn map_new_memory(
        &self,
        ordinal: usize,
        address: usize,
        bytes: usize,
    ) -> Result<PhysicalHandle> {
        // The mappings keep their memory, so the handle need only tell how to unmap them.
        self.map_pieces(ordinal, address, bytes).map(PhysicalHandle)
    }

    unsafe fn unmap_memory(
        &self,
        memory: PhysicalHandle,
        address: usize,
        bytes: usize,
    ) -> Result<()> {
        self.unmap_pieces(memory.0, address, bytes)
    }
}

fn managed_place(home: Home) -> c_int {
    match home {
        Home::Host => sys::hipCpuDeviceId,
        Home::Device(ordinal) => ordinal as c_int,
    }
}

pub(super) fn location(ordinal: usize) -> sys::hipMemLocation {
    sys::hipMemLocation {
        type_: sys::hipMemLocationType::hipMemLocationTypeDevice,
        id: ordinal as c_int,
    }
}
