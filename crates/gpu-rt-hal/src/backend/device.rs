//! Describing devices, and making one current.

use std::ops::RangeInclusive;

use super::Binding;
use crate::error::Result;
use crate::types::{Attribute, CompileTarget, Feature, Limit};

pub struct Identity {
    pub name: String,
    pub architecture: String,
    pub total_memory: usize,
}

pub trait DeviceCalls {
    fn driver_version(&self) -> Result<Option<(u32, u32)>>;
    fn count_devices(&self) -> Result<usize>;
    fn identify(&self, ordinal: usize) -> Result<Identity>;
    fn query(&self, ordinal: usize, attribute: Attribute) -> Result<u32>;
    fn has_feature(&self, ordinal: usize, feature: Feature) -> Result<bool>;
    fn uuid(&self, ordinal: usize) -> Result<[u8; 16]>;
    fn pci_bus_id(&self, ordinal: usize) -> Result<String>;
    fn can_access_peer(&self, ordinal: usize, peer: usize) -> Result<bool>;
    fn compile_target(&self, ordinal: usize, architecture: &str) -> CompileTarget;
    /// Returns the ordinal of the device that answers to a listed device's address. A backend that
    /// can replace a lost device returns the replacement's.
    fn replacement_of(&self, ordinal: usize) -> usize {
        ordinal
    }
    /// Whether it checks kernels' accesses against each launch's [`Reach`](super::Reach).
    fn is_checked(&self, _ordinal: usize) -> bool {
        false
    }
    /// For a lost device, whether all of its work has stopped. None if it cannot tell, and frees nothing.
    fn has_stopped(&self, _ordinal: usize) -> Option<bool> {
        None
    }

    fn select_device(&self, ordinal: usize) -> Result<()>;
    fn selected_device(&self) -> Result<usize>;
    fn binding_of(&self, ordinal: usize) -> Result<Binding>;
    fn current_binding(&self) -> Result<Binding>;
    /// # Safety
    ///
    /// The binding came from this driver, and is live.
    unsafe fn bind(&self, binding: Binding) -> Result<()>;

    fn wait_for_device(&self) -> Result<()>;
    fn available_memory(&self) -> Result<usize>;
    fn limit(&self, limit: Limit) -> Result<usize>;
    fn set_limit(&self, limit: Limit, value: usize) -> Result<()>;
    /// From the most urgent to the least.
    fn stream_priorities(&self) -> Result<RangeInclusive<i32>>;
    /// It succeeds if access is already enabled.
    fn enable_peer_access(&self, peer: usize) -> Result<()>;
}
