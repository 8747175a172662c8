//! Allocating buffers from a [`MemoryPool`], which is the vendor's stream-ordered allocator.

use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{ErrorKind, MemoryKind, Result, during};

use super::Stream;
use crate::api::memory::{Buffer, MemoryPool};
use crate::runtime::access;
use crate::runtime::alloc::Allocation;
use crate::runtime::order::{SubmitLock, Use, Uses, note_latest, release_on_stream};

impl Stream {
    /// Like [`zeroed`](Self::zeroed), but allocates from `pool`, which must belong to this stream's
    /// device.
    pub fn zeroed_in<T: Pod>(&self, pool: &MemoryPool, len: usize) -> Result<Buffer<T>> {
        during("Stream::zeroed_in", || {
            // SAFETY: the next line zeroes the whole buffer before anything can read it.
            let buffer = unsafe { self.uninit_in(pool, len)? };
            self.zero_new(buffer.view().window())?;
            Ok(buffer)
        })
    }

    /// Like [`uninit`](Self::uninit), but allocates from `pool`, which must belong to this stream's
    /// device.
    ///
    /// # Safety
    ///
    /// No kernel or copy may read an element before it is written.
    pub unsafe fn uninit_in<T: Pod>(&self, pool: &MemoryPool, len: usize) -> Result<Buffer<T>> {
        during("Stream::uninit_in", || {
            let (context, bytes) = (self.context(), Allocation::bytes_for::<T>(len)?);
            context.check_owns("the pool", pool.device().context())?;
            if bytes == 0 {
                context.check()?;
                return Ok(Buffer::new(
                    Allocation::empty(context, MemoryKind::Device).into(),
                    len,
                ));
            }
            let stream = self.for_frees()?;
            let (address, pool) = (self.allocate_from(pool, bytes)?, pool.clone());
            let allocation = Allocation::new(context, MemoryKind::Device, (address, bytes))
                .released_by(move |uses| stream.free_to(pool, address, uses));
            allocation
                .usage()
                .history
                .inherit(self.timeline().latest(), bytes);
            let buffer = Buffer::new(allocation, len);
            if context.is_checked {
                self.poison(&buffer)?;
            }
            Ok(buffer)
        })
    }

    /// Queues an allocation from `pool`, and returns its address.
    ///
    /// A capture never records this, so a graph's buffer is valid before any replay and keeps its
    /// address.
    fn allocate_from(&self, pool: &MemoryPool, bytes: usize) -> Result<usize> {
        let state = self.device().0;
        let allocate = |_: &dyn Backend| {
            // SAFETY: `submit` passes a live stream, and `pool` keeps its handle live.
            access::submit(self.timeline(), &[], |driver, stream| unsafe {
                driver.enqueue_allocation(stream, pool.handle, bytes)
            })
        };
        match state.call_allocating(allocate) {
            // Dropped buffers' frees are queued by now, but each runs only after its stream's
            // earlier work. Wait for them, and try again.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                let frees = lock(&state.pool_frees).clone();
                frees.iter().try_for_each(Use::wait)?;
                state.call_allocating(allocate)
            }
            result => result,
        }
    }

    /// Returns the stream on which to free this stream's pool buffers.
    ///
    /// That is this stream, unless it is borrowed. A borrowed stream may be destroyed before its
    /// buffers are dropped, so a separate stream frees them.
    fn for_frees(&self) -> Result<Self> {
        if !self.timeline().is_borrowed {
            return Ok(self.clone());
        }
        let state = match self.state.stream_for_frees.get() {
            Some(stream_for_frees) => stream_for_frees,
            None => {
                let new = self.device.stream()?.state;
                self.state.stream_for_frees.get_or_init(|| new)
            }
        };
        Ok(Self {
            device: self.device.clone(),
            state: Arc::clone(state),
        })
    }

    /// Queues a free of `address` on this stream, once the buffer's `uses` on other streams are
    /// complete.
    ///
    /// The free is ordered after this stream's own uses anyway. Not waiting for those lets the pool
    /// reuse the memory sooner.
    fn free_to(self, pool: MemoryPool, address: usize, mut uses: Uses) {
        if !self.context().quirks.reuses_pool_memory_early {
            uses.retain(|work| !Arc::ptr_eq(&work.timeline, self.timeline()));
        }
        let timeline = Arc::clone(self.timeline());
        let free = move |driver: &dyn Backend, mut submit_lock: SubmitLock<'_>| {
            let timeline = self.timeline();
            let frees = &self.device.0.pool_frees;
            note_latest(&mut lock(frees), timeline, submit_lock.reserve());
            // SAFETY: the memory came from this pool, and `self` keeps the stream live. Other
            // streams' uses are complete, and this stream's run before the free.
            let freed = unsafe { driver.enqueue_free(timeline.stream, pool.handle, address) };
            // Dropping the pool resets it after the work queued so far, which must include this
            // free.
            drop((submit_lock, pool));
            freed
        };
        release_on_stream(timeline, uses, free);
    }
}
