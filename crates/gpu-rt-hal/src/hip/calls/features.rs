//! What can be trusted on each card and release. docs/platforms.md gives the evidence.

use super::Hip;
use super::device::vendor_limit;
use super::sys::hipDeviceAttribute_t as H;
use crate::backend::{DeviceCalls, Quirks};
use crate::error::Result;
use crate::types::Feature;

impl Hip {
    pub(super) fn release(&self) -> (u32, u32) {
        let version = self.runtime.version();
        (version.major, version.minor)
    }

    pub(super) fn known_quirks(&self) -> Quirks {
        let release = self.release();
        Quirks {
            blocks_on_host_fills: release < (7, 2),
            misplaces_fills_with_gaps: true,
            forgets_captured_fills: ((6, 4)..(7, 2)).contains(&release),
            needs_relayed_copies: true,
            // Windows still has the old scheduler.
            loses_graph_edges: release < (7, 15) || cfg!(windows),
            reuses_pool_memory_early: true,
            polls_events: true,
        }
    }

    pub(super) fn offers(&self, ordinal: usize, feature: Feature) -> Result<bool> {
        let (release, target) = (self.release(), self.identify(ordinal)?.architecture);
        let is = |family| target.starts_with(family);
        let has = |attribute| Ok(self.attribute_value(ordinal, attribute)? != 0);
        match feature {
            Feature::ManagedMemory => has(H::hipDeviceAttributeConcurrentManagedAccess),
            Feature::RegisteredMemory => has(H::hipDeviceAttributeHostRegisterSupported),
            Feature::Textures | Feature::LayeredSurfaces => has(H::hipDeviceAttributeImageSupport),
            Feature::StreamPriorities => has(H::hipDeviceAttributeStreamPrioritiesSupported),
            Feature::CooperativeLaunch => has(H::hipDeviceAttributeCooperativeLaunch),
            Feature::ProcessSharing => Ok(cfg!(target_os = "linux")),
            Feature::PciBusId => Ok(true),
            Feature::Limit(limit) => Ok(vendor_limit(limit).is_ok()),

            // On Radeons, ROCm 7's pools lose live data.
            Feature::MemoryPools if release >= (7, 0) && is("gfx1") => Ok(false),
            Feature::MemoryPools => has(H::hipDeviceAttributeMemoryPoolsSupported),
            // Earlier releases cannot fill across mappings, and gfx12 loses stores to a new mapping.
            Feature::GrowableBuffers if release < (6, 4) || is("gfx12") => Ok(false),
            Feature::GrowableBuffers => has(H::hipDeviceAttributeVirtualMemoryManagementSupported),
            Feature::VolumeFiltering if is("gfx90a") => Ok(false),
            // ROCm 6 uses the first axis's mode for all, and runs a cooperative launch without recording it.
            Feature::MixedAddressing | Feature::CooperativeCapture if release < (7, 2) => Ok(false),
            Feature::VolumeFiltering | Feature::MixedAddressing => {
                has(H::hipDeviceAttributeImageSupport)
            }
            Feature::CooperativeCapture => has(H::hipDeviceAttributeCooperativeLaunch),

            // Where the runtime has mipmaps, it refuses a level bias. It ignores a border's colour.
            Feature::Mipmaps | Feature::BorderColors => Ok(false),
            // The launch attribute is newer than the bindings.
            Feature::ClusterLaunch => Ok(false),
            // In each release, some waits for a shared event crash or never end.
            Feature::EventSharing => Ok(false),
        }
    }
}
