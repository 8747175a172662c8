//! Host code as a stream's work.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, Weak};

use bytemuck::Pod;

use super::Stream;
use crate::access::{self, Access, Owner};
use crate::alloc::Residence;
use crate::device::state::ReleaseOnDrop;
use crate::error::{Error, Result, during};
use crate::memory::{Memory, MemoryMut, View};
use crate::order::Timeline;
use crate::process;
use crate::recording::{self, Contents};
use crate::sync::lock;

struct Callback {
    /// None once it is dropped.
    code: Mutex<Option<Box<dyn FnMut() + Send>>>,
    /// The stream that hears of a panic.
    stream: Mutex<Weak<Timeline>>,
}

impl Callback {
    fn guarded(&self, code: impl FnOnce()) {
        if let Err(panic) = process::run_callback(code)
            && let Some(timeline) = lock(&self.stream).upgrade()
        {
            timeline.note_panic(panic);
        }
    }

    fn run(&self) {
        self.guarded(|| lock(&self.code).iter_mut().for_each(|code| code()));
    }

    /// What it captured may run a user's code as it is dropped.
    fn discard(&self) {
        self.guarded(|| drop(lock(&self.code).take()));
    }
}

/// # Safety
///
/// `data` came from `Box::into_raw` of a `Callback`, and is not used again.
unsafe extern "C" fn run_once(data: *mut c_void) {
    // SAFETY: the caller's promise is the one needed.
    let callback = unsafe { Box::from_raw(data.cast::<Callback>()) };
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

/// A graph's callback, which lives until the graph's last replay has ended.
pub(crate) struct KeptCallback(
    Arc<Callback>,
    #[expect(dead_code, reason = "it acts when dropped")] ReleaseOnDrop,
);

impl KeptCallback {
    pub(crate) fn report_to(&self, timeline: &Arc<Timeline>) {
        *lock(&self.0.stream) = Arc::downgrade(timeline);
    }
}

impl Stream {
    /// Queues host code. It runs after the stream's earlier work, and later work waits for it.
    ///
    /// It runs on a thread of the vendor's: once, or in a capture at each replay. Calls to a device
    /// fail inside it, though anything may be dropped there. If it panics, the next wait for the
    /// stream is an [`ErrorKind::Callback`](crate::ErrorKind::Callback) error.
    ///
    /// It must not wait for later work on a device. What it holds is dropped on a thread that
    /// others wait for, so must not block there. After a fault it is neither run nor dropped: to
    /// hear of that, await [`completion`](Self::completion).
    pub fn callback(&self, code: impl FnMut() + Send + 'static) -> Result<()> {
        during("Stream::callback", || {
            self.queue_callback(&[], Box::new(code))
        })
    }

    /// Like [`callback`](Self::callback), for code that can run only once, and so cannot be captured.
    pub fn callback_once(&self, code: impl FnOnce() + Send + 'static) -> Result<()> {
        during("Stream::callback_once", || {
            recording::refuse_in_capture(self.timeline(), "a callback that can run only once")?;
            let mut code = Some(code);
            self.callback(move || code.take().into_iter().for_each(|code| code()))
        })
    }

    /// Like [`callback`](Self::callback), for code that reads pinned, registered or managed memory.
    /// It is ordered as any other read of that memory.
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
        if !matches!(
            access.region.allocation.residence(),
            Residence::Host(_) | Residence::Managed
        ) {
            return Err(Error::invalid(
                "the host cannot see this memory; use a pinned, registered or managed buffer",
            ));
        }
        let start = View::<T>::at(access.region, len).on_host().cast::<T>() as usize;
        self.queue_callback(
            &access::declare(self.context(), &[access])?,
            Box::new(move || code(std::ptr::slice_from_raw_parts_mut(start as *mut T, len))),
        )
    }

    fn queue_callback(&self, accesses: &[Access<'_>], code: Box<dyn FnMut() + Send>) -> Result<()> {
        self.context().check()?;
        let callback = Callback {
            code: Mutex::new(Some(code)),
            stream: Mutex::new(Arc::downgrade(self.timeline())),
        };
        let Some(recording) = recording::of(self.timeline()) else {
            let data = Box::into_raw(Box::new(callback));
            // SAFETY: if it is queued, the function runs at most once. If not, the box is still ours.
            return unsafe {
                let queued = access::submit(self.timeline(), accesses, |driver, stream| {
                    driver.enqueue_callback(stream, run_once, data.cast())
                });
                queued.inspect_err(|_| drop(Box::from_raw(data)))
            };
        };
        let callback = Arc::new(callback);
        let (data, last) = (Arc::as_ptr(&callback), Arc::clone(&callback));
        let release = self.device.0.release_on_drop(move |_| {
            last.discard();
            Ok(())
        });
        let owner: Owner = Arc::new(KeptCallback(callback, release));
        // SAFETY: every graph that has the step keeps the callback until its replays have ended.
        recording.record(
            self.timeline(),
            Contents::new("callback", accesses, &[owner]),
            None,
            |driver, stream, _| unsafe {
                driver.enqueue_callback(stream, run_again, data.cast_mut().cast())
            },
        )
    }
}
