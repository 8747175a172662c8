//! Getting memory, describing it, and giving it back.

use std::ffi::c_int;
use std::ptr::null_mut;

use cuda_runtime_sys::driver as cu;

use super::sys::{self, cudaMemoryType};
use super::{Cuda, major};
use crate::backend::{Hint, Home, MemoryCalls, PhysicalHandle, RawPointer, StreamHandle, Ticket};
use crate::error::Result;
use crate::status::{check, output};
use crate::types::MemoryKind;

const PINNED: std::ffi::c_uint = sys::cudaHostAllocPortable | sys::cudaHostAllocMapped;

impl MemoryCalls for Cuda {
    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize> {
        let (runtime, mut pointer) = (&self.runtime, null_mut());
        // SAFETY: the pointer is to a live pointer.
        self.check(unsafe {
            match kind {
                MemoryKind::Pinned => runtime.cudaHostAlloc(&mut pointer, bytes, PINNED),
                MemoryKind::Managed => {
                    runtime.cudaMallocManaged(&mut pointer, bytes, sys::cudaMemAttachGlobal)
                }
                MemoryKind::Device | MemoryKind::Unknown => runtime.cudaMalloc(&mut pointer, bytes),
            }
        })?;
        Ok(pointer as usize)
    }

    fn allocate_write_combined(&self, bytes: usize) -> Result<usize> {
        let (mut pointer, flags) = (null_mut(), PINNED | sys::cudaHostAllocWriteCombined);
        // SAFETY: the pointer is to a live pointer.
        self.check(unsafe { self.runtime.cudaHostAlloc(&mut pointer, bytes, flags) })?;
        Ok(pointer as usize)
    }

    unsafe fn free_memory(&self, kind: MemoryKind, address: usize) -> Result<()> {
        self.check(match kind {
            MemoryKind::Pinned => self.runtime.cudaFreeHost(address as _),
            _ => self.runtime.cudaFree(address as _),
        })
    }

    fn describe_pointer(&self, address: usize) -> Result<RawPointer> {
        let found = output(|found| {
            // SAFETY: the address is only looked up, and the pointer is to a live struct.
            self.check(unsafe { self.runtime.cudaPointerGetAttributes(found, address as _) })
        })?;
        Ok(RawPointer {
            kind: match found.type_ {
                cudaMemoryType::cudaMemoryTypeDevice => MemoryKind::Device,
                cudaMemoryType::cudaMemoryTypeHost => MemoryKind::Pinned,
                cudaMemoryType::cudaMemoryTypeManaged => MemoryKind::Managed,
                _ => MemoryKind::Unknown,
            },
            ordinal: found.device as usize,
            device_address: found.devicePointer as usize,
            host_address: found.hostPointer as usize,
        })
    }

    unsafe fn register_memory(&self, address: usize, bytes: usize) -> Result<()> {
        let flags = sys::cudaHostRegisterPortable | sys::cudaHostRegisterMapped;
        self.check(self.runtime.cudaHostRegister(address as _, bytes, flags))
    }

    unsafe fn mapped_address(&self, address: usize) -> Result<usize> {
        Ok(output(|mapped| {
            self.check(
                self.runtime
                    .cudaHostGetDevicePointer(mapped, address as _, 0),
            )
        })? as usize)
    }

    unsafe fn unregister_memory(&self, address: usize) -> Result<()> {
        self.check(self.runtime.cudaHostUnregister(address as _))
    }

    unsafe fn advise(
        &self,
        address: usize,
        bytes: usize,
        hint: Hint,
        is_on: bool,
        home: Home,
    ) -> Result<()> {
        use sys::cudaMemoryAdvise as A;
        let advice = match (hint, is_on) {
            (Hint::ReadMostly, true) => A::cudaMemAdviseSetReadMostly,
            (Hint::ReadMostly, false) => A::cudaMemAdviseUnsetReadMostly,
            (Hint::PreferredLocation, true) => A::cudaMemAdviseSetPreferredLocation,
            (Hint::PreferredLocation, false) => A::cudaMemAdviseUnsetPreferredLocation,
            (Hint::AccessedBy, true) => A::cudaMemAdviseSetAccessedBy,
            (Hint::AccessedBy, false) => A::cudaMemAdviseUnsetAccessedBy,
        };
        self.check(self.runtime.cudaMemAdvise(
            address as _,
            bytes,
            advice,
            major::managed_place(home),
        ))
    }

