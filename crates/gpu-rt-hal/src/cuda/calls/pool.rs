//! Stream-ordered allocators.

use std::ffi::c_int;

use super::sys::{self, cudaMemPoolAttr};
use super::{Cuda, major};
use crate::backend::{PoolCalls, PoolHandle, StreamHandle};
use crate::error::Result;
use crate::status::output;
use crate::types::PoolAttribute;

fn vendor_attribute(attribute: PoolAttribute) -> cudaMemPoolAttr {
    use cudaMemPoolAttr as A;
    match attribute {
        PoolAttribute::ReleaseThreshold => A::cudaMemPoolAttrReleaseThreshold,
        PoolAttribute::ReservedBytes => A::cudaMemPoolAttrReservedMemCurrent,
        PoolAttribute::PeakReservedBytes => A::cudaMemPoolAttrReservedMemHigh,
        PoolAttribute::UsedBytes => A::cudaMemPoolAttrUsedMemCurrent,
        PoolAttribute::PeakUsedBytes => A::cudaMemPoolAttrUsedMemHigh,
        PoolAttribute::ReuseFollowsEvents => A::cudaMemPoolReuseFollowEventDependencies,
        PoolAttribute::ReuseOpportunistically => A::cudaMemPoolReuseAllowOpportunistic,
        PoolAttribute::ReuseAddsWaits => A::cudaMemPoolReuseAllowInternalDependencies,
    }
}

// A flag is an `int`, which on every platform of the vendor's is the first half of a `u64`.
impl PoolCalls for Cuda {
    fn create_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        let properties = sys::cudaMemPoolProps {
            allocType: sys::cudaMemAllocationType::cudaMemAllocationTypePinned,
            location: major::location(ordinal),
            ..Default::default()
        };
        let pool = output(|pool| {
            // SAFETY: both pointers are to live values.
            self.check(unsafe { self.runtime.cudaMemPoolCreate(pool, &properties) })
        })?;
        Ok(PoolHandle::from_ptr(pool))
    }

    fn default_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        let pool = output(|pool| {
            // SAFETY: the pointer is to a live handle.
            self.check(unsafe {
                self.runtime
                    .cudaDeviceGetDefaultMemPool(pool, ordinal as c_int)
            })
        })?;
        Ok(PoolHandle::from_ptr(pool))
    }

    fn current_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        let pool = output(|pool| {
            // SAFETY: the pointer is to a live handle.
            self.check(unsafe { self.runtime.cudaDeviceGetMemPool(pool, ordinal as c_int) })
        })?;
        Ok(PoolHandle::from_ptr(pool))
    }

    unsafe fn set_current_pool(&self, ordinal: usize, pool: PoolHandle) -> Result<()> {
        self.check(
            self.runtime
                .cudaDeviceSetMemPool(ordinal as c_int, pool.as_ptr()),
        )
    }

    unsafe fn pool_attribute(&self, pool: PoolHandle, attribute: PoolAttribute) -> Result<u64> {
        let (attribute, mut value) = (vendor_attribute(attribute), 0_u64);
        self.check(self.runtime.cudaMemPoolGetAttribute(
            pool.as_ptr(),
            attribute,
            (&raw mut value).cast(),
        ))?;
        Ok(value)
    }

    unsafe fn set_pool_attribute(
        &self,
        pool: PoolHandle,
        attribute: PoolAttribute,
        mut value: u64,
    ) -> Result<()> {
        let attribute = vendor_attribute(attribute);
        self.check(self.runtime.cudaMemPoolSetAttribute(
            pool.as_ptr(),
            attribute,
            (&raw mut value).cast(),
        ))
    }

    unsafe fn trim_pool(&self, pool: PoolHandle, keep_bytes: usize) -> Result<()> {
        self.check(self.runtime.cudaMemPoolTrimTo(pool.as_ptr(), keep_bytes))
    }

    unsafe fn enqueue_allocation(
        &self,
        stream: StreamHandle,
        pool: PoolHandle,
        bytes: usize,
    ) -> Result<usize> {
        let (pool, stream) = (pool.as_ptr(), stream.as_ptr());
        Ok(output(|pointer| {
            self.check(
                self.runtime
                    .cudaMallocFromPoolAsync(pointer, bytes, pool, stream),
            )
        })? as usize)
    }

    unsafe fn enqueue_free(
        &self,
        stream: StreamHandle,
        _pool: PoolHandle,
        address: usize,
    ) -> Result<()> {
        self.check(self.runtime.cudaFreeAsync(address as _, stream.as_ptr()))
    }
}
