//! Getting memory whose first contents are a stream's work.

use bytemuck::Pod;
use gpu_rt_hal::{ArrayShape, Extent, Result, during};

use super::Stream;
use crate::api::memory::{Buffer, GrowableBuffer, PitchedBuffer};
use crate::api::texture::{Array, Texel};
use crate::runtime::alloc::{Allocation, Want};
use crate::runtime::{graph, trace};

impl Stream {
    /// Allocates a buffer and sets it to zero.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        during("Stream::zeroed", || {
            let buffer = self.allocate(len, Want::Any)?;
            self.zero_new(buffer.view().window())?;
            Ok(buffer)
        })
    }

    /// Allocates a buffer without initialising it.
    ///
    /// # Safety
    ///
    /// No element is read, by a kernel or a copy, before it is written. If the buffer is made in a
    /// capture, each replay leaves it uninitialised again, except for what that replay writes.
    #[inline]
    pub unsafe fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        during("Stream::uninit", || {
            let buffer = self.allocate(len, Want::Any)?;
            if self.context().is_checked {
                self.poison(&buffer)?;
            }
            Ok(buffer)
        })
    }

    /// Lets a checked device report reads of a new buffer that come before its writes.
    #[cold]
    pub(super) fn poison<T: Pod>(&self, new: &Buffer<T>) -> Result<()> {
        let region = new.view().region();
        if region.bytes == 0 {
            return Ok(());
        }
        // SAFETY: being declared, the region outlives the work.
        self.submit("poison", &[region.overwritten()], |driver, stream| unsafe {
            driver.enqueue_poison(stream, region.address(), region.bytes)
        })
    }

    /// The caller must not hand the buffer to safe code before it is initialised.
    #[inline]
    pub(super) fn allocate<T: Pod>(&self, len: usize, want: Want) -> Result<Buffer<T>> {
        let bytes = Allocation::bytes_for::<T>(len)?;
        let _span = trace::span!(TRACE, "allocate", stream = ?self, bytes);
        let make = || self.state.arena.allocate(bytes, want);
        match graph::of(self.timeline()) {
            Some(recording) if bytes > 0 => {
                self.context().check()?;
                let (allocation, notice) = recording.allocate(bytes, make)?;
                let mut buffer = Buffer::new(allocation, len);
                buffer.notice = Some(Box::new(notice));
                Ok(buffer)
            }
            _ => Ok(Buffer::new(make()?, len)),
        }
    }

    /// Allocates a pitched buffer, such as of `(width, height)` elements, and sets it to zero.
    pub fn zeroed_pitched<T: Pod>(&self, extent: impl Into<Extent>) -> Result<PitchedBuffer<T>> {
        during("Stream::zeroed_pitched", || {
            PitchedBuffer::new(extent.into(), |len| self.zeroed(len))
        })
    }

    /// Allocates an array and sets it to zero. It needs [`Feature::Textures`](crate::Feature::Textures), and with several
    /// levels [`Feature::Mipmaps`](crate::Feature::Mipmaps).
    pub fn zeroed_array<T: Texel>(&self, shape: impl Into<ArrayShape>) -> Result<Array<T>> {
        during("Stream::zeroed_array", || {
            let array = Array::uninit(self.device(), shape.into())?;
            (0..array.level_count()).try_for_each(|level| self.zero_new(array.whole(level)))?;
            Ok(array)
        })
    }

    /// Changes a buffer's length. Its elements stay where they are, and new ones are zero.
    ///
    /// Shrinking gives no memory back, since a graph may still use it. A failure leaves the length
    /// and the elements as they were.
    pub fn resize<T: Pod>(&self, buffer: &mut GrowableBuffer<T>, len: usize) -> Result<()> {
        during("Stream::resize", || {
            self.context().check()?;
            graph::refuse_in_capture(self.timeline(), "resizing a buffer")?;
            buffer
                .view()
                .region()
                .allocation
                .check_reachable(self.context())?;
            buffer.set_len(len, |added| self.fill(added, T::zeroed()))
        })
    }
}
