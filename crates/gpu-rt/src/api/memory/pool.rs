//! The vendors' stream-ordered allocators, for sharing memory with libraries that use them.

use std::fmt;
use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, PoolHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, Feature, PoolAttribute, Result, during};

use crate::api::device::Device;
use crate::runtime::access::Owner;
use crate::runtime::reaper::Kind;

/// One of the vendor's stream-ordered allocators, as behind `cudaMallocAsync`.
///
/// [`Stream::zeroed`](crate::Stream::zeroed) has a faster cache of its own. A pool is for keeping some memory apart, or
/// for drawing on the same memory as another library. Clones are the same pool, and it lives as
/// long as any of its buffers. Then it is emptied, to serve as a later new one. All of this needs
/// [`Feature::MemoryPools`].
#[derive(Clone)]
pub struct MemoryPool {
    device: Device,
    pub(crate) handle: PoolHandle,
    /// None for one that we did not create.
    owner: Option<Owner>,
}

/// Makes a pool with no buffers as good as new.
///
/// # Safety
///
/// The pool is live.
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
    // SAFETY: the caller vouches for the pool, and each value is the attribute's first.
    unsafe {
        driver.trim_pool(pool, 0)?;
        attributes.try_for_each(|attribute| {
            driver.set_pool_attribute(pool, attribute, attribute.is_flag().into())
        })
    }
}

impl Device {
    /// A new, empty pool.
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

    /// The pool that the device starts with.
    pub fn default_memory_pool(&self) -> Result<MemoryPool> {
        during("Device::default_memory_pool", || {
            self.pool_from(|driver| driver.default_pool(self.ordinal()))
        })
    }

    /// The pool that other libraries' stream-ordered allocations come from.
    ///
    /// If another library chose it, that one must keep it for as long as it is used here.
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

    /// Chooses the [current pool](Self::current_memory_pool), and keeps it until another is chosen.
    pub fn set_current_memory_pool(&self, pool: &MemoryPool) -> Result<()> {
        during("Device::set_current_memory_pool", || {
            self.context()
                .check_owns("the pool", pool.device.context())?;
            self.context().call(|driver| {
                let mut chosen = lock(&self.0.chosen_pool);
                // SAFETY: the pool is live, and is kept for as long as it is current.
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
    /// The device whose memory it holds.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// One of its numbers. Dropped buffers are freed in the background, so counts of bytes may lag
    /// until [`trim_to`](Self::trim_to).
    pub fn attribute(&self, attribute: PoolAttribute) -> Result<u64> {
        during("MemoryPool::attribute", || {
            // SAFETY: the pool is live.
            self.device
                .context()
                .call(|driver| unsafe { driver.pool_attribute(self.handle, attribute) })
        })
    }

    /// Sets one of its numbers.
    pub fn set_attribute(&self, attribute: PoolAttribute, value: u64) -> Result<()> {
        use PoolAttribute::*;
        during("MemoryPool::set_attribute", || {
            let rule = match attribute {
                ReservedBytes | UsedBytes => "can only be read",
                PeakReservedBytes | PeakUsedBytes if value != 0 => "can only be set to 0",
                _ if attribute.is_flag() && value > 1 => "is 0 or 1",
                _ => {
                    // SAFETY: the pool is live, and the attribute can take the value.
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

    /// Waits for the device, then gives unused memory back until about `keep_bytes` are reserved.
    pub fn trim_to(&self, keep_bytes: usize) -> Result<()> {
        during("MemoryPool::trim_to", || {
            let context = self.device.context();
            context.check()?;
            // The vendor counts memory as used until the host has seen its stream pass the free.
            context.reaper.drain(Kind::Handle);
            self.device.synchronize()?;
            // CUDA rounds it up, and keeps nothing if that wraps.
            let keep_bytes = keep_bytes.min(isize::MAX as usize);
            // SAFETY: the pool is live.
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
