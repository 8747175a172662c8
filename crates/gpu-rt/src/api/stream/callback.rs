//! Host code as a stream's work.

use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, Result, during};

use super::Stream;
use crate::api::memory::{Memory, MemoryMut, View};
use crate::runtime::access::{self, Access, Fallible, Owner};
use crate::runtime::device::Callback;
use crate::runtime::graph::{self, Contents, KeptCallback};
use crate::runtime::outcome::Outcome;

/// # Safety
///
/// `data` came from `Arc::into_raw` of a `Callback`, and is not used again.
unsafe extern "C" fn run_once(data: *mut c_void) {
    // SAFETY: the caller's promise is the one needed.
    let callback = unsafe { Arc::from_raw(data.cast::<Callback>()) };
    callback.run();
    callback.discard();
}

/// # Safety
///
/// `data` leads to a live `Callback`.
unsafe extern "C" fn run_again(data: *mut c_void) {
    // SAFETY: the caller's promise is the one needed.
    unsafe { &*data.cast::<Callback>() }.run();
}

impl Stream {
    /// Queues host code. It runs after the stream's earlier work, and later work waits for it.
    ///
    /// It runs on a thread of the vendor's: once, or in a capture at each replay. Calls to a device
    /// fail inside it, though anything may be dropped there. If it panics, the next wait for the
    /// stream is an [`ErrorKind::Callback`](crate::ErrorKind::Callback) error.
    ///
    /// It must not wait for later work on a device. What it holds is dropped on a thread that
    /// others wait for, so must not block there. After a fault it is dropped without running.
    pub fn callback(&self, code: impl FnMut() + Send + 'static) -> Result<()> {
        during("Stream::callback", || {
            self.queue_callback(&[], Box::new(code))
        })
    }

    /// Like [`callback`](Self::callback), for code that can run only once, and so cannot be captured.
    pub fn callback_once(&self, code: impl FnOnce() + Send + 'static) -> Result<()> {
        during("Stream::callback_once", || {
            graph::refuse_in_capture(self.timeline(), "a callback that can run only once")?;
            let mut code = Some(code);
            self.callback(move || code.take().into_iter().for_each(|code| code()))
        })
    }

    /// Like [`callback`](Self::callback), for code that reads pinned, registered or managed memory.
    /// It is ordered as any other read of that memory. If [failed work](crate::Outcome) has left its
    /// mark there, it is skipped, and the next wait for the stream says so.
    pub fn callback_reading<M: Memory<Element: Sync>>(
        &self,
        memory: M,
        mut code: impl FnMut(&[M::Element]) + Send + 'static,
    ) -> Result<()> {
        during("Stream::callback_reading", || {
            self.queue_callback_on(Access::read(&memory), memory.extent().1, move |elements| {
                // SAFETY: work that would write the elements waits for this, and a write guard does too.
                code(unsafe { &*elements })
            })
        })
    }

    /// Like [`callback_reading`](Self::callback_reading), for code that writes the memory.
    ///
    /// If it panics, the host cannot read the memory, or what is computed from it, until a copy or a
    /// fill has replaced that.
    pub fn callback_writing<M: MemoryMut<Element: Send>>(
        &self,
        memory: M,
        mut code: impl FnMut(&mut [M::Element]) + Send + 'static,
    ) -> Result<()> {
        during("Stream::callback_writing", || {
            self.queue_callback_on(Access::write(&memory), memory.extent().1, move |elements| {
                // SAFETY: all other work on the elements waits for this, and every guard does too.
                code(unsafe { &mut *elements })
            })
        })
    }

    /// `code` gets the `len` elements of the access, which are live and aligned while it runs.
    fn queue_callback_on<T: Pod>(
        &self,
        access: Access<'_>,
        len: usize,
        mut code: impl FnMut(*mut [T]) + Send + 'static,
    ) -> Result<()> {
        if !access.region.allocation.is_host_visible() {
            return Err(Error::invalid(
                "the host cannot see this memory; use a pinned, registered or managed buffer",
            ));
        }
        let start = View::<T>::at(access.region, len).on_host().cast::<T>() as usize;
        access.check_reachable(self.context())?;
        self.queue_callback(
            Some(access)
                .filter(|access| access.region.bytes > 0)
                .as_slice(),
            Box::new(move || code(std::ptr::slice_from_raw_parts_mut(start as *mut T, len))),
        )
    }

    fn queue_callback(&self, accesses: &[Access<'_>], code: Box<dyn FnMut() + Send>) -> Result<()> {
        self.context().check()?;
        let callback = Callback::new(code, self.timeline());
        let Some(recording) = graph::of(self.timeline()) else {
            return self.queue_once(accesses, &callback);
        };
        let data = Arc::as_ptr(&callback);
        let owner: Owner = Arc::new(KeptCallback::new(callback, self.context()));
        // SAFETY: every graph that has the step keeps the callback until its replays have ended.
        recording.record(
            self.timeline(),
            Contents::new("callback", accesses.iter().copied(), &[owner]),
            None,
            |driver, stream, _| unsafe {
                driver.enqueue_callback(stream, run_again, data.cast_mut().cast())
            },
        )
    }

    fn queue_once(&self, accesses: &[Access<'_>], callback: &Arc<Callback>) -> Result<()> {
        let queue = |driver: &dyn Backend, stream| {
            let data = Arc::into_raw(Arc::clone(callback));
            // SAFETY: if it is queued, the function runs at most once. If not, the count is still ours.
            unsafe {
                (driver.enqueue_callback(stream, run_once, data.cast_mut().cast()))
                    .inspect_err(|_| Arc::decrement_strong_count(data))
            }
        };
        if accesses.is_empty() {
            access::submit(self.timeline(), &[], queue)?;
        } else {
            let outcome = Outcome::reported();
            lock(&callback.outcomes).push_back(outcome.clone());
            access::submit_general(self.timeline(), Fallible(accesses, &outcome), queue)?;
        }
        self.watch_callbacks([callback]);
        Ok(())
    }

    /// They have been queued here, and are dropped if a fault keeps them from running.
    pub(crate) fn watch_callbacks<'a>(&self, queued: impl IntoIterator<Item = &'a Arc<Callback>>) {
        self.state.callbacks.watch(self.timeline(), queued);
    }
}
