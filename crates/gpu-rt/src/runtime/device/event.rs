//! A vendor's event, as used by both the public `Event` and a stream's futures.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{EventFlags, EventHandle};

use crate::runtime::context::Context;
use crate::runtime::order::{Release, Timeline, release_after};
use crate::runtime::reaper::Kind;
use crate::runtime::watcher::{Watch, Watched};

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
