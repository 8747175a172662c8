//! The events by which a timeline's ticks are waited for.

use std::collections::VecDeque;

use super::Timeline;
use crate::backend::driver::{Driver, EventFlags, EventHandle};
use crate::error::Result;
use crate::sync::{Mutex, MutexGuard, lock, try_lock};

/// Past this many, an old marker is recorded anew. A later marker covers what it covered.
const MAX_MARKERS: usize = 128;

/// An event that completes no earlier than all work up to `tick`.
///
/// Events live as long as their timeline, and are only ever recorded again further along it. So a
/// copy of a marker stays true without the lock.
#[derive(Clone, Copy)]
pub(super) struct Marker {
    pub(super) tick: u64,
    pub(super) event: EventHandle,
}

pub(super) struct Markers {
    /// In order of tick.
    list: Mutex<VecDeque<Marker>>,
    /// The tick of the last. It is locked while one is recorded, which blocks on a full queue, and the
    /// list can be read meanwhile.
    recording: Mutex<Option<u64>>,
}

impl Markers {
    pub(super) fn new() -> Self {
        Self {
            list: Mutex::new(VecDeque::with_capacity(MAX_MARKERS)),
            recording: Mutex::default(),
        }
    }

    /// The first that covers the tick.
    pub(super) fn find(&self, tick: u64) -> Option<Marker> {
        let list = lock(&self.list);
        list.get(list.partition_point(|m| m.tick < tick)).copied()
    }

    /// That of the last, once any that is being recorded is there.
    pub(super) fn last_tick(&self) -> Option<u64> {
        *lock(&self.recording)
    }

    /// None while another thread looks through them.
    pub(super) fn try_list(&self) -> Option<MutexGuard<'_, VecDeque<Marker>>> {
        try_lock(&self.list)
    }

    pub(super) fn take_all(&self) -> VecDeque<Marker> {
        std::mem::take(&mut *lock(&self.list))
    }

    /// Records one if there is none for the tick, which is queued. None if it is known to be complete.
    pub(super) fn cover(&self, timeline: &Timeline, tick: u64) -> Result<Option<Marker>> {
        if let Some(marker) = self.find(tick) {
            return Ok(Some(marker));
        }
        let last = &mut lock(&self.recording);
        match self.find(tick) {
            _ if timeline.completed() >= tick => Ok(None),
            Some(marker) => Ok(Some(marker)),
            None => (timeline.context).call(|driver| self.record(timeline, driver, last).map(Some)),
        }
    }

    /// Records one behind all that is on the stream now, with a tick or not.
    pub(super) fn add(&self, timeline: &Timeline) -> Result<Marker> {
        let last = &mut lock(&self.recording);
        (timeline.context).call(|driver| self.record(timeline, driver, last))
    }

    /// `last` is what `recording` guards, so nobody else changes the list.
    fn record(
        &self,
        timeline: &Timeline,
        driver: &dyn Driver,
        last: &mut Option<u64>,
    ) -> Result<Marker> {
        let mut list = lock(&self.list);
        let is_full = list.len() == MAX_MARKERS;
        let is_front_pending = list.front().is_none_or(|m| m.tick > timeline.completed());
        if is_front_pending && !is_full {
            let event = driver.create_event(EventFlags::default())?;
            list.push_front(Marker { tick: 0, event });
        }
        // The oldest is left to complete, or a stream that is always far behind would seem stuck.
        let reused = usize::from(is_front_pending && is_full);
        let event = list[reused].event;
        drop(list);
        let tick = timeline.issued();
        // SAFETY: both handles live as long as the timeline.
        unsafe { driver.record_event(timeline.stream, event)? };
        let (marker, mut list) = (Marker { tick, event }, lock(&self.list));
        list.remove(reused);
        list.push_back(marker);
        *last = Some(tick);
        Ok(marker)
    }
}
