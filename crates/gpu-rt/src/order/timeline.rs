//! A vendor stream with a clock. Each piece of work gets a tick, and any tick can be waited for.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Release, release_after};
use crate::backend::driver::{Driver, EventFlags, EventHandle, StreamFlags, StreamHandle};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::hot_lock::HotLock;
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::sync::{Mutex, lock, poll_until, try_lock};

/// Past this many, an old marker is recorded anew. A later marker covers what it covered.
const MAX_MARKERS: usize = 128;
/// Past this many, the note of what has been waited for starts afresh, at the cost of a few waits.
const MAX_FOLLOWED: usize = 32;

/// A piece of work: a tick on a timeline.
#[derive(Clone)]
pub(crate) struct Use {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) tick: u64,
}

impl Use {
    /// Whether the work is already known to be complete. This makes no vendor call.
    #[inline]
    pub(crate) fn is_complete(&self) -> bool {
        self.timeline.completed() >= self.tick
    }

    /// Asks the device whether the work is complete.
    pub(crate) fn query(&self) -> Result<bool> {
        if !self.is_complete() {
            // Without a marker, work on a stream that is never idle would never be seen to end.
            self.timeline.marker_for(self.tick)?;
            self.timeline.poll()?;
        }
        Ok(self.is_complete())
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.timeline.wait_for(self.tick)
    }
}

/// An event that completes no earlier than all work up to `tick`.
///
/// Events live as long as their timeline, and are only ever recorded again further along it. So a
/// copy of a marker stays true without the lock.
#[derive(Clone, Copy)]
struct Marker {
    tick: u64,
    event: EventHandle,
}

pub(crate) struct Timeline {
    pub(crate) context: &'static Context,
    pub(crate) stream: StreamHandle,
    /// Others queue work on it too. Each of our uses is marked at once, so that none waits for theirs,
    /// and so that the stream is needed only during calls that queue work on it.
    pub(crate) is_borrowed: bool,
    release: Mutex<Option<Release>>,
    id: u64,
    /// Raised after the work is in the vendor's queue. An event that is recorded after reading
    /// this therefore covers every tick up to it, with no lock around the queue.
    issued: AtomicU64,
    completed: AtomicU64,
    /// In order of tick.
    markers: Mutex<VecDeque<Marker>>,
    /// For other timelines, by id, the latest tick that this one already waits for.
    followed: Mutex<Vec<(u64, u64)>>,
    panic: HotLock<Option<String>>,
}

impl Timeline {
    pub(crate) fn new(context: &'static Context, flags: StreamFlags) -> Result<Arc<Self>> {
        let stream = context.call(|driver| driver.create_stream(flags))?;
        let timeline = Self::over(context, stream, false);
        // SAFETY: nothing else holds the stream by then, and every backend lets its work finish.
        timeline.release_with(Box::new(move |driver| unsafe {
            driver.destroy_stream(stream)
        }));
        Ok(timeline)
    }

    /// The stream is live whenever work is queued here.
    pub(crate) fn borrowing(context: &'static Context, stream: StreamHandle) -> Arc<Self> {
        Self::over(context, stream, true)
    }

    /// Whether the stream is known to live as long as this does.
    pub(crate) fn keeps_stream(&self) -> bool {
        lock(&self.release).is_some()
    }

    /// Sets what runs after the last drop, unless that is set already.
    pub(crate) fn release_with(&self, release: Release) {
        let mut own = lock(&self.release);
        if own.is_none() {
            *own = Some(release);
        }
    }

