//! Describing devices, and making one current.

use std::ffi::c_int;
use std::ops::RangeInclusive;

use cuda_runtime_sys::driver::{CUdevice, CUdevice_attribute, CUuuid};

use super::Cuda;
use super::sys::{cudaDeviceAttr, cudaError, cudaLimit};
use crate::backend::{Binding, DeviceCalls, Identity};
use crate::error::Result;
use crate::status::{check, output, text_in};
use crate::types::{Attribute, CompileTarget, Feature, GpuTarget, Limit};

fn vendor_limit(limit: Limit) -> cudaLimit {
    match limit {
        Limit::StackSize => cudaLimit::cudaLimitStackSize,
        Limit::PrintfBufferSize => cudaLimit::cudaLimitPrintfFifoSize,
        Limit::MallocHeapSize => cudaLimit::cudaLimitMallocHeapSize,
        Limit::L2FetchGranularity => cudaLimit::cudaLimitMaxL2FetchGranularity,
        Limit::PersistingL2CacheSize => cudaLimit::cudaLimitPersistingL2CacheSize,
    }
}

impl Cuda {
    fn device(&self, ordinal: usize) -> Result<CUdevice> {
        // SAFETY: the pointer is to a live handle.
        output(|device| check(unsafe { self.driver.cuDeviceGet(device, ordinal as c_int) }))
    }

    fn attribute_value(&self, ordinal: usize, attribute: cudaDeviceAttr) -> Result<u32> {
        // SAFETY: the pointer is to a live `int`.
        let get = |value: &mut c_int| unsafe {
            self.runtime
                .cudaDeviceGetAttribute(value, attribute, ordinal as c_int)
        };
        Ok(output(|value| self.check(get(value)))? as u32)
    }
}

impl DeviceCalls for Cuda {
    fn driver_version(&self) -> Result<Option<(u32, u32)>> {
        let version = self.driver.version();
        Ok(Some((version.major, version.minor)))
    }

    fn count_devices(&self) -> Result<usize> {
        // SAFETY: the pointer is to a live `int`.
        Ok(output(|count| self.check(unsafe { self.runtime.cudaGetDeviceCount(count) }))? as usize)
    }

