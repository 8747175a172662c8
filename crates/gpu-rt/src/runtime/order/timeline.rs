//! A vendor stream with a clock. Each piece of work gets a tick, and any tick can be waited for.

use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, StreamFlags, StreamHandle};
use gpu_rt_hal::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use gpu_rt_hal::sync::{Mutex, lock, poll_until};
use gpu_rt_hal::{Error, Result};
use smallvec::SmallVec;

use super::fences::{Fence, Fences};
use super::submit_lock::MAX_FOLLOWED;
use super::{Release, release_after};
use crate::runtime::context::Context;
use crate::runtime::hot_lock::HotLock;
use crate::runtime::reaper::Kind;

/// A piece of work: a tick on a timeline.
#[derive(Clone)]
pub(crate) struct Use {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) seq: u64,
}

pub(crate) type Uses = SmallVec<[Use; 1]>;

impl Use {
    /// Whether the work is already known to be complete. This makes no vendor call.
    #[inline]
    pub(crate) fn is_complete(&self) -> bool {
        self.timeline.completed() >= self.seq
    }

    /// Whether it is known to touch memory no more: it is complete, or its device is lost and has stopped.
    #[inline]
    pub(crate) fn is_over(&self) -> bool {
        self.is_complete() || self.timeline.context.has_stopped() == Some(true)
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.timeline.wait_for(self.seq)
    }
}

/// Adds work to a list that has the latest of each timeline, unless that is complete.
pub(crate) fn note_latest(uses: &mut Uses, timeline: &Arc<Timeline>, seq: u64) {
    match uses.iter_mut().find(|u| Arc::ptr_eq(&u.timeline, timeline)) {
        Some(known) => known.seq = known.seq.max(seq),
        None => {
            uses.push(timeline.at(seq));
            uses.retain(|work| !work.is_complete());
        }
    }
}

