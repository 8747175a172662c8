//! A device's streams. Dropped ones are reused once idle, and destroyed by `trim`.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use gpu_rt_hal::backend::{StreamFlags, StreamHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, Result, exit};

use super::callbacks::PendingCallbacks;
use super::event::VendorEvent;
use crate::runtime::alloc::{Arena, Pool};
use crate::runtime::context::Context;
use crate::runtime::order::{Timeline, Uses};
use crate::runtime::transfer::Snapshots;

/// How many dropped streams are asked whether they are idle, before a new one is made.
const MAX_PROBES: usize = 8;

pub(crate) struct Streams {
    context: &'static Context,
    device_pool: &'static Pool,
    snapshot_arenas: [&'static Arena; 2],
    /// Dropped ones too. Those that were asked longest ago come first.
    all: Mutex<Vec<Arc<StreamState>>>,
    first: OnceLock<()>,
    /// Held while another library's stream is looked up, added or retired, so that each has one timeline.
    borrowing: Mutex<()>,
    legacy: OnceLock<Arc<StreamState>>,
    /// A callback's failure that its stream never reported, for the next wait for the device.
    unreported: Mutex<Option<Error>>,
}

pub(crate) struct StreamState {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) arena: &'static Arena,
    pub(crate) snapshots: Snapshots,
    pub(crate) callbacks: Arc<PendingCallbacks>,
    pub(crate) flags: StreamFlags,
    /// Up to this tick it may be behind work whose memory is not known: an event's, or another library's.
    pub(crate) unseen_until: AtomicU64,
    /// On other devices, for their parts of this stream's relayed copies.
    pub(crate) peer_timelines: Mutex<Vec<Arc<Timeline>>>,
    /// For a borrowed stream, the one of ours that frees its buffers from pools.
    pub(crate) stream_for_frees: OnceLock<Arc<StreamState>>,
    /// That of its latest future, for the next to use again.
    pub(crate) awaited_event: Mutex<Option<Arc<VendorEvent>>>,
    pub(crate) last_wait_was_short: AtomicBool,
}

impl Drop for StreamState {
    fn drop(&mut self) {
        self.arena.close();
    }
}

impl StreamState {
    fn is_idle(&self) -> bool {
        self.timeline.poll().is_ok() && self.timeline.latest().is_complete()
    }
}

