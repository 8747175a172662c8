//! A vendor's event, as used by both the public `Event` and a stream's futures.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, EventFlags, EventHandle};
use gpu_rt_hal::sync::lock;

use crate::runtime::context::Context;
use crate::runtime::order::{Release, Timeline, release_after};
use crate::runtime::reaper::Kind;
use crate::runtime::watcher::{Position, Watch, Watched};

pub(crate) struct VendorEvent {
    pub(crate) context: &'static Context,
    pub(crate) handle: EventHandle,
    pub(crate) flags: EventFlags,
    /// The timeline on which the event was last recorded. It is kept alive because HIP reads an
    /// event's stream on every query of the event.
    pub(crate) timeline: Mutex<Option<Arc<Timeline>>>,
    /// Whether another library has the handle, so that only the vendor knows if it has been
    /// recorded.
    pub(crate) is_shared: AtomicBool,
    pub(crate) release: Option<Release>,
    pub(crate) watch: Watch,
}

impl VendorEvent {
    /// Records the event after the timeline's work so far.
    ///
    /// # Safety
    ///
    /// The timeline must be of the event's device, and the caller must hold its submit lock.
    pub(crate) unsafe fn record(&self, driver: &dyn Backend, on: &Arc<Timeline>) -> Result<()> {
        // SAFETY: a timeline's stream is live while work is queued on it, and `self` keeps the
        // event live. The caller passes a timeline of the same device.
        self.move_by(on, || unsafe {
            driver.record_event(on.stream, self.handle)
        })
    }

    /// Calls `record`, which queues a recording of the event under the timeline's submit lock, and
    /// tells the thread that wakes futures where the event now is.
    pub(crate) fn move_by(
        &self,
        on: &Arc<Timeline>,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut timeline = lock(&self.timeline);
        record()?;
        self.watch.move_to(Position {
            queue: Arc::as_ptr(on).addr(),
            seq: on.next_seq(),
        });
        *timeline = Some(Arc::clone(on));
        Ok(())
    }

    pub(crate) fn is_complete(&self) -> Result<bool> {
        // SAFETY: the event is live, since it is released only after `self` is dropped. Whoever
        // wraps a borrowed event promises the same.
        self.context
            .call(|driver| unsafe { driver.is_event_complete(self.handle) })
    }
}

impl Watched for VendorEvent {
    fn context(&self) -> &'static Context {
        self.context
    }

    fn watch(&self) -> &Watch {
        &self.watch
    }

    fn is_over(&self) -> Result<bool> {
        self.is_complete()
    }

    fn may_move_unseen(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed) || self.flags.is_exportable
    }
}

impl Drop for VendorEvent {
    fn drop(&mut self) {
        let (release, timeline) = (self.release.take(), std::mem::take(&mut self.timeline));
        release_after(self.context, Kind::Handle, None, move |driver| {
            let _outlives_the_event = &timeline;
            release.map_or(Ok(()), |release| release(driver))
        });
    }
}