pub(crate) struct Timeline {
    pub(crate) context: &'static Context,
    pub(crate) stream: StreamHandle,
    /// Others queue work on it too. Each of our uses is marked at once, so that none waits for theirs,
    /// and so that the stream is needed only during calls that queue work on it.
    pub(crate) is_borrowed: bool,
    release: Mutex<Option<Release>>,
    pub(super) id: u64,
    /// Raised after the work is in the vendor's queue. An event that is recorded after reading
    /// this therefore covers every tick up to it, with no need for a turn.
    pub(super) issued: AtomicU64,
    completed: AtomicU64,
    pub(super) fences: Fences,
    /// Asks whoever has the turn to record a marker, for a thread that must not block on the queue.
    pub(super) wants_fence: AtomicBool,
    /// For other timelines, by id, the latest tick that this one already waits for. Its lock is the turn.
    pub(super) followed: HotLock<Vec<(u64, u64)>>,
    /// Its bit among an allocation's standing readers, or zero while it has none.
    pub(super) reader_bit: AtomicU64,
    failure: HotLock<Option<Error>>,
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
        // The standard type, since the interleaving tests' threads cannot share one of shuttle's.
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Arc::new(Self {
            context,
            stream,
            is_borrowed,
            release: Mutex::new(None),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            issued: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            fences: Fences::new(),
            wants_fence: AtomicBool::new(false),
            followed: HotLock::new(Vec::with_capacity(MAX_FOLLOWED)),
            reader_bit: AtomicU64::new(0),
            failure: HotLock::default(),
        })
    }

    /// Keeps a callback's failure for the next wait.
    pub(crate) fn note_failure(&self, error: Error) {
        self.failure.lock().get_or_insert(error);
    }

    /// Fails, once, if a callback has failed since the last time.
    pub(crate) fn report_panic(&self) -> Result<()> {
        self.failure.lock().take().map_or(Ok(()), Err)
    }

    #[inline]
    pub(crate) fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    pub(crate) fn at(self: &Arc<Self>, seq: u64) -> Use {
        let timeline = Arc::clone(self);
        Use { timeline, seq }
    }

    /// All work so far.
    pub(crate) fn latest(self: &Arc<Self>) -> Use {
        self.at(self.issued())
    }

    pub(crate) fn issued(&self) -> u64 {
        self.issued.load(Ordering::Acquire)
    }

    /// Notes that the work up to `seq` has been seen to be complete.
    pub(crate) fn reach(&self, seq: u64) {
        self.completed.fetch_max(seq, Ordering::AcqRel);
    }

    /// Records an event now, so that waiting for the work so far will not wait for later work too.
    pub(crate) fn record_fence(&self) {
        self.wants_fence.store(false, Ordering::Relaxed);
        // On failure, whoever waits records one then. A borrowed stream may be gone by that time.
        if self.fence_for(self.issued()).is_err() && self.is_borrowed {
            let _ = self.drain();
        }
    }

    /// None if the tick is known to be complete.
    pub(super) fn fence_for(&self, seq: u64) -> Result<Option<Fence>> {
        if self.completed() >= seq {
            return Ok(None);
        }
        if self.issued() < seq {
            // Another thread is queueing it.
            poll_until(|| self.context.check().map(|()| self.issued() >= seq))?;
        }
        self.fences.cover(self, seq)
    }

    /// Polls in the background, and sees to it that a later poll can tell when `seq` is complete.
    pub(crate) fn query(&self, seq: u64) -> Result<()> {
        self.poll_in_background()?;
        // Without a marker, work on a stream that is never idle would never be seen to end.
        if self.completed() < seq && self.fences.find(seq).is_none() {
            match self.try_submit_lock() {
                Some(_submit_lock) => drop(self.fence_for(seq)?),
                None => self.wants_fence.store(true, Ordering::Relaxed),
            }
        }
        Ok(())
    }

    /// Blocks the host until `seq` is complete.
    pub(crate) fn wait_for(&self, seq: u64) -> Result<()> {
        if self.completed() < seq
            && let Some(fence) = self.fence_for(seq)?
        {
            if self.context.quirks.polls_events {
                // On a busy stream, the marker would be moved on each time that it completes.
                return poll_until(|| self.poll().map(|()| self.completed() >= seq));
            }
            self.context
                // SAFETY: the event lives as long as `self`.
                .call(|driver| unsafe { driver.wait_for_event(fence.event) })?;
            self.reach(fence.seq);
        }
        Ok(())
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.drain().and_then(|()| self.report_panic())
    }

    /// Waits for all that is on the stream, with a tick or not.
    pub(crate) fn drain(&self) -> Result<()> {
        self.context.check()?;
        // SAFETY: the stream lives as long as `self`.
        let wait = |driver: &dyn Backend| unsafe { driver.wait_for_stream(self.stream) };
        let seq = self.issued();
        let is_fenced = || self.fences.last_seq() == Some(seq);
        let was_fenced = is_fenced();
        self.context.call(wait)?;
        self.reach(seq);
        // A marker that another thread recorded meanwhile would leave the stream looking busy.
        if !was_fenced && self.issued() == seq && is_fenced() {
            self.context.call(wait)?;
        }
        Ok(())
    }

    /// Like [`poll`](Self::poll), from a background thread, whose calls must not disturb others' captures.
    pub(crate) fn poll_in_background(&self) -> Result<()> {
        let _ = self.context.call(|driver| driver.ignore_other_captures());
        self.context.check().and_then(|()| self.poll())
    }

    /// Learns how far the device has come, without waiting or queueing anything.
    pub(crate) fn poll(&self) -> Result<()> {
        let (known, issued) = (self.completed(), self.issued());
        if known >= issued {
            return Ok(());
        }
        self.context.call(|driver| {
            let fences = self.fences.try_list();
            for fence in fences
                .iter()
                .flat_map(|m| m.iter())
                .filter(|m| m.seq > known)
            {
                // SAFETY: the event lives as long as `self`.
                if !unsafe { driver.is_event_complete(fence.event)? } {
                    return Ok(());
                }
                self.reach(fence.seq);
            }
            drop(fences);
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
        let own_bit = self.reader_bit.load(Ordering::Relaxed);
        (self.context.reader_bits).fetch_and(!own_bit, Ordering::Relaxed);
        let release = lock(&self.release).take();
        let fences = self.fences.take_all();
        release_after(self.context, Kind::Handle, None, move |driver| {
            // SAFETY: nothing else holds the events, and every backend keeps one that work still needs.
            let events = fences
                .iter()
                .map(|m| unsafe { driver.destroy_event(m.event) });
            let stream = release.into_iter().map(|release| release(driver));
            events.chain(stream).fold(Ok(()), Result::and)
        });
    }
}
