//! A vendor's event, which public events and a stream's futures share.

use std::sync::{Arc, Mutex};

use crate::backend::driver::{EventFlags, EventHandle};
use crate::context::Context;
use crate::error::Result;
use crate::order::{Timeline, release_after};

pub(crate) struct VendorEvent {
    pub(crate) context: &'static Context,
    pub(crate) handle: EventHandle,
    pub(crate) flags: EventFlags,
    /// Where it was last recorded. HIP reads an event's stream whenever it is asked about the event.
    pub(crate) timeline: Mutex<Option<Arc<Timeline>>>,
}

impl VendorEvent {
    pub(crate) fn is_complete(&self) -> Result<bool> {
        // SAFETY: the event is live.
        self.context
            .call(|driver| unsafe { driver.is_event_complete(self.handle) })
    }
}

impl Drop for VendorEvent {
    fn drop(&mut self) {
        let (handle, timeline) = (self.handle, std::mem::take(&mut self.timeline));
        // SAFETY: this owned the event, and every backend keeps one that queued work still needs.
        release_after(self.context, None, move |driver| unsafe {
            let _outlives_the_event = &timeline;
            driver.destroy_event(handle)
        });
    }
}