    fn over(context: &'static Context, stream: StreamHandle, is_borrowed: bool) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            context,
            stream,
            is_borrowed,
            release: Mutex::new(None),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            issued: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            markers: Mutex::new(VecDeque::with_capacity(MAX_MARKERS)),
            followed: Mutex::new(Vec::with_capacity(MAX_FOLLOWED)),
            panic: HotLock::default(),
        })
    }

    pub(crate) fn note_panic(&self, message: String) {
        self.panic.lock().get_or_insert(message);
    }

    /// Fails, once, if a callback has panicked since the last time.
    pub(crate) fn report_panic(&self) -> Result<()> {
        let message = self
            .panic
            .lock()
            .take()
            .map(|panic| format!("a callback panicked: {panic}"));
        message.map_or(Ok(()), |message| {
            Err(Error::new(ErrorKind::Callback, message))
        })
    }

    /// Gives a tick to work that has just been queued.
    #[inline]
    pub(crate) fn advance(&self) -> u64 {
        self.issued.fetch_add(1, Ordering::AcqRel) + 1
    }

    /// Like [`advance`](Self::advance), for work outside any operation, which would mark it if need be.
    pub(crate) fn advance_alone(&self) -> u64 {
        let tick = self.advance();
        if self.is_borrowed {
            self.mark();
        }
        tick
    }

    #[inline]
    pub(crate) fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    pub(crate) fn at(self: &Arc<Self>, tick: u64) -> Use {
        let timeline = Arc::clone(self);
        Use { timeline, tick }
    }

    /// All work so far.
    pub(crate) fn latest(self: &Arc<Self>) -> Use {
        self.at(self.issued())
    }

    fn issued(&self) -> u64 {
        self.issued.load(Ordering::Acquire)
    }

    /// Notes that the work up to `tick` has been seen to be complete.
    pub(crate) fn reach(&self, tick: u64) {
        self.completed.fetch_max(tick, Ordering::AcqRel);
    }

    /// Records an event now, so that waiting for the work so far will not wait for later work too.
    pub(crate) fn mark(&self) {
        // On failure, whoever waits records one then. A borrowed stream may be gone by that time.
        if self.marker_for(self.issued()).is_err() && self.is_borrowed {
            let _ = self.drain();
        }
    }

    /// Puts later work behind the work so far, even if the handle has come to mean a new stream.
    pub(crate) fn resume(&self) -> Result<()> {
        // A call that failed may have left a wait which no tick covers.
        lock(&self.followed).clear();
        let Some(marker) = self.marker_for(self.issued())? else {
            return Ok(());
        };
        // SAFETY: both handles are live.
        let wait = |driver: &dyn Driver| unsafe { driver.enqueue_wait(self.stream, marker.event) };
        self.without_crossing(|| self.context.call(wait))
    }

    /// None if the tick is known to be complete.
    fn marker_for(&self, tick: u64) -> Result<Option<Marker>> {
        let mut markers = lock(&self.markers);
        if self.completed() >= tick {
            return Ok(None);
        }
        if let Some(&marker) = markers.get(markers.partition_point(|m| m.tick < tick)) {
            return Ok(Some(marker));
        }
        self.context.call(|driver| {
            let is_full = markers.len() == MAX_MARKERS;
            let is_front_pending = markers.front().is_none_or(|m| m.tick > self.completed());
            if is_front_pending && !is_full {
                let event = driver.create_event(EventFlags::default())?;
                markers.push_front(Marker { tick: 0, event });
            }
            // The oldest is left to complete, or a stream that is always far behind would seem stuck.
            let reused = usize::from(is_front_pending && is_full);
            let marker = Marker {
                tick: self.issued(),
                event: markers[reused].event,
            };
            // SAFETY: both handles live as long as `self`.
            unsafe { driver.record_event(self.stream, marker.event)? };
            markers.remove(reused);
            markers.push_back(marker);
            Ok(Some(marker))
        })
    }

    /// Makes later work on this timeline wait, on the device, for a tick of `other`.
    pub(crate) fn follow(&self, other: &Self, tick: u64) -> Result<()> {
        if other.id == self.id || other.completed() >= tick {
            return Ok(());
        }
        let mut followed = lock(&self.followed);
        if followed.iter().any(|&(id, t)| id == other.id && t >= tick) {
            return Ok(());
        }
        other.context.check()?;
        let Some(marker) = other.marker_for(tick)? else {
            return Ok(());
        };
        // SAFETY: each handle lives as long as its timeline.
        let wait = |driver: &dyn Driver| unsafe { driver.enqueue_wait(self.stream, marker.event) };
        self.context.call(wait)?;
        followed.retain(|&(id, _)| id != other.id);
        if followed.len() == MAX_FOLLOWED {
            followed.clear();
        }
        followed.push((other.id, marker.tick));
        Ok(())
    }

    /// Runs `enqueue`, which may queue a graph or a wait, while no other thread queues either here.
    ///
    /// NVIDIA's driver can lose a wait that meets a graph's launch on the same stream.
    pub(crate) fn without_crossing<R>(&self, enqueue: impl FnOnce() -> R) -> R {
        let _alone = lock(&self.followed);
        enqueue()
    }

    /// Blocks the host until `tick` is complete.
    pub(crate) fn wait_for(&self, tick: u64) -> Result<()> {
        if self.completed() < tick
            && let Some(marker) = self.marker_for(tick)?
        {
            if self.context.quirks.polls_events {
                // On a busy stream, the marker would be moved on each time that it completes.
                return poll_until(|| self.poll().map(|()| self.completed() >= tick));
            }
            self.context
                // SAFETY: the event lives as long as `self`.
                .call(|driver| unsafe { driver.wait_for_event(marker.event) })?;
            self.reach(marker.tick);
        }
        Ok(())
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.drain().and_then(|()| self.report_panic())
    }

    fn drain(&self) -> Result<()> {
        self.context.check()?;
        // SAFETY: the stream lives as long as `self`.
        let wait = |driver: &dyn Driver| unsafe { driver.wait_for_stream(self.stream) };
        let tick = self.issued();
        let is_marked = || lock(&self.markers).back().is_some_and(|m| m.tick == tick);
        let was_marked = is_marked();
        self.context.call(wait)?;
        self.reach(tick);
        // A marker that another thread recorded meanwhile would leave the stream looking busy.
        if !was_marked && self.issued() == tick && is_marked() {
            self.context.call(wait)?;
        }
        Ok(())
    }

    /// Learns how far the device has come, without waiting or queueing anything.
    pub(crate) fn poll(&self) -> Result<()> {
        let (known, issued) = (self.completed(), self.issued());
        if known >= issued {
            return Ok(());
        }
        self.context.call(|driver| {
            // Its holder may be blocked on a full queue.
            let markers = try_lock(&self.markers);
            for marker in markers
                .iter()
                .flat_map(|m| m.iter())
                .filter(|m| m.tick > known)
            {
                // SAFETY: the event lives as long as `self`.
                if !unsafe { driver.is_event_complete(marker.event)? } {
                    return Ok(());
                }
                self.reach(marker.tick);
            }
            let may_ask = !self.is_borrowed && self.completed() < issued;
            // SAFETY: a stream of our own lives as long as `self`.
            if may_ask && unsafe { driver.is_stream_idle(self.stream)? } {
                self.reach(issued);
            }
            Ok(())
        })
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        let release = lock(&self.release).take();
        let markers = std::mem::take(&mut *lock(&self.markers));
        release_after(self.context, None, move |driver| {
            // SAFETY: nothing else holds the events, and every backend keeps one that work still needs.
            let events = markers
                .iter()
                .map(|m| unsafe { driver.destroy_event(m.event) });
            let stream = release.into_iter().map(|release| release(driver));
            events.chain(stream).fold(Ok(()), Result::and)
        });
    }
}