impl Streams {
    pub(super) fn new(
        context: &'static Context,
        device_pool: &'static Pool,
        snapshot_arenas: [&'static Arena; 2],
    ) -> Self {
        Self {
            context,
            device_pool,
            snapshot_arenas,
            all: Mutex::default(),
            first: OnceLock::new(),
            borrowing: Mutex::default(),
            legacy: OnceLock::new(),
            unreported: Mutex::default(),
        }
    }

    pub(crate) fn new_stream(&self, flags: StreamFlags) -> Result<Arc<StreamState>> {
        self.context.check()?;
        let mut busy = Vec::new();
        while busy.len() < MAX_PROBES
            && let Some(dropped) = self.claim_dropped_stream(flags)
        {
            if dropped.is_idle() {
                self.take_unreported_of(&dropped);
                return Ok(dropped);
            }
            busy.push(dropped);
        }
        drop(busy);
        Ok(self.add_stream(Timeline::new(self.context, flags)?, flags))
    }

    /// Nobody else can claim it while the result lives. One that is known to be idle comes first.
    fn claim_dropped_stream(&self, flags: StreamFlags) -> Option<Arc<StreamState>> {
        let mut streams = lock(&self.all);
        let suits = |stream: &Arc<StreamState>| {
            Arc::strong_count(stream) == 1 && stream.flags == flags && !stream.timeline.is_borrowed
        };
        let is_idle = |timeline: &Timeline| timeline.completed() >= timeline.issued();
        let idle = (streams.iter()).position(|stream| suits(stream) && is_idle(&stream.timeline));
        let index = idle.or_else(|| streams.iter().position(suits))?;
        streams[index..].rotate_left(1);
        streams.last().cloned()
    }

    /// Its next owner must not hear of its last owner's callbacks.
    fn take_unreported_of(&self, stream: &StreamState) {
        if let Err(failure) = stream.timeline.report_panic() {
            lock(&self.unreported).get_or_insert(failure);
        }
    }

    pub(crate) fn legacy_stream(&self) -> Result<Arc<StreamState>> {
        self.context.check()?;
        if let Some(legacy) = self.legacy.get() {
            return Ok(Arc::clone(legacy));
        }
        let handle = self.context.call(|driver| Ok(driver.legacy_stream()))?;
        let timeline = Timeline::borrowing(self.context, handle);
        // It lives as long as the process.
        timeline.release_with(Box::new(|_| Ok(())));
        let flags = StreamFlags {
            is_blocking: true,
            ..StreamFlags::default()
        };
        Ok(Arc::clone(
            self.legacy.get_or_init(|| self.add_stream(timeline, flags)),
        ))
    }

    /// One that we made, or the legacy one.
    pub(crate) fn own_stream(&self, handle: StreamHandle) -> Option<Arc<StreamState>> {
        let legacy = self
            .legacy
            .get()
            .filter(|legacy| legacy.timeline.stream == handle);
        (legacy.cloned())
            .or_else(|| self.find_stream(handle, |stream| !stream.timeline.is_borrowed))
    }

    /// Another library's, which keeps its timeline and its cached memory from one loan to the next.
    pub(crate) fn borrow_stream(
        &self,
        handle: StreamHandle,
        flags: StreamFlags,
    ) -> Result<Arc<StreamState>> {
        let alone = lock(&self.borrowing);
        if let Some(known) = self.find_stream(handle, |stream| stream.flags == flags) {
            // This may wait for the stream's turn, which foreign work that borrows a stream holds.
            drop(alone);
            return known.timeline.resume().map(|()| known);
        }
        self.retire_dropped_streams(|stream| stream.timeline.is_borrowed);
        Ok(self.add_stream(Timeline::borrowing(self.context, handle), flags))
    }

    fn find_stream(
        &self,
        handle: StreamHandle,
        suits: impl Fn(&StreamState) -> bool,
    ) -> Option<Arc<StreamState>> {
        let streams = lock(&self.all);
        (streams.iter())
            .find(|stream| stream.timeline.stream == handle && suits(stream))
            .cloned()
    }

    fn add_stream(&self, timeline: Arc<Timeline>, flags: StreamFlags) -> Arc<StreamState> {
        let has_company = timeline.is_borrowed || flags.is_blocking;
        let unseen_until = if has_company { u64::MAX } else { 0 };
        let stream = Arc::new(StreamState {
            arena: self.device_pool.open_arena(Some(&timeline)),
            snapshots: Snapshots::new(self.snapshot_arenas, &timeline),
            callbacks: Arc::default(),
            unseen_until: AtomicU64::new(unseen_until),
            timeline,
            flags,
            peer_timelines: Mutex::default(),
            stream_for_frees: OnceLock::new(),
            awaited_event: Mutex::default(),
            last_wait_was_short: AtomicBool::new(false),
        });
        // The vendor's runtime has now started in full.
        self.first.get_or_init(exit::watch);
        lock(&self.all).push(Arc::clone(&stream));
        stream
    }

    /// Nobody else can claim them while the result lives.
    fn claim_dropped_streams(&self, suits: impl Fn(&StreamState) -> bool) -> Vec<Arc<StreamState>> {
        let streams = lock(&self.all);
        let dropped = streams.iter().filter(|s| Arc::strong_count(s) == 1);
        dropped.filter(|stream| suits(stream)).cloned().collect()
    }

    /// The caller holds `borrowing`.
    fn retire_dropped_streams(&self, may_go: impl Fn(&StreamState) -> bool) {
        let mut unused = self.claim_dropped_streams(may_go);
        unused.retain(|stream| stream.arena.is_empty() && stream.is_idle());
        (unused.iter()).for_each(|stream| self.take_unreported_of(stream));
        lock(&self.all).retain(|stream| !unused.iter().any(|u| Arc::ptr_eq(stream, u)));
    }

    pub(super) fn destroy_dropped_streams(&self) {
        let _alone = lock(&self.borrowing);
        // First, since each lets its understudy go.
        self.retire_dropped_streams(|stream| stream.timeline.is_borrowed);
        self.retire_dropped_streams(|_| true);
    }

    pub(super) fn release_snapshots(&self) {
        let streams = lock(&self.all).clone();
        (streams.into_iter()).for_each(|stream| stream.snapshots.release());
    }

    /// Whether it has streams, and all of them are dropped and idle.
    pub(super) fn is_abandoned(&self) -> bool {
        let dropped = self.claim_dropped_streams(|_| true);
        (1..=dropped.len()).contains(&lock(&self.all).len())
            && dropped.iter().all(|stream| stream.is_idle())
    }

    /// The last work of each stream.
    pub(crate) fn latest_work(&self) -> Uses {
        let streams = lock(&self.all);
        streams.iter().map(|s| s.timeline.latest()).collect()
    }

    /// Waits for each stream, since the vendor's own call would break other threads' captures.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // Another library's may be gone, or in that library's capture, unless we keep it and use it.
        let is_ours = |stream: &Arc<StreamState>| {
            !stream.timeline.is_borrowed
                || stream.timeline.keeps_stream() && Arc::strong_count(stream) > 1
        };
        let streams: Vec<_> = (lock(&self.all).iter())
            .map(|stream| (stream.timeline.latest(), is_ours(stream)))
            .collect();
        let mut heard = Ok(());
        for (work, is_ours) in streams {
            match is_ours {
                true => work.timeline.drain()?,
                false => work.wait()?,
            }
            heard = heard.and_then(|()| work.timeline.report_panic());
        }
        heard?;
        lock(&self.unreported).take().map_or(Ok(()), Err)
    }
}
