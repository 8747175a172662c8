//! Describing devices, and making one current.

use std::ffi::c_int;
use std::ops::RangeInclusive;

use super::Hip;
use super::sys::{self, hipDeviceAttribute_t, hipError_t, hipLimit_t};
use crate::backend::{Binding, DeviceCalls, Identity};
use crate::error::{Error, ErrorKind, Result};
use crate::status::{output, text_in};
use crate::types::{Attribute, CUDA_WARP_SIZE, CompileTarget, Feature, GpuTarget, Limit};

pub(super) fn vendor_limit(limit: Limit) -> Result<hipLimit_t> {
    match limit {
        Limit::StackSize => Ok(hipLimit_t::hipLimitStackSize),
        Limit::MallocHeapSize => Ok(hipLimit_t::hipLimitMallocHeapSize),
        _ => Err(Error::new(
            ErrorKind::Unsupported,
            format!("hip has no {limit:?}"),
        )),
    }
}

impl Hip {
    pub(super) fn attribute_value(
        &self,
        ordinal: usize,
        attribute: hipDeviceAttribute_t,
    ) -> Result<u32> {
        // SAFETY: the pointer is to a live `int`.
        let get = |value: &mut c_int| unsafe {
            self.runtime
                .hipDeviceGetAttribute(value, attribute, ordinal as c_int)
        };
        Ok(output(|value| self.check(get(value)))? as u32)
    }
}

impl DeviceCalls for Hip {
    fn driver_version(&self) -> Result<Option<(u32, u32)>> {
        // SAFETY: the pointer is to a live `int`.
        let version =
            output(|version| self.check(unsafe { self.runtime.hipDriverGetVersion(version) }))?
                as u32;
        Ok(Some((version / 10_000_000, version / 100_000 % 100)))
    }

    fn count_devices(&self) -> Result<usize> {
        // SAFETY: the pointer is to a live `int`.
        match output(|count| self.check(unsafe { self.runtime.hipGetDeviceCount(count) })) {
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(0),
            count => Ok(count? as usize),
        }
    }

    // The symbol without a suffix fills ROCm 5's struct.
    fn identify(&self, ordinal: usize) -> Result<Identity> {
        let mut properties = sys::hipDeviceProp_tR0600::default();
        // SAFETY: the pointer is to a live struct of the layout that this symbol fills.
        self.check(unsafe {
            self.runtime
                .hipGetDevicePropertiesR0600(&mut properties, ordinal as c_int)
        })?;
        Ok(Identity {
            name: text_in(&properties.name),
            architecture: text_in(&properties.gcnArchName),
            total_memory: properties.totalGlobalMem,
        })
    }

    fn query(&self, ordinal: usize, attribute: Attribute) -> Result<u32> {
        use hipDeviceAttribute_t as H;
        let attribute = match attribute {
            Attribute::MaxGridX => H::hipDeviceAttributeMaxGridDimX,
            Attribute::MaxGridY => H::hipDeviceAttributeMaxGridDimY,
            Attribute::MaxGridZ => H::hipDeviceAttributeMaxGridDimZ,
            Attribute::MaxBlockX => H::hipDeviceAttributeMaxBlockDimX,
            Attribute::MaxBlockY => H::hipDeviceAttributeMaxBlockDimY,
            Attribute::MaxBlockZ => H::hipDeviceAttributeMaxBlockDimZ,
            Attribute::MultiprocessorCount => H::hipDeviceAttributeMultiprocessorCount,
            Attribute::MaxThreadsPerMultiprocessor => {
                H::hipDeviceAttributeMaxThreadsPerMultiProcessor
            }
            Attribute::MaxThreadsPerBlock => H::hipDeviceAttributeMaxThreadsPerBlock,
            // On ROCm 6, AMD's own figure counts blocks of 1,024 threads.
            Attribute::MaxBlocksPerMultiprocessor => {
                let threads = self.query(ordinal, Attribute::MaxThreadsPerMultiprocessor)?;
                return Ok(threads / self.query(ordinal, Attribute::HardwareWarpSize)?.max(1));
            }
            Attribute::WarpSize => return Ok(CUDA_WARP_SIZE),
            Attribute::HardwareWarpSize => H::hipDeviceAttributeWarpSize,
            Attribute::SharedMemoryPerBlock => H::hipDeviceAttributeMaxSharedMemoryPerBlock,
            Attribute::MaxSharedMemoryPerBlock => H::hipDeviceAttributeMaxSharedMemoryPerBlock,
            Attribute::SharedMemoryPerMultiprocessor => {
                H::hipDeviceAttributeMaxSharedMemoryPerMultiprocessor
            }
            Attribute::RegistersPerBlock => H::hipDeviceAttributeMaxRegistersPerBlock,
            Attribute::RegistersPerMultiprocessor => {
                H::hipDeviceAttributeMaxRegistersPerMultiprocessor
            }
            Attribute::ConstantMemory => H::hipDeviceAttributeTotalConstantMemory,
            Attribute::L2CacheSize => H::hipDeviceAttributeL2CacheSize,
            Attribute::ClockRate => H::hipDeviceAttributeClockRate,
            Attribute::MemoryClockRate => H::hipDeviceAttributeMemoryClockRate,
            Attribute::MemoryBusWidth => H::hipDeviceAttributeMemoryBusWidth,
            Attribute::ComputeCapabilityMajor => H::hipDeviceAttributeComputeCapabilityMajor,
            Attribute::ComputeCapabilityMinor => H::hipDeviceAttributeComputeCapabilityMinor,
            Attribute::Integrated => H::hipDeviceAttributeIntegrated,
            Attribute::EccEnabled => H::hipDeviceAttributeEccEnabled,
            Attribute::TextureAlignment => H::hipDeviceAttributeTextureAlignment,
            Attribute::MaxTexture1DWidth => H::hipDeviceAttributeMaxTexture1DWidth,
            Attribute::MaxTexture2DWidth => H::hipDeviceAttributeMaxTexture2DWidth,
            Attribute::MaxTexture2DHeight => H::hipDeviceAttributeMaxTexture2DHeight,
            Attribute::MaxTexture3DWidth => H::hipDeviceAttributeMaxTexture3DWidth,
            Attribute::MaxTexture3DHeight => H::hipDeviceAttributeMaxTexture3DHeight,
            Attribute::MaxTexture3DDepth => H::hipDeviceAttributeMaxTexture3DDepth,
        };
        self.attribute_value(ordinal, attribute)
    }

