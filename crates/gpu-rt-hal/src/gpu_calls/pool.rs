//! Memory pools: the vendors' stream-ordered allocators.

use std::ffi::c_int;

use super::{GpuBackend, names, vendor};
use crate::backend::{PoolCalls, PoolHandle, StreamHandle};
use crate::error::Result;
use crate::status::output;
use crate::types::PoolAttribute;

impl PoolCalls for GpuBackend {
    fn create_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        hip_only!(vendor::pool::prepare_for_pools(self)?);
        let properties = names::PoolProperties {
            allocType: names::ALLOCATION_PINNED,
            location: vendor::memory::device_location(ordinal),
            ..Default::default()
        };
        // SAFETY: both pointers are to live values.
        let pool = output(|pool| unsafe {
            call!(self.(cudaMemPoolCreate | hipMemPoolCreate)(pool, &properties))
        })?;
        Ok(PoolHandle::from_ptr(pool))
    }

    fn default_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        hip_only!(vendor::pool::prepare_for_pools(self)?);
        let device = ordinal as c_int;
        // SAFETY: the pointer is to a live value, and the runtime checks the ordinal.
        let pool = output(|pool| unsafe {
            call!(self.(cudaDeviceGetDefaultMemPool | hipDeviceGetDefaultMemPool)(pool, device))
        })?;
        Ok(PoolHandle::from_ptr(pool))
    }

    fn current_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        hip_only!(vendor::pool::prepare_for_pools(self)?);
        // SAFETY: the pointer is to a live value, and the runtime checks the ordinal.
        let pool = output(|pool| unsafe {
            call!(self.(cudaDeviceGetMemPool | hipDeviceGetMemPool)(pool, ordinal as c_int))
        })?;
        Ok(PoolHandle::from_ptr(pool))
    }

    unsafe fn set_current_pool(&self, ordinal: usize, pool: PoolHandle) -> Result<()> {
        let device = ordinal as c_int;
        // SAFETY: the runtime stores the handle, and the caller keeps the pool live while it is the
        // device's current one.
        unsafe { call!(self.(cudaDeviceSetMemPool | hipDeviceSetMemPool)(device, pool.as_ptr())) }
    }

    // An attribute is a `u64` or an `int`. The vendors' platforms are all little-endian, so an
    // `int` is the low half of the `u64`.
    unsafe fn pool_attribute(&self, pool: PoolHandle, attribute: PoolAttribute) -> Result<u64> {
        let attribute = names::pool_attribute(attribute);
        // SAFETY: the caller passes a live pool, and a `u64` has room for every attribute.
        output(|value: &mut u64| unsafe {
            call!(self.(cudaMemPoolGetAttribute | hipMemPoolGetAttribute)(
                pool.as_ptr(), attribute, (&raw mut *value).cast()
            ))
        })
    }

    unsafe fn set_pool_attribute(
        &self,
        pool: PoolHandle,
        attribute: PoolAttribute,
        mut value: u64,
    ) -> Result<()> {
        // SAFETY: the caller passes a live pool, and the call reads at most the `u64`.
        unsafe {
            call!(self.(cudaMemPoolSetAttribute | hipMemPoolSetAttribute)(
                pool.as_ptr(), names::pool_attribute(attribute), (&raw mut value).cast()
            ))
        }
    }

    unsafe fn trim_pool(&self, pool: PoolHandle, keep_bytes: usize) -> Result<()> {
        // SAFETY: the caller passes a live pool, and only its unused memory is released.
        unsafe { call!(self.(cudaMemPoolTrimTo | hipMemPoolTrimTo)(pool.as_ptr(), keep_bytes)) }
    }

    unsafe fn enqueue_allocation(
        &self,
        stream: StreamHandle,
        pool: PoolHandle,
        bytes: usize,
    ) -> Result<usize> {
        // SAFETY: the caller passes a live stream and a live pool. The pointer is to a live value.
        let address = output(|address| unsafe {
            hip_only!(vendor::pool::prepare_allocation(self, pool, bytes)?);
            call!(self.(cudaMallocFromPoolAsync | hipMallocFromPoolAsync)(
                address, bytes, pool.as_ptr(), stream.as_ptr()
            ))
        })?;
        Ok(address as usize)
    }

    unsafe fn enqueue_free(
        &self,
        stream: StreamHandle,
        _pool: PoolHandle,
        address: usize,
    ) -> Result<()> {
        // SAFETY: the caller passes pool memory that only the stream's earlier work still uses, and
        // the free runs after that work.
        unsafe { call!(self.(cudaFreeAsync | hipFreeAsync)(address as _, stream.as_ptr())) }
    }
}
