//! Events, within a process and between processes.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{EventFlags, Ticket};
use gpu_rt_hal::sync::lock;

use super::queue::{Queue, SyncPoint};
use super::signal::{Counters, Signal};
use crate::memory::pages::SharedPages;

pub(crate) struct Event {
    has_timing: bool,
    signal: Arc<Signal>,
    /// The latest recording, unless the event is shared between processes.
    latest: Mutex<Option<SyncPoint>>,
}

impl Event {
    pub(crate) fn new(flags: EventFlags) -> Result<Self> {
        let pages = (flags.is_exportable).then(|| SharedPages::create(size_of::<Counters>()));
        Self::with_pages(flags.has_timing, pages.transpose()?)
    }

    pub(crate) fn import(ticket: &Ticket) -> Result<Self> {
        Self::with_pages(false, Some(SharedPages::open(ticket)?))
    }

    fn with_pages(has_timing: bool, pages: Option<SharedPages>) -> Result<Self> {
        Ok(Self {
            has_timing,
            signal: Arc::new(Signal::new(pages)?),
            latest: Mutex::default(),
        })
    }

    /// Returns what another process needs to import the event, if it is shared.
    pub(crate) fn ticket(&self) -> Option<Ticket> {
        self.signal.pages.as_ref().map(SharedPages::ticket)
    }

    /// Queues a recording of the event after the queue's work so far.
    pub(crate) fn record(&self, queue: &Arc<Queue>) -> Result<()> {
        queue.push_implicit_waits()?;
        let push = |number| queue.push_signal(Arc::clone(&self.signal), number);
        if let Some(counters) = self.signal.counters() {
            let number = counters.recorded.fetch_add(1, Ordering::AcqRel) + 1;
            // Nobody may be left waiting for a recording that failed.
            return push(number).inspect_err(|_| self.signal.reach(number));
        }
        if self.has_timing {
            push(0)?;
        }
        *lock(&self.latest) = Some(queue.end());
        Ok(())
    }

    /// Returns the point of the latest recording, if there is anything to wait for.
    pub(crate) fn latest(&self) -> Option<SyncPoint> {
        let Some(counters) = self.signal.counters() else {
            return lock(&self.latest).clone();
        };
        let number = counters.recorded.load(Ordering::Acquire);
        Some(SyncPoint::Shared(Arc::clone(&self.signal), number))
    }

    /// Returns when a stream last reached the event, if it has timing.
    pub(crate) fn reached_at(&self) -> Option<Instant> {
        *lock(&self.signal.reached_at)
    }
}
