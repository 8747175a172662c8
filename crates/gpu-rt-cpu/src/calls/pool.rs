//! Stream-ordered memory pools. A pool's handle is the pointer of an `Arc<Pool>`.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use gpu_rt_hal::backend::{PoolCalls, PoolHandle, StreamHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{PoolAttribute, Result};

use super::{Cpu, current, enqueue};
use crate::memory::pool::Pool;
use crate::registry;
use crate::stream::work::Work;

/// Borrows a pool, without changing its reference count.
///
/// # Safety
///
/// The handle must be a pool of this backend.
unsafe fn pool_of(pool: PoolHandle) -> ManuallyDrop<Arc<Pool>> {
    // SAFETY: the handle is the pointer of an `Arc<Pool>` that lives as long as the process. The
    // new `Arc` is never dropped, so it does not release that reference.
    ManuallyDrop::new(unsafe { Arc::from_raw(pool.as_ptr()) })
}

impl PoolCalls for Cpu {
    fn create_pool(&self, _ordinal: usize) -> Result<PoolHandle> {
        Ok(PoolHandle::from_ptr(Arc::into_raw(Arc::<Pool>::default())))
    }

    fn default_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        registry::get(ordinal).map(|entry| PoolHandle::from_ptr(Arc::as_ptr(&entry.default_pool)))
    }

    fn current_pool(&self, ordinal: usize) -> Result<PoolHandle> {
        lock(&registry::get(ordinal)?.current_pool).map_or_else(|| self.default_pool(ordinal), Ok)
    }

    unsafe fn set_current_pool(&self, ordinal: usize, pool: PoolHandle) -> Result<()> {
        *lock(&registry::get(ordinal)?.current_pool) = Some(pool);
        Ok(())
    }

    unsafe fn pool_attribute(&self, pool: PoolHandle, attribute: PoolAttribute) -> Result<u64> {
        // SAFETY: the trait requires a pool of this backend.
        Ok(unsafe { pool_of(pool) }.attribute(attribute))
    }

    unsafe fn set_pool_attribute(
        &self,
        pool: PoolHandle,
        attribute: PoolAttribute,
        value: u64,
    ) -> Result<()> {
        // SAFETY: the trait requires a pool of this backend.
        unsafe { pool_of(pool) }.set_attribute(attribute, value);
        Ok(())
    }

    unsafe fn trim_pool(&self, pool: PoolHandle, keep_bytes: usize) -> Result<()> {
        // SAFETY: the trait requires a pool of this backend.
        unsafe { pool_of(pool) }.trim(keep_bytes);
        Ok(())
    }

    unsafe fn enqueue_allocation(
        &self,
        _stream: StreamHandle,
        pool: PoolHandle,
        bytes: usize,
    ) -> Result<usize> {
        // SAFETY: the trait requires a pool of this backend.
        unsafe { pool_of(pool) }.take(current(), bytes)
    }

    unsafe fn enqueue_free(
        &self,
        stream: StreamHandle,
        pool: PoolHandle,
        address: usize,
    ) -> Result<()> {
        // SAFETY: the trait requires a pool of this backend.
        let pool = Arc::clone(&*unsafe { pool_of(pool) });
        // SAFETY: the stream is live, and the trait requires that only its earlier work still uses
        // the block. That work has finished when the free runs.
        unsafe { enqueue(stream, Work::Free(pool, address)) }
    }
}
