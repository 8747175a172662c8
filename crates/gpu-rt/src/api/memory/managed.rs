//! Managed (unified) memory, which migrates between the host and devices on demand.

use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::backend::{Hint, Home};
use gpu_rt_hal::{Feature, MemoryKind, Result, during};

use super::guard::{host_visible, initialise};
use super::{View, ViewMut, owned_memory};
use crate::api::device::Device;
use crate::runtime::alloc::Allocation;

/// Managed memory, as from `cudaMallocManaged`. Its pages move to whichever processor touches them:
/// the host, or any device of the same backend.
///
/// Create one with [`Device::zeroed_managed`]. The host accesses it through [`read`](Self::read)
/// and [`write`](Self::write).
pub struct ManagedBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

owned_memory!(ManagedBuffer);
host_visible!(ManagedBuffer);

/// A place where managed memory can reside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location<'a> {
    /// In the host's memory.
    Host,
    /// In this device's memory.
    Device(&'a Device),
}

/// A hint about how managed memory will be used, as for `cudaMemAdvise`. It affects speed, and
/// never results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice<'a> {
    /// Whether each reader should get a copy of its own, which makes writes costly.
    ReadMostly(bool),
    /// Where the memory should stay. `None` clears the preference.
    PreferredLocation(Option<Location<'a>>),
    /// Whether to keep the memory mapped for this location wherever it resides, so that access from
    /// there does not fault.
    AccessedBy(Location<'a>, bool),
}

impl Location<'_> {
    /// Converts the location for the backend. Fails if it is a device that cannot reach `memory`.
    pub(crate) fn home_for(self, memory: &Allocation) -> Result<Home> {
        match self {
            Self::Host => Ok(Home::Host),
            Self::Device(device) => memory
                .check_reachable(device.context())
                .map(|()| Home::Device(device.ordinal())),
        }
    }
}

impl Device {
    /// Allocates managed memory, set to zero. Needs [`Feature::ManagedMemory`].
    pub fn zeroed_managed<T: Pod>(&self, len: usize) -> Result<ManagedBuffer<T>> {
        during("Device::zeroed_managed", || self.managed(len, None))
    }

    /// Allocates managed memory that holds a copy of `values`. Needs [`Feature::ManagedMemory`].
    pub fn managed_from<T: Pod>(&self, values: &[T]) -> Result<ManagedBuffer<T>> {
        during("Device::managed_from", || {
            self.managed(values.len(), Some(values))
        })
    }

    fn managed<T: Pod>(&self, len: usize, values: Option<&[T]>) -> Result<ManagedBuffer<T>> {
        self.context().require(Feature::ManagedMemory)?;
        let allocation = self.0.allocate_uncached(
            MemoryKind::Managed,
            Allocation::bytes_for::<T>(len)?,
            |driver, bytes| driver.allocate_memory(MemoryKind::Managed, bytes),
        )?;
        let buffer = ManagedBuffer {
            allocation,
            len,
            element: PhantomData,
        };
        // SAFETY: the memory is new, so nothing uses it, and the feature lets the host touch it.
        // The caller that passes `values` passes their length as `len`.
        unsafe { initialise(buffer.view(), values) };
        Ok(buffer)
    }
}

impl<T: Pod> ManagedBuffer<T> {
    /// Applies `advice` to a range of elements, widened to whole pages. It takes effect at once,
    /// and is not ordered with any stream.
    pub fn advise(&self, range: impl RangeBounds<usize>, advice: Advice<'_>) -> Result<()> {
        during("ManagedBuffer::advise", || {
            let (hint, is_on, location) = match advice {
                Advice::ReadMostly(is_on) => (Hint::ReadMostly, is_on, None),
                Advice::PreferredLocation(location) => {
                    (Hint::PreferredLocation, location.is_some(), location)
                }
                Advice::AccessedBy(location, is_on) => (Hint::AccessedBy, is_on, Some(location)),
            };
            let home = location
                .unwrap_or(Location::Host)
                .home_for(&self.allocation)?;
            let region = self.slice(range)?.region();
            self.allocation.context().call(|driver| match region.bytes {
                0 => Ok(()),
                // SAFETY: the range is within this buffer, so it is live managed memory.
                bytes => unsafe { driver.advise(region.address(), bytes, hint, is_on, home) },
            })
        })
    }
}
