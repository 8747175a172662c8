//! Device memory.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use super::{View, ViewMut, owned_memory};
use crate::alloc::{Allocation, Lease};
use crate::error::Result;

/// Elements in a device's memory.
///
/// Make one with [`Stream::upload`](crate::Stream::upload) or
/// [`Stream::zeroed`](crate::Stream::zeroed), then use it on any stream of that device, from any
/// thread: work on it runs in the order of the calls. It may be dropped while work is queued.
pub struct Buffer<T> {
    allocation: Lease,
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    /// The allocation has room for `len` elements.
    #[inline]
    pub(crate) fn new(allocation: Arc<Allocation>, len: usize) -> Self {
        Self {
            allocation: allocation.into(),
            len,
            element: PhantomData,
        }
    }
}

owned_memory!(Buffer);
