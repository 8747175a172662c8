//! Device memory.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::{Rejected, Result, during};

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
    pub(super) allocation: AllocationRef,
    /// Where the buffer starts in `allocation`, in bytes. It is zero unless the buffer is a
    /// [part](super::parts) that shares its record.
    pub(super) offset: usize,
    len: usize,
    /// The record that frees the memory, if `allocation` is a part's record.
    pub(super) whole: Option<Arc<Allocation>>,
    /// Tells a graph capture when a buffer that was made in it is dropped, so that the capture can
    /// reuse the memory. This field must be dropped after `allocation`.
    pub(crate) notice: Option<Arc<DropNotice>>,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    /// Wraps an allocation that has room for `len` elements.
    #[inline]
    pub(crate) fn new(allocation: Arc<Allocation>, len: usize) -> Self {
        Self {
            allocation: allocation.into(),
            offset: 0,
            len,
            whole: None,
            notice: None,
            element: PhantomData,
        }
    }

    /// Turns the buffer into one of elements of type `U`, over the same bytes.
    ///
    /// Fails unless the bytes are a whole number of `U` and are aligned for it. The error then
    /// holds the buffer.
    ///
    /// ```
    /// # let stream = gpu_rt::Device::any()?.stream()?;
    /// let bytes = stream.upload(&1.5_f32.to_ne_bytes())?;
    /// let floats = bytes.into_cast::<f32>()?;
    /// assert_eq!(stream.download(&floats)?, [1.5]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    pub fn into_cast<U: Pod>(self) -> Result<Buffer<U>, Rejected<Self>> {
        match during("Buffer::into_cast", || Ok(self.cast::<U>()?.len())) {
            Ok(len) => Ok(Buffer {
                allocation: self.allocation,
                offset: self.offset,
                len,
                whole: self.whole,
                notice: self.notice,
                element: PhantomData,
            }),
            Err(error) => Err(Rejected::new(error, self)),
        }
    }
}

owned_memory!(Buffer, offset);
