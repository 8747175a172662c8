//! The vendors' stream-ordered allocators, for sharing memory with libraries that use them.

use std::fmt;
use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, PoolHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, Feature, PoolAttribute, Result, during};

use crate::api::device::Device;
use crate::runtime::access::Owner;
use crate::runtime::reaper::Kind;

/// One of the vendor's stream-ordered memory pools, which `cudaMallocAsync` allocates from.
///
/// [`Stream::zeroed`](crate::Stream::zeroed) has a faster cache of its own. Use a pool to keep some
/// memory apart, or to share memory with another library that uses pools. Pools need
/// [`Feature::MemoryPools`].
///
/// Clones refer to the same pool, which lives as long as any clone or any of its buffers. A pool
/// from [`Device::memory_pool`] is then emptied, and a later call reuses it.
#[derive(Clone)]
pub struct MemoryPool {
    device: Device,
    pub(crate) handle: PoolHandle,
    /// Resets the pool for reuse at the last drop. It is `None` for a pool that we did not create.
    owner: Option<Owner>,
}

/// Frees the memory of a pool that has no buffers, and restores its default attributes.
///
/// # Safety
///
/// `pool` must be live.
unsafe fn reset(driver: &dyn Backend, pool: PoolHandle) -> Result<()> {
    use PoolAttribute::*;
    let mut attributes = [
        ReleaseThreshold,
        PeakReservedBytes,
        PeakUsedBytes,
        ReuseFollowsEvents,
        ReuseOpportunistically,
        ReuseAddsWaits,
    ]
    .into_iter();
    // SAFETY: the caller keeps the pool live. Each attribute is writable, and gets its default
    // value, which is valid.
    unsafe {
        driver.trim_pool(pool, 0)?;
        attributes.try_for_each(|attribute| {
            driver.set_pool_attribute(pool, attribute, attribute.is_flag().into())
        })
    }
}

impl Device {
    /// Creates an empty memory pool.
    pub fn memory_pool(&self) -> Result<MemoryPool> {
        during("Device::memory_pool", || {
            let state = self.0;
            let pool = self.pool_from(|driver| {
                let spare = lock(&state.spare_pools).pop();
                spare.map_or_else(|| driver.create_pool(self.ordinal()), Ok)
            })?;
            let handle = pool.handle;
            let retire = state.release_on_drop(move |driver| {
                // SAFETY: pools are never destroyed.
                unsafe { reset(driver, handle)? };
                lock(&state.spare_pools).push(handle);
                Ok(())
            });
            Ok(MemoryPool {
                owner: Some(Arc::new(retire)),
                ..pool
            })
        })
    }

    /// Returns the device's default memory pool.
    pub fn default_memory_pool(&self) -> Result<MemoryPool> {
        during("Device::default_memory_pool", || {
            self.pool_from(|driver| driver.default_pool(self.ordinal()))
        })
    }

    /// Returns the pool that other libraries' stream-ordered allocations come from.
    ///
    /// If another library chose the pool, that library must keep it alive for as long as it is used
    /// here.
    pub fn current_memory_pool(&self) -> Result<MemoryPool> {
        during("Device::current_memory_pool", || {
            self.context().check()?;
            let chosen = lock(&self.0.chosen_pool);
            let pool = self.pool_from(|driver| driver.current_pool(self.ordinal()))?;
            let ours = chosen.as_ref().filter(|(handle, _)| *handle == pool.handle);
            Ok(MemoryPool {
                owner: ours.and_then(|(_, owner)| owner.clone()),
                ..pool
            })
        })
    }

    /// Sets the [current pool](Self::current_memory_pool), and keeps it alive until another is set.
    pub fn set_current_memory_pool(&self, pool: &MemoryPool) -> Result<()> {
        during("Device::set_current_memory_pool", || {
            self.context()
                .check_owns("the pool", pool.device.context())?;
            self.context().call(|driver| {
                let mut chosen = lock(&self.0.chosen_pool);
                // SAFETY: `pool` keeps the handle live, and `chosen` does so while it is current.
                unsafe { driver.set_current_pool(self.ordinal(), pool.handle)? };
                *chosen = Some((pool.handle, pool.owner.clone()));
                Ok(())
            })
        })
    }

    fn pool_from(
        &self,
        get: impl FnOnce(&dyn Backend) -> Result<PoolHandle>,
    ) -> Result<MemoryPool> {
        self.context().require(Feature::MemoryPools)?;
        Ok(MemoryPool {
            device: self.clone(),
            handle: self.context().call(get)?,
            owner: None,
        })
    }
}

impl MemoryPool {
    /// Returns the device whose memory the pool holds.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns the value of an attribute.
    ///
    /// Dropped buffers are freed in the background, so byte counts may lag until
    /// [`trim_to`](Self::trim_to) is called.
    pub fn attribute(&self, attribute: PoolAttribute) -> Result<u64> {
        during("MemoryPool::attribute", || {
            // SAFETY: the handle is live for as long as `self` is.
            self.device
                .context()
                .call(|driver| unsafe { driver.pool_attribute(self.handle, attribute) })
        })
    }

    /// Sets an attribute. Fails if the attribute is read-only or cannot take the value.
    pub fn set_attribute(&self, attribute: PoolAttribute, value: u64) -> Result<()> {
        use PoolAttribute::*;
        during("MemoryPool::set_attribute", || {
            let rule = match attribute {
                ReservedBytes | UsedBytes => "can only be read",
                PeakReservedBytes | PeakUsedBytes if value != 0 => "can only be set to 0",
                _ if attribute.is_flag() && value > 1 => "is 0 or 1",
                _ => {
                    // SAFETY: the handle is live for as long as `self` is, and the arms above
                    // refuse every value that the attribute cannot take.
                    return self.device.context().call(|driver| unsafe {
                        driver.set_pool_attribute(self.handle, attribute, value)
                    });
                }
            };
            Err(Error::invalid(format!(
                "{attribute:?} {rule}, so it cannot be set to {value}"
            )))
        })
    }

    /// Waits for the device, then releases unused memory until about `keep_bytes` are reserved.
    pub fn trim_to(&self, keep_bytes: usize) -> Result<()> {
        during("MemoryPool::trim_to", || {
            let context = self.device.context();
            context.check()?;
            // The vendor counts memory as used until the host has synchronised with its free.
            context.reaper.drain(Kind::Handle);
            self.device.synchronize()?;
            // CUDA rounds the size up, and keeps nothing if that overflows.
            let keep_bytes = keep_bytes.min(isize::MAX as usize);
            // SAFETY: the handle is live for as long as `self` is.
            context.call(|driver| unsafe { driver.trim_pool(self.handle, keep_bytes) })
        })
    }
}

impl PartialEq for MemoryPool {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl Eq for MemoryPool {}

impl fmt::Debug for MemoryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MemoryPool({:#x} on {})", self.handle.0, self.device)
    }
}