    unsafe fn enqueue_prefetch(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        to: Home,
    ) -> Result<()> {
        self.check(major::prefetch(
            &self.runtime,
            address as _,
            bytes,
            to,
            stream.as_ptr(),
        ))
    }

    unsafe fn export_memory(&self, address: usize) -> Result<Ticket> {
        let handle =
            output(|handle| self.check(self.runtime.cudaIpcGetMemHandle(handle, address as _)))?;
        Ok(bytemuck::cast(handle.reserved))
    }

    unsafe fn import_memory(&self, ticket: &Ticket) -> Result<usize> {
        let handle = sys::cudaIpcMemHandle_t {
            reserved: bytemuck::cast(*ticket),
        };
        let flags = sys::cudaIpcMemLazyEnablePeerAccess;
        Ok(
            output(|pointer| self.check(self.runtime.cudaIpcOpenMemHandle(pointer, handle, flags)))?
                as usize,
        )
    }

    unsafe fn close_import(&self, address: usize) -> Result<()> {
        self.check(self.runtime.cudaIpcCloseMemHandle(address as _))
    }

    fn mapping_granularity(&self, ordinal: usize) -> Result<usize> {
        let smallest = cu::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        let properties = physical_memory_on(ordinal);
        output(|bytes| {
            // SAFETY: both pointers are to live values.
            check(unsafe {
                self.driver
                    .cuMemGetAllocationGranularity(bytes, &properties, smallest)
            })
        })
    }

    fn reserve_addresses(&self, bytes: usize) -> Result<usize> {
        Ok(output(|address| {
            // SAFETY: the pointer is to a live value.
            check(unsafe { self.driver.cuMemAddressReserve(address, bytes, 0, 0, 0) })
        })? as usize)
    }

    unsafe fn free_addresses(&self, address: usize, bytes: usize) -> Result<()> {
        check(self.driver.cuMemAddressFree(address as _, bytes))
    }

    unsafe fn map_new_memory(
        &self,
        ordinal: usize,
        address: usize,
        bytes: usize,
    ) -> Result<PhysicalHandle> {
        let (driver, address, properties) =
            (self.driver, address as _, physical_memory_on(ordinal));
        let access = cu::CUmemAccessDesc {
            location: properties.location,
            flags: cu::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        let memory = output(|memory| check(driver.cuMemCreate(memory, bytes, &properties, 0)))?;
        let mapped = driver
            .cuMemMap(address, bytes, 0, memory, 0)
            .and_then(|()| {
                let opened = driver.cuMemSetAccess(address, bytes, &access, 1);
                opened.inspect_err(|_| _ = driver.cuMemUnmap(address, bytes))
            });
        check(mapped.inspect_err(|_| _ = driver.cuMemRelease(memory)))?;
        Ok(PhysicalHandle(memory.0 as usize))
    }

    unsafe fn unmap_memory(
        &self,
        memory: PhysicalHandle,
        address: usize,
        bytes: usize,
    ) -> Result<()> {
        check(self.driver.cuMemUnmap(address as _, bytes))?;
        check(
            self.driver
                .cuMemRelease(cu::CUmemGenericAllocationHandle_v1(memory.0 as _)),
        )
    }
}

fn physical_memory_on(ordinal: usize) -> cu::CUmemAllocationProp {
    let mut properties = cu::CUmemAllocationProp {
        type_: cu::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        ..Default::default()
    };
    properties.location.type_ = cu::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.anonymous1.id = ordinal as c_int;
    properties
}
