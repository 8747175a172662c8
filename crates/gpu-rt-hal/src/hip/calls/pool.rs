//! Stream-ordered allocators.

use std::ffi::c_int;

use super::sys::{self, hipMemPoolAttr};
use super::{Hip, memory};
use crate::backend::{PoolCalls, PoolHandle, StreamCalls, StreamHandle};
use crate::error::Result;
use crate::status::output;
use crate::types::PoolAttribute;

fn vendor_attribute(attribute: PoolAttribute) -> hipMemPoolAttr {
    use hipMemPoolAttr as A;
    match attribute {
        PoolAttribute::ReleaseThreshold => A::hipMemPoolAttrReleaseThreshold,
        PoolAttribute::ReservedBytes => A::hipMemPoolAttrReservedMemCurrent,
        PoolAttribute::PeakReservedBytes => A::hipMemPoolAttrReservedMemHigh,
        PoolAttribute::UsedBytes => A::hipMemPoolAttrUsedMemCurrent,
        PoolAttribute::PeakUsedBytes => A::hipMemPoolAttrUsedMemHigh,
        PoolAttribute::ReuseFollowsEvents => A::hipMemPoolReuseFollowEventDependencies,
        PoolAttribute::ReuseOpportunistically => A::hipMemPoolReuseAllowOpportunistic,
        PoolAttribute::ReuseAddsWaits => A::hipMemPoolReuseAllowInternalDependencies,
    }
}

impl Hip {
    /// A pool of ROCm 7 makes the default stream when it first grows. It takes two locks for that in
    /// the wrong order, and deadlocks with any thread that synchronises.
    fn make_default_stream(&self) -> Result<()> {
        if self.release() >= (7, 0) {
            // Null would also put that stream behind the blocking ones.
            let default = StreamHandle::from_ptr(sys::hipStreamLegacy);
            // SAFETY: the default stream is always live.
            unsafe { self.is_stream_idle(default)? };
        }
        Ok(())
    }
}

// A flag is an `int`, which on every platform of the vendor's is the first half of a `u64`.
impl PoolCalls for Hip {
    fn create_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        self.make_default_stream()?;
        let properties = sys::hipMemPoolProps {
            allocType: sys::hipMemAllocationType::hipMemAllocationTypePinned,
            location: memory::location(ordinal),
            ..Default::default()
        };
        // SAFETY: both pointers are to live values.
        let pool =
            output(|pool| self.check(unsafe { self.runtime.hipMemPoolCreate(pool, &properties) }))?;
        Ok(PoolHandle::from_ptr(pool))
    }

    fn default_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        self.make_default_stream()?;
        let pool = output(|pool| {
            // SAFETY: the pointer is to a live handle.
            self.check(unsafe {
                self.runtime
                    .hipDeviceGetDefaultMemPool(pool, ordinal as c_int)
            })
        })?;
        Ok(PoolHandle::from_ptr(pool))
    }

    fn current_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        self.make_default_stream()?;
        let pool = output(|pool| {
            // SAFETY: the pointer is to a live handle.
            self.check(unsafe { self.runtime.hipDeviceGetMemPool(pool, ordinal as c_int) })
        })?;
        Ok(PoolHandle::from_ptr(pool))
    }

    unsafe fn set_current_pool(&self, ordinal: usize, pool: PoolHandle) -> Result<()> {
        self.check(
            self.runtime
                .hipDeviceSetMemPool(ordinal as c_int, pool.as_ptr()),
        )
    }

    unsafe fn pool_attribute(&self, pool: PoolHandle, attribute: PoolAttribute) -> Result<u64> {
        let (attribute, mut value) = (vendor_attribute(attribute), 0_u64);
        self.check(self.runtime.hipMemPoolGetAttribute(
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
        self.check(self.runtime.hipMemPoolSetAttribute(
            pool.as_ptr(),
            attribute,
            (&raw mut value).cast(),
        ))
    }

    unsafe fn trim_pool(&self, pool: PoolHandle, keep_bytes: usize) -> Result<()> {
        self.check(self.runtime.hipMemPoolTrimTo(pool.as_ptr(), keep_bytes))
    }

    unsafe fn enqueue_allocation(
        &self,
        stream: StreamHandle,
        pool: PoolHandle,
        bytes: usize,
    ) -> Result<usize> {
        // A request that ROCm 7 cannot meet keeps all free memory, and can corrupt the host's heap.
        // What the pool has idle may be in fragments, so it counts only once it is given back.
        if self.release() >= (7, 0) && self.check_room(bytes).is_err() {
            self.trim_pool(pool, 0)?;
            self.check_room(bytes)?;
        }
        let (pool, stream) = (pool.as_ptr(), stream.as_ptr());
        Ok(output(|pointer| {
            self.check(
                self.runtime
                    .hipMallocFromPoolAsync(pointer, bytes, pool, stream),
            )
        })? as usize)
    }

    unsafe fn enqueue_free(
        &self,
        stream: StreamHandle,
        _pool: PoolHandle,
        address: usize,
    ) -> Result<()> {
        self.check(self.runtime.hipFreeAsync(address as _, stream.as_ptr()))
    }
}
