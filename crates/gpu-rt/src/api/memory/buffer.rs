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
    len: usize,
    /// This is dropped after `allocation`, so that a capture finds the memory released when it
    /// gets the notice.
    pub(super) extras: Option<Box<Extras>>,
    element: PhantomData<fn() -> T>,
}

// A larger struct is slow to return to the caller, which adds a sixth to every allocation.
const _: () = assert!(size_of::<Buffer<u8>>() == 3 * size_of::<usize>());

/// What a buffer also needs if it is a [part](super::parts), or was made in a capture.
#[derive(Clone, Default)]
pub(super) struct Extras {
    /// Where the buffer starts in its record, in bytes. It is zero unless parts share the record.
    pub(super) offset: usize,
    /// The record that frees the memory, if this buffer has a part's record.
    pub(super) whole: Option<Arc<Allocation>>,
    /// Tells the capture when the buffer is dropped, so that it can reuse the memory.
    pub(super) notice: Option<Arc<DropNotice>>,
}

impl<T: Pod> Buffer<T> {
    /// Wraps an allocation that has room for `len` elements.
    #[inline]
    pub(crate) fn new(allocation: Arc<Allocation>, len: usize) -> Self {
        Self {
            allocation: allocation.into(),
            len,
            extras: None,
            element: PhantomData,
        }
    }

    /// Makes the buffer send `notice` to its capture when it is dropped.
    pub(crate) fn notify_on_drop(&mut self, notice: DropNotice) {
        self.extras.get_or_insert_default().notice = Some(notice.into());
    }

    #[inline]
    fn offset(&self) -> usize {
        self.extras.as_ref().map_or(0, |extras| extras.offset)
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
                len,
                extras: self.extras,
                element: PhantomData,
            }),
            Err(error) => Err(Rejected::new(error, self)),
        }
    }
}

owned_memory!(Buffer, offset);
