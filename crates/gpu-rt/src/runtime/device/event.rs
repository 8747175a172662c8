//! A vendor's event, which public events and a stream's futures share.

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
    /// Where it was last recorded. HIP reads an event's stream whenever it is asked about the event.
    pub(crate) timeline: Mutex<Option<Arc<Timeline>>>,
    /// Another library has its handle, so only the vendor knows whether it has been recorded.
    pub(crate) is_shared: AtomicBool,
    pub(crate) release: Option<Release>,
    pub(crate) watch: Watch,
}

impl VendorEvent {
    pub(crate) fn is_complete(&self) -> Result<bool> {
        // SAFETY: the event is live.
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
