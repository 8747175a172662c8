//! Device memory.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::Result;

use super::{View, ViewMut, owned_memory};
use crate::runtime::alloc::{Allocation, AllocationRef};
use crate::runtime::graph::DropNotice;

/// An array of elements in a device's memory.
///
/// Create one with [`Stream::upload`](crate::Stream::upload) or
/// [`Stream::zeroed`](crate::Stream::zeroed), then use it on any stream of that device, from any
/// thread. Work on the buffer runs in the order of the calls. The buffer may be dropped while work
/// on it is queued.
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
    /// Tells a graph capture when a buffer that was made in it is dropped, so that the capture can
    /// reuse the memory. This field must be dropped after `allocation`.
    pub(crate) notice: Option<Box<DropNotice>>,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    /// Wraps an allocation that has room for `len` elements.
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
