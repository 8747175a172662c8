//! The vendors' stream-ordered allocators.

use super::{PoolHandle, StreamHandle};
use crate::error::Result;
use crate::types::PoolAttribute;

pub trait PoolCalls {
    /// It lives as long as the process.
    fn create_pool(&self, ordinal: usize) -> Result<PoolHandle>;
    fn default_pool(&self, ordinal: usize) -> Result<PoolHandle>;
    fn current_pool(&self, ordinal: usize) -> Result<PoolHandle>;
    /// # Safety
    ///
    /// The pool is this device's, and outlives its turn.
    unsafe fn set_current_pool(&self, ordinal: usize, pool: PoolHandle) -> Result<()>;
    /// # Safety
    ///
    /// The pool is live.
    unsafe fn pool_attribute(&self, pool: PoolHandle, attribute: PoolAttribute) -> Result<u64>;
    /// The attribute can take the value.
    ///
    /// # Safety
    ///
    /// The pool is live.
    unsafe fn set_pool_attribute(
        &self,
        pool: PoolHandle,
        attribute: PoolAttribute,
        value: u64,
    ) -> Result<()>;
    /// # Safety
    ///
    /// The pool is live.
    unsafe fn trim_pool(&self, pool: PoolHandle, keep_bytes: usize) -> Result<()>;
    /// The memory may be used by work that follows this on the stream.
    ///
    /// # Safety
    ///
    /// Both handles are live.
    unsafe fn enqueue_allocation(
        &self,
        stream: StreamHandle,
        pool: PoolHandle,
        bytes: usize,
    ) -> Result<usize>;
    /// # Safety
    ///
    /// The memory is this pool's, and only the stream's earlier work still uses it.
    unsafe fn enqueue_free(
        &self,
        stream: StreamHandle,
        pool: PoolHandle,
        address: usize,
    ) -> Result<()>;
}