    // `cudaDeviceProp` changes its layout even within a major version, so it is never used.
    fn identify(&self, ordinal: usize) -> Result<Identity> {
        let major =
            self.attribute_value(ordinal, cudaDeviceAttr::cudaDevAttrComputeCapabilityMajor)?;
        let minor =
            self.attribute_value(ordinal, cudaDeviceAttr::cudaDevAttrComputeCapabilityMinor)?;
        let mut name = [0; 256];
        // SAFETY: each pointer is to a live value of the size that the call writes.
        unsafe {
            let device = self.device(ordinal)?;
            check(
                self.driver
                    .cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int, device),
            )?;
            Ok(Identity {
                name: text_in(&name),
                architecture: format!("sm_{major}{minor}"),
                total_memory: output(|bytes| {
                    check(self.driver.cuDeviceTotalMem_v2(bytes, device))
                })?,
            })
        }
    }

    fn query(&self, ordinal: usize, attribute: Attribute) -> Result<u32> {
        use cudaDeviceAttr as C;
        let attribute = match attribute {
            Attribute::MaxGridX => C::cudaDevAttrMaxGridDimX,
            Attribute::MaxGridY => C::cudaDevAttrMaxGridDimY,
            Attribute::MaxGridZ => C::cudaDevAttrMaxGridDimZ,
            Attribute::MaxBlockX => C::cudaDevAttrMaxBlockDimX,
            Attribute::MaxBlockY => C::cudaDevAttrMaxBlockDimY,
            Attribute::MaxBlockZ => C::cudaDevAttrMaxBlockDimZ,
            Attribute::MultiprocessorCount => C::cudaDevAttrMultiProcessorCount,
            Attribute::MaxThreadsPerMultiprocessor => C::cudaDevAttrMaxThreadsPerMultiProcessor,
            Attribute::MaxThreadsPerBlock => C::cudaDevAttrMaxThreadsPerBlock,
            Attribute::MaxBlocksPerMultiprocessor => C::cudaDevAttrMaxBlocksPerMultiprocessor,
            Attribute::WarpSize | Attribute::HardwareWarpSize => C::cudaDevAttrWarpSize,
            Attribute::SharedMemoryPerBlock => C::cudaDevAttrMaxSharedMemoryPerBlock,
            Attribute::MaxSharedMemoryPerBlock => C::cudaDevAttrMaxSharedMemoryPerBlockOptin,
            Attribute::SharedMemoryPerMultiprocessor => {
                C::cudaDevAttrMaxSharedMemoryPerMultiprocessor
            }
            Attribute::RegistersPerBlock => C::cudaDevAttrMaxRegistersPerBlock,
            Attribute::RegistersPerMultiprocessor => C::cudaDevAttrMaxRegistersPerMultiprocessor,
            Attribute::ConstantMemory => C::cudaDevAttrTotalConstantMemory,
            Attribute::L2CacheSize => C::cudaDevAttrL2CacheSize,
            Attribute::ClockRate => C::cudaDevAttrClockRate,
            Attribute::MemoryClockRate => C::cudaDevAttrMemoryClockRate,
            Attribute::MemoryBusWidth => C::cudaDevAttrGlobalMemoryBusWidth,
            Attribute::ComputeCapabilityMajor => C::cudaDevAttrComputeCapabilityMajor,
            Attribute::ComputeCapabilityMinor => C::cudaDevAttrComputeCapabilityMinor,
            Attribute::Integrated => C::cudaDevAttrIntegrated,
            Attribute::EccEnabled => C::cudaDevAttrEccEnabled,
            Attribute::TextureAlignment => C::cudaDevAttrTextureAlignment,
            Attribute::MaxTexture1DWidth => C::cudaDevAttrMaxTexture1DWidth,
            Attribute::MaxTexture2DWidth => C::cudaDevAttrMaxTexture2DWidth,
            Attribute::MaxTexture2DHeight => C::cudaDevAttrMaxTexture2DHeight,
            Attribute::MaxTexture3DWidth => C::cudaDevAttrMaxTexture3DWidth,
            Attribute::MaxTexture3DHeight => C::cudaDevAttrMaxTexture3DHeight,
            Attribute::MaxTexture3DDepth => C::cudaDevAttrMaxTexture3DDepth,
        };
        self.attribute_value(ordinal, attribute)
    }

    fn has_feature(&self, ordinal: usize, feature: Feature) -> Result<bool> {
        use cudaDeviceAttr as C;
        let attribute = match feature {
            Feature::ManagedMemory => C::cudaDevAttrConcurrentManagedAccess,
            Feature::RegisteredMemory => C::cudaDevAttrHostRegisterSupported,
            Feature::MemoryPools => C::cudaDevAttrMemoryPoolsSupported,
            Feature::ProcessSharing | Feature::EventSharing => C::cudaDevAttrIpcEventSupport,
            Feature::StreamPriorities => C::cudaDevAttrStreamPrioritiesSupported,
            Feature::CooperativeLaunch | Feature::CooperativeCapture => {
                C::cudaDevAttrCooperativeLaunch
            }
            Feature::ClusterLaunch => C::cudaDevAttrClusterLaunch,
            Feature::Limit(Limit::PersistingL2CacheSize) => C::cudaDevAttrMaxPersistingL2CacheSize,
            Feature::Textures
            | Feature::Mipmaps
            | Feature::BorderColors
            | Feature::MixedAddressing
            | Feature::VolumeFiltering
            | Feature::LayeredSurfaces
            | Feature::PciBusId
            | Feature::Limit(_) => {
                return Ok(true);
            }
            Feature::GrowableBuffers => {
                let attribute =
                    CUdevice_attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
                let (device, mut value) = (self.device(ordinal)?, 0);
                // SAFETY: the pointer is to a live `int`.
                check(unsafe {
                    self.driver
                        .cuDeviceGetAttribute(&mut value, attribute, device)
                })?;
                return Ok(value != 0);
            }
        };
        Ok(self.attribute_value(ordinal, attribute)? != 0)
    }

    fn uuid(&self, ordinal: usize) -> Result<[u8; 16]> {
        let mut uuid = CUuuid::default();
        // SAFETY: the pointer is to a live value.
        check(unsafe {
            self.driver
                .cuDeviceGetUuid_v2(&mut uuid, self.device(ordinal)?)
        })?;
        Ok(bytemuck::cast(uuid.bytes))
    }

    fn pci_bus_id(&self, ordinal: usize) -> Result<String> {
        let mut id = [0; 32];
        // SAFETY: the array has the room that is stated.
        self.check(unsafe {
            self.runtime
                .cudaDeviceGetPCIBusId(id.as_mut_ptr(), id.len() as c_int, ordinal as c_int)
        })?;
        Ok(text_in(&id))
    }

    fn can_access_peer(&self, ordinal: usize, peer: usize) -> Result<bool> {
        let mut can = 0;
        // SAFETY: the pointer is to a live `int`.
        self.check(unsafe {
            self.runtime
                .cudaDeviceCanAccessPeer(&mut can, ordinal as c_int, peer as c_int)
        })?;
        Ok(can != 0)
    }

    fn compile_target(&self, _ordinal: usize, architecture: &str) -> CompileTarget {
        // The program's own folder is no toolkit, and others may be able to write to it.
        let toolkit = self.runtime.path().parent();
        CompileTarget::Cuda(GpuTarget {
            architecture: architecture.into(),
            runtime_major: self.runtime.version().major,
            runtime_folder: toolkit
                .filter(|_| !self.runtime.is_static())
                .map(Into::into),
        })
    }

    fn select_device(&self, ordinal: usize) -> Result<()> {
        // SAFETY: the runtime checks the ordinal.
        self.check(unsafe { self.runtime.cudaSetDevice(ordinal as c_int) })
    }

    fn selected_device(&self) -> Result<usize> {
        // SAFETY: the pointer is to a live `int`.
        Ok(output(|ordinal| self.check(unsafe { self.runtime.cudaGetDevice(ordinal) }))? as usize)
    }

    fn binding_of(&self, ordinal: usize) -> Result<Binding> {
        // SAFETY: each pointer is to a live value. The context is retained for good.
        unsafe {
            let device = self.device(ordinal)?;
            let context =
                output(|context| check(self.driver.cuDevicePrimaryCtxRetain(context, device)))?;
            Ok(Binding::from_ptr(context))
        }
    }

    fn current_binding(&self) -> Result<Binding> {
        // SAFETY: the pointer is to a live handle.
        let context = output(|context| check(unsafe { self.driver.cuCtxGetCurrent(context) }))?;
        Ok(Binding::from_ptr(context))
    }

    // Binding null would pop the thread's stack, which is right: null is saved only when it is empty.
    unsafe fn bind(&self, binding: Binding) -> Result<()> {
        check(self.driver.cuCtxSetCurrent(binding.as_ptr()))
    }

    fn wait_for_device(&self) -> Result<()> {
        // SAFETY: the call has no preconditions.
        self.check(unsafe { self.runtime.cudaDeviceSynchronize() })
    }

    fn available_memory(&self) -> Result<usize> {
        // SAFETY: both pointers are to live values.
        output(|free| self.check(unsafe { self.runtime.cudaMemGetInfo(free, &mut 0) }))
    }

    fn limit(&self, limit: Limit) -> Result<usize> {
        let limit = vendor_limit(limit);
        // SAFETY: the pointer is to a live value.
        output(|value| self.check(unsafe { self.runtime.cudaDeviceGetLimit(value, limit) }))
    }

    fn set_limit(&self, limit: Limit, value: usize) -> Result<()> {
        // SAFETY: the runtime checks the value.
        self.check(unsafe { self.runtime.cudaDeviceSetLimit(vendor_limit(limit), value) })
    }

    fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        let (mut least, mut most) = (0, 0);
        // SAFETY: both pointers are to live `int`s.
        self.check(unsafe {
            self.runtime
                .cudaDeviceGetStreamPriorityRange(&mut least, &mut most)
        })?;
        Ok(most..=least)
    }

    fn enable_peer_access(&self, peer: usize) -> Result<()> {
        // SAFETY: the runtime checks the ordinal, and zero is the only value of the flags.
        let outcome = unsafe { self.runtime.cudaDeviceEnablePeerAccess(peer as c_int, 0) };
        self.succeeded(outcome, cudaError::cudaErrorPeerAccessAlreadyEnabled)
            .map(drop)
    }
}
