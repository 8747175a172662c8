//! A user's callbacks and values, which a graph keeps until its last replay is complete.

use std::sync::{Arc, Mutex};

use gpu_rt_hal::process;
use gpu_rt_hal::sync::lock;

use crate::runtime::context::Context;
use crate::runtime::device::Callback;
use crate::runtime::order::{NeverDropped, ReleaseAfterUses, Timeline, Uses, after, note_latest};
use crate::runtime::reaper::{Kind, WorkStatus};

/// A value from `Stream::keep_alive`. Each replay of a graph that owns it counts as a use.
pub(super) struct KeptValue(pub(super) ReleaseAfterUses);

/// A callback in a graph, which is kept until the graph's last replay is complete.
pub(crate) struct KeptCallback {
    pub(crate) callback: Arc<Callback>,
    context: &'static Context,
    replays: Mutex<Uses>,
}

impl KeptCallback {
    pub(crate) fn new(callback: Arc<Callback>, context: &'static Context) -> Self {
        Self {
            callback,
            context,
            replays: Mutex::default(),
        }
    }

    /// Notes a replay that is about to be queued with this sequence number. Its stream will report
    /// the callback's failure.
    pub(super) fn note_replay(&self, timeline: &Arc<Timeline>, seq: u64) {
        *lock(&self.callback.stream) = Arc::downgrade(timeline);
        note_latest(&mut lock(&self.replays), timeline, seq);
    }
}

impl Drop for KeptCallback {
    fn drop(&mut self) {
        let callback = Arc::clone(&self.callback);
        if process::is_forked() {
            return std::mem::forget(callback);
        }
        let replays = std::mem::take(&mut *lock(&self.replays));
        // The vendor may use the callback's address until the replays are over. If that cannot be
        // established, this reference leaks.
        let mut kept = NeverDropped::new(Arc::clone(&callback));
        after(self.context, Kind::Handle, replays, move |status| {
            if status == WorkStatus::Over {
                kept.take();
            }
            callback.try_discard()
        });
    }
}
