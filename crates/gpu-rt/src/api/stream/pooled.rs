//! Buffers from the vendors' stream-ordered allocators.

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
    /// Like [`zeroed`](Self::zeroed), from a pool.
    pub fn zeroed_in<T: Pod>(&self, pool: &MemoryPool, len: usize) -> Result<Buffer<T>> {
        during("Stream::zeroed_in", || {
            // SAFETY: it is all written here.
            let buffer = unsafe { self.uninit_in(pool, len)? };
            self.zero_new(buffer.view().window())?;
            Ok(buffer)
        })
    }

    /// Like [`uninit`](Self::uninit), from a pool.
    ///
    /// # Safety
    ///
    /// No element is read, by a kernel or a copy, before it is written.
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

    /// It is never captured, so a graph's buffer is valid before a replay and stays put.
    fn allocate_from(&self, pool: &MemoryPool, bytes: usize) -> Result<usize> {
        let state = self.device().0;
        let allocate = |_: &dyn Backend| {
            // SAFETY: both handles are live.
            access::submit(self.timeline(), &[], |driver, stream| unsafe {
                driver.enqueue_allocation(stream, pool.handle, bytes)
            })
        };
        match state.call_allocating(allocate) {
            // By now dropped buffers' frees are queued, each behind its stream's work.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                let frees = lock(&state.pool_frees).clone();
                frees.iter().try_for_each(Use::wait)?;
                state.call_allocating(allocate)
            }
            result => result,
        }
    }

    /// Itself, unless it is borrowed, and so may be gone by the time of a free.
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

    /// The free follows this stream's own work without waiting for it, so the pool can reuse early.
    fn free_to(self, pool: MemoryPool, address: usize, mut uses: Uses) {
        if !self.context().quirks.reuses_pool_memory_early {
            uses.retain(|work| !Arc::ptr_eq(&work.timeline, self.timeline()));
        }
        let timeline = Arc::clone(self.timeline());
        let free = move |driver: &dyn Backend, mut submit_lock: SubmitLock<'_>| {
            let timeline = self.timeline();
            let frees = &self.device.0.pool_frees;
            note_latest(&mut lock(frees), timeline, submit_lock.reserve());
            // SAFETY: other streams are done with the memory, and this one's work comes first.
            let freed = unsafe { driver.enqueue_free(timeline.stream, pool.handle, address) };
            // The pool is reset after the work that is queued when it is dropped.
            drop((submit_lock, pool));
            freed
        };
        release_on_stream(timeline, uses, free);
    }
}
