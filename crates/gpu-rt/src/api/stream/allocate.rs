//! Allocating buffers and arrays on a stream, which also queues their initialisation.

use bytemuck::Pod;
use gpu_rt_hal::{ArrayShape, Extent, Result, during};

use super::Stream;
use crate::api::memory::{Buffer, GrowableBuffer, PitchedBuffer};
use crate::api::texture::{Array, Texel};
use crate::runtime::alloc::{Allocation, Want};
use crate::runtime::{graph, trace};

impl Stream {
    /// Allocates a buffer of `len` elements, and queues setting it to zero.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        during("Stream::zeroed", || {
            let buffer = self.allocate(len, Want::Any)?;
            self.zero_new(buffer.view().window())?;
            Ok(buffer)
        })
    }

    /// Allocates a buffer of `len` elements without initialising it.
    ///
    /// # Safety
    ///
    /// No kernel or copy may read an element before it is written. If the buffer is allocated in a
    /// capture, each replay makes it uninitialised again, except for what that replay writes.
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

    /// Marks a new buffer as uninitialised, so that a checked device reports a read that comes
    /// before a write.
    #[cold]
    pub(super) fn poison<T: Pod>(&self, new: &Buffer<T>) -> Result<()> {
        let region = new.view().region();
        if region.bytes == 0 {
            return Ok(());
        }
        // SAFETY: the region is declared, so it stays allocated until the work is complete.
        self.submit("poison", &[region.overwritten()], |driver, stream| unsafe {
            driver.enqueue_poison(stream, region.address(), region.bytes)
        })
    }

    /// Allocates an uninitialised buffer from the stream's arena. In a capture, it may reuse a
    /// buffer that was dropped there.
    ///
    /// The caller must initialise the buffer before safe code can read it.
    #[inline]
    pub(super) fn allocate<T: Pod>(&self, len: usize, want: Want) -> Result<Buffer<T>> {
        let bytes = Allocation::bytes_for::<T>(len)?;
        let _span = trace::span!(TRACE, "allocate", stream = ?self, bytes);
        let make = |bytes| self.state.arena.allocate(bytes, want);
        match graph::of(self.timeline()) {
            Some(recording) if bytes > 0 => {
                self.context().check()?;
                let (allocation, notice) = recording.allocate(bytes, make)?;
                let mut buffer = Buffer::new(allocation, len);
                buffer.notify_on_drop(notice);
                Ok(buffer)
            }
            _ => Ok(Buffer::new(make(bytes)?, len)),
        }
    }

    /// Allocates a buffer with padded rows, and queues setting it to zero.
    ///
    /// `extent` is in elements, such as `(width, height)` or `(width, height, depth)`.
    pub fn zeroed_pitched<T: Pod>(&self, extent: impl Into<Extent>) -> Result<PitchedBuffer<T>> {
        during("Stream::zeroed_pitched", || {
            PitchedBuffer::new(extent.into(), |len| self.zeroed(len))
        })
    }

    /// Allocates an [`Array`], and queues setting all of its levels to zero.
    ///
    /// Needs [`Feature::Textures`](crate::Feature::Textures), and
    /// [`Feature::Mipmaps`](crate::Feature::Mipmaps) if there are several levels.
    pub fn zeroed_array<T: Texel>(&self, shape: impl Into<ArrayShape>) -> Result<Array<T>> {
        during("Stream::zeroed_array", || {
            let array = Array::uninit(self.device(), shape.into())?;
            (0..array.level_count()).try_for_each(|level| self.zero_new(array.whole(level)))?;
            Ok(array)
        })
    }

    /// Changes a growable buffer's length to `len` elements. Existing elements keep their addresses
    /// and values, and new ones are zero.
    ///
    /// Shrinking frees no memory, since a graph may still use it. After a failure, the length and
    /// the elements are unchanged. This cannot be called in a capture.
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
