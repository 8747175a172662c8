//! Memory that moves by itself between the host and devices.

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

/// Memory whose pages move to whoever touches them: the host, or any device of the same backend.
///
/// Make one with [`Device::zeroed_managed`]. The host sees it through [`read`](Self::read) and
/// [`write`](Self::write).
pub struct ManagedBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

owned_memory!(ManagedBuffer);
host_visible!(ManagedBuffer);

/// Where managed memory can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location<'a> {
    /// In the host's memory.
    Host,
    /// In a device's.
    Device(&'a Device),
}

/// How managed memory will be used. It changes speed, and never results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice<'a> {
    /// Whether each reader should get a copy of its own, which makes writes costly.
    ReadMostly(bool),
    /// Where it should stay, if anywhere.
    PreferredLocation(Option<Location<'a>>),
    /// Whether to keep it mapped there, wherever it is, so that touching it does not fault.
    AccessedBy(Location<'a>, bool),
}

impl Location<'_> {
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
    /// Allocates managed memory, set to zero. It needs [`Feature::ManagedMemory`].
    pub fn zeroed_managed<T: Pod>(&self, len: usize) -> Result<ManagedBuffer<T>> {
        during("Device::zeroed_managed", || self.managed(len, None))
    }

    /// Allocates managed memory that holds a copy of `values`. It needs [`Feature::ManagedMemory`].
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
        // SAFETY: the memory is new, the feature lets the host touch it, and `len` is the values'.
        unsafe { initialise(buffer.view(), values) };
        Ok(buffer)
    }
}

impl<T: Pod> ManagedBuffer<T> {
    /// Gives advice on a range of elements, widened to whole pages. It holds from now on.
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
                // SAFETY: the range is live managed memory.
                bytes => unsafe { driver.advise(region.address(), bytes, hint, is_on, home) },
            })
        })
    }
}
