//! Device properties, and the calling thread's current device.

use std::ops::RangeInclusive;

use gpu_rt_hal::backend::{Binding, DeviceCalls, Identity};
use gpu_rt_hal::{Attribute, CUDA_WARP_SIZE, CompileTarget, Feature, Limit, Result, thread_pool};
use sha2::{Digest, Sha256};

use super::{CURRENT, Cpu, current, device_at};
use crate::launch::multiprocessor;
use crate::limits::{MAX_TEXTURE_WIDTH, MAX_THREADS_PER_BLOCK, lacks};
use crate::memory::allocations;
use crate::stream::queue::Queue;
use crate::{host, registry};

impl DeviceCalls for Cpu {
    fn driver_version(&self) -> Result<Option<(u32, u32)>> {
        Ok(None)
    }

    fn count_devices(&self) -> Result<usize> {
        Ok(self.listed_devices)
    }

    fn identify(&self, ordinal: usize) -> Result<Identity> {
        Ok(Identity {
            name: host::name(),
            architecture: std::env::consts::ARCH.into(),
            total_memory: device_at(ordinal)?.settings.memory,
        })
    }

    fn query(&self, ordinal: usize, attribute: Attribute) -> Result<u32> {
        let settings = device_at(ordinal)?.settings;
        let (static_shared_bytes, all_shared_bytes) = settings.target().shared_limits();
        Ok(match attribute {
            Attribute::MaxGridX => i32::MAX as u32,
            Attribute::MaxGridY | Attribute::MaxGridZ => u16::MAX.into(),
            Attribute::MaxBlockX | Attribute::MaxBlockY | Attribute::MaxThreadsPerBlock => {
                MAX_THREADS_PER_BLOCK
            }
            Attribute::MaxThreadsPerMultiprocessor => multiprocessor::MAX_THREADS,
            Attribute::MaxBlockZ => 64,
            Attribute::MultiprocessorCount => thread_pool::cores() as u32,
            Attribute::MaxBlocksPerMultiprocessor => multiprocessor::MAX_BLOCKS,
            Attribute::WarpSize => CUDA_WARP_SIZE,
            Attribute::HardwareWarpSize => settings.wavefront_size,
            Attribute::SharedMemoryPerBlock => static_shared_bytes,
            Attribute::MaxSharedMemoryPerBlock => all_shared_bytes,
            Attribute::SharedMemoryPerMultiprocessor => multiprocessor::SHARED_BYTES,
            Attribute::ConstantMemory => 64 << 10,
            Attribute::Integrated => 1,
            Attribute::TextureAlignment => allocations::ALIGNMENT as u32,
            Attribute::MaxTexture1DWidth | Attribute::MaxTexture2DWidth => MAX_TEXTURE_WIDTH,
            Attribute::MaxTexture2DHeight => 1 << 16,
            Attribute::MaxTexture3DWidth
            | Attribute::MaxTexture3DHeight
            | Attribute::MaxTexture3DDepth => 1 << 14,
            _ => return Err(lacks(format_args!("the attribute {attribute:?}"))),
        })
    }

    fn has_feature(&self, _ordinal: usize, feature: Feature) -> Result<bool> {
        use Feature::*;
        let is_linux = cfg!(target_os = "linux");
        Ok(match feature {
            ManagedMemory | RegisteredMemory | MemoryPools | Textures | Mipmaps | BorderColors
            | MixedAddressing | VolumeFiltering | LayeredSurfaces | CooperativeLaunch
            | CooperativeCapture | ReadOnlyRegistration => true,
            GrowableBuffers | ProcessSharing | EventSharing => is_linux,
            _ => false,
        })
    }

    fn uuid(&self, ordinal: usize) -> Result<[u8; 16]> {
        let hash = Sha256::digest(format!("gpu-rt cpu:{ordinal} {}", host::identity()));
        Ok(std::array::from_fn(|index| hash[index]))
    }

    fn pci_bus_id(&self, _ordinal: usize) -> Result<String> {
        Err(lacks("a PCI bus id"))
    }

    fn can_access_peer(&self, ordinal: usize, peer: usize) -> Result<bool> {
        Ok(ordinal != peer)
    }

    fn compile_target(&self, ordinal: usize, _architecture: &str) -> CompileTarget {
        // This method cannot return an error, so an unknown ordinal gets the current device's
        // target. The calls that would run the code refuse that ordinal.
        CompileTarget::Cpu(device_at(ordinal).unwrap_or(current()).settings.target())
    }

    fn replacement_of(&self, ordinal: usize) -> usize {
        registry::get(ordinal).map_or(ordinal, |entry| entry.working_device().ordinal)
    }

    fn is_checked(&self, ordinal: usize) -> bool {
        device_at(ordinal).is_ok_and(|device| device.settings.is_checked)
    }

    fn has_stopped(&self, ordinal: usize) -> Option<bool> {
        let device = device_at(ordinal).ok().filter(|device| device.is_lost())?;
        Some((Queue::all_of(device).iter()).all(|queue| queue.end().is_reached()))
    }

    fn select_device(&self, ordinal: usize) -> Result<()> {
        device_at(ordinal).map(|_| CURRENT.set(ordinal))
    }

    fn selected_device(&self) -> Result<usize> {
        Ok(CURRENT.get())
    }

    fn binding_of(&self, ordinal: usize) -> Result<Binding> {
        device_at(ordinal).map(|_| Binding(ordinal))
    }

    fn current_binding(&self) -> Result<Binding> {
        self.selected_device().map(Binding)
    }

    unsafe fn bind(&self, binding: Binding) -> Result<()> {
        CURRENT.set(binding.0);
        Ok(())
    }

    fn wait_for_device(&self) -> Result<()> {
        let queues = Queue::all_of(current());
        queues.iter().for_each(|queue| queue.end().wait());
        current().check()
    }

    fn available_memory(&self) -> Result<usize> {
        Ok(allocations::available(current()))
    }

    fn limit(&self, limit: Limit) -> Result<usize> {
        Err(lacks(format_args!("the limit {limit:?}")))
    }

    fn set_limit(&self, limit: Limit, _value: usize) -> Result<()> {
        self.limit(limit).map(drop)
    }

    fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        Ok(0..=0)
    }

    // The devices share one address space.
    fn enable_peer_access(&self, _peer: usize) -> Result<()> {
        Ok(())
    }
}
