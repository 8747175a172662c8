//! Stream-ordered allocators.

use std::sync::Arc;

use gpu_rt_hal::backend::{PoolCalls, PoolHandle, StreamHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{PoolAttribute, Result};

use super::{Cpu, borrow};
use crate::pool::Pool;
use crate::work::Work;

impl PoolCalls for Cpu {
    fn create_pool(&self, _ordinal: usize) -> Result<PoolHandle> {
        Ok(PoolHandle::from_ptr(Arc::into_raw(Arc::<Pool>::default())))
    }

    fn default_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        Ok(PoolHandle::from_ptr(Arc::as_ptr(
            &self.device(ordinal).default_pool,
        )))
    }

    fn current_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        lock(&self.device(ordinal).chosen_pool).map_or_else(|| self.default_pool(ordinal), Ok)
    }

    unsafe fn set_current_pool(&self, ordinal: usize, pool: PoolHandle) -> Result<()> {
        *lock(&self.device(ordinal).chosen_pool) = Some(pool);
        Ok(())
    }

    unsafe fn pool_attribute(&self, pool: PoolHandle, attribute: PoolAttribute) -> Result<u64> {
        Ok(borrow::<Pool>(pool.as_ptr()).attribute(attribute))
    }

    unsafe fn set_pool_attribute(
        &self,
        pool: PoolHandle,
        attribute: PoolAttribute,
        value: u64,
    ) -> Result<()> {
        borrow::<Pool>(pool.as_ptr()).set_attribute(attribute, value);
        Ok(())
    }

    unsafe fn trim_pool(&self, pool: PoolHandle, keep_bytes: usize) -> Result<()> {
        borrow::<Pool>(pool.as_ptr()).trim(keep_bytes);
        Ok(())
    }

    unsafe fn enqueue_allocation(
        &self,
        _stream: StreamHandle,
        pool: PoolHandle,
        bytes: usize,
    ) -> Result<usize> {
        borrow::<Pool>(pool.as_ptr()).take(self.current(), bytes)
    }

    unsafe fn enqueue_free(
        &self,
        stream: StreamHandle,
        pool: PoolHandle,
        address: usize,
    ) -> Result<()> {
        let pool = Arc::<Pool>::clone(&borrow(pool.as_ptr()));
        self.enqueue(stream, Work::Free(pool, address))
    }
}