    fn has_feature(&self, ordinal: usize, feature: Feature) -> Result<bool> {
        self.offers(ordinal, feature)
    }

    fn uuid(&self, ordinal: usize) -> Result<[u8; 16]> {
        let mut uuid = sys::hipUUID::default();
        // SAFETY: the pointer is to a live value.
        self.check(unsafe { self.runtime.hipDeviceGetUuid(&mut uuid, ordinal as c_int) })?;
        let mut uuid: [u8; 16] = bytemuck::cast(uuid.bytes);
        // Every card with no serial number has this one.
        if uuid.starts_with(b"XX") {
            let place = self.pci_bus_id(ordinal)?;
            (uuid[2..].iter_mut().zip(place.bytes())).for_each(|(byte, own)| *byte = own);
        }
        Ok(uuid)
    }

    fn pci_bus_id(&self, ordinal: usize) -> Result<String> {
        let mut id = [0; 32];
        // SAFETY: the array has the room that is stated.
        self.check(unsafe {
            self.runtime
                .hipDeviceGetPCIBusId(id.as_mut_ptr(), id.len() as c_int, ordinal as c_int)
        })?;
        Ok(text_in(&id))
    }

    fn can_access_peer(&self, ordinal: usize, peer: usize) -> Result<bool> {
        let mut can = 0;
        // SAFETY: the pointer is to a live `int`.
        self.check(unsafe {
            self.runtime
                .hipDeviceCanAccessPeer(&mut can, ordinal as c_int, peer as c_int)
        })?;
        Ok(can != 0)
    }

    fn compile_target(&self, _ordinal: usize, architecture: &str) -> CompileTarget {
        CompileTarget::Hip(GpuTarget {
            architecture: architecture.into(),
            runtime_major: self.runtime.version().major,
            runtime_folder: self.runtime.path().parent().map(Into::into),
        })
    }

    fn select_device(&self, ordinal: usize) -> Result<()> {
        // SAFETY: the runtime checks the ordinal.
        self.check(unsafe { self.runtime.hipSetDevice(ordinal as c_int) })
    }

    fn selected_device(&self) -> Result<usize> {
        // SAFETY: the pointer is to a live `int`.
        Ok(output(|ordinal| self.check(unsafe { self.runtime.hipGetDevice(ordinal) }))? as usize)
    }

    fn binding_of(&self, ordinal: usize) -> Result<Binding> {
        Ok(Binding(ordinal))
    }

    fn current_binding(&self) -> Result<Binding> {
        self.selected_device().map(Binding)
    }

    unsafe fn bind(&self, binding: Binding) -> Result<()> {
        self.select_device(binding.0)
    }

    fn wait_for_device(&self) -> Result<()> {
        // SAFETY: the call has no preconditions.
        let outcome = self.check(unsafe { self.runtime.hipDeviceSynchronize() });
        super::stream::flush_printed_text();
        outcome
    }

    fn available_memory(&self) -> Result<usize> {
        // SAFETY: both pointers are to live values.
        output(|free| self.check(unsafe { self.runtime.hipMemGetInfo(free, &mut 0) }))
    }

    fn limit(&self, limit: Limit) -> Result<usize> {
        let limit = vendor_limit(limit)?;
        // SAFETY: the pointer is to a live value.
        output(|value| self.check(unsafe { self.runtime.hipDeviceGetLimit(value, limit) }))
    }

    fn set_limit(&self, limit: Limit, value: usize) -> Result<()> {
        // SAFETY: the runtime checks the value.
        self.check(unsafe { self.runtime.hipDeviceSetLimit(vendor_limit(limit)?, value) })
    }

    fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        let (mut least, mut most) = (0, 0);
        // SAFETY: both pointers are to live `int`s.
        self.check(unsafe {
            self.runtime
                .hipDeviceGetStreamPriorityRange(&mut least, &mut most)
        })?;
        Ok(most..=least)
    }

    fn enable_peer_access(&self, peer: usize) -> Result<()> {
        // SAFETY: the runtime checks the ordinal, and zero is the only value of the flags.
        let outcome = unsafe { self.runtime.hipDeviceEnablePeerAccess(peer as c_int, 0) };
        self.succeeded(outcome, hipError_t::hipErrorPeerAccessAlreadyEnabled)
            .map(drop)
    }
}
