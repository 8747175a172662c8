//! The vendors' stream-ordered allocators.

use super::{PoolHandle, StreamHandle};
use crate::error::Result;
use crate::types::PoolAttribute;

/// The part of [`Backend`](super::Backend) for stream-ordered allocation, as with
/// `cudaMallocFromPoolAsync`.
pub trait PoolCalls {
    /// Creates a memory pool, which lives as long as the process.
    fn create_pool(&self, ordinal: usize) -> Result<PoolHandle>;
    /// Returns a device's default pool.
    fn default_pool(&self, ordinal: usize) -> Result<PoolHandle>;
    /// Returns the pool that the vendor's own stream-ordered allocations on a device come from.
    fn current_pool(&self, ordinal: usize) -> Result<PoolHandle>;
    /// Makes a pool the device's current one.
    ///
    /// # Safety
    ///
    /// The pool must belong to this device, and must stay live while it is current.
    unsafe fn set_current_pool(&self, ordinal: usize, pool: PoolHandle) -> Result<()>;
    /// Returns one attribute of a pool.
    ///
    /// # Safety
    ///
    /// The pool must be live.
    unsafe fn pool_attribute(&self, pool: PoolHandle, attribute: PoolAttribute) -> Result<u64>;
    /// Sets one attribute of a pool. The caller has checked that the attribute can take the value.
    ///
    /// # Safety
    ///
    /// The pool must be live.
    unsafe fn set_pool_attribute(
        &self,
        pool: PoolHandle,
        attribute: PoolAttribute,
        value: u64,
    ) -> Result<()>;
    /// Gives a pool's unused memory back to the system, until it holds about `keep_bytes`.
    ///
    /// # Safety
    ///
    /// The pool must be live.
    unsafe fn trim_pool(&self, pool: PoolHandle, keep_bytes: usize) -> Result<()>;
    /// Queues an allocation and returns its address. Later work on the stream may use the memory.
    ///
    /// # Safety
    ///
    /// Both handles must be live.
    unsafe fn enqueue_allocation(
        &self,
        stream: StreamHandle,
        pool: PoolHandle,
        bytes: usize,
    ) -> Result<usize>;
    /// Queues freeing an allocation.
    ///
    /// # Safety
    ///
    /// The stream must be live, and the memory must come from this pool. Only the stream's earlier
    /// work may still use the memory.
    unsafe fn enqueue_free(
        &self,
        stream: StreamHandle,
        pool: PoolHandle,
        address: usize,
    ) -> Result<()>;
}
