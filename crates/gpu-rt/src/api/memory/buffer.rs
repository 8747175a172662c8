//! Device memory.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::Result;

use super::{View, ViewMut, owned_memory};
use crate::runtime::alloc::{Allocation, AllocationRef};
use crate::runtime::graph::DropNotice;

/// Elements in a device's memory.
///
/// Make one with [`Stream::upload`](crate::Stream::upload) or
/// [`Stream::zeroed`](crate::Stream::zeroed), then use it on any stream of that device, from any
/// thread: work on it runs in the order of the calls. It may be dropped while work is queued.
///
/// ```
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let mut numbers = stream.upload(&[1_u32, 2, 3, 4])?;
/// let (front, back) = numbers.split_at_mut(2)?;
/// stream.copy(&front, back)?;
/// assert_eq!(stream.download(&numbers)?, [1, 2, 1, 2]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub struct Buffer<T> {
    allocation: AllocationRef,
    len: usize,
    /// Set if it was made in a capture. It is dropped after the allocation.
    pub(crate) notice: Option<Box<DropNotice>>,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    /// The allocation has room for `len` elements.
    #[inline]
    pub(crate) fn new(allocation: Arc<Allocation>, len: usize) -> Self {
        Self {
            allocation: allocation.into(),
            len,
            notice: None,
            element: PhantomData,
        }
    }
}

owned_memory!(Buffer);
