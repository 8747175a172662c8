//! What all handles of one device share: its allocators, streams and compiler.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use super::DeviceProperties;
use super::event::VendorEvent;
use crate::access::Owner;
use crate::alloc::{Allocation, Arena, Pool, Residence};
use crate::backend::driver::{Driver, PoolHandle, StreamFlags, StreamHandle, Supply};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::order::{Release, Timeline, Use, release_after};
use crate::source::Compiler;
use crate::sync::lock;
use crate::transfer::{Snapshots, Staging};
use crate::{exit, process, trace};

pub(crate) struct DeviceState {
    pub(crate) context: &'static Context,
    pub(crate) properties: DeviceProperties,
    pub(crate) device_pool: &'static Pool,
    pub(crate) pinned_pool: &'static Pool,
    pub(crate) pinned: &'static Arena,
    pub(crate) staging: Staging,
    /// Every stream, dropped ones too: those are reused once idle, and destroyed by `trim`.
    streams: Mutex<Vec<Arc<StreamState>>>,
    first_stream: OnceLock<()>,
    /// Held while another library's stream is looked up, added or retired, so that each has one timeline.
    borrowing: Mutex<()>,
    /// What is no longer in use, and may be dropped only on a thread of the user's.
    pub(crate) returns: Mutex<Vec<Owner>>,
    legacy: OnceLock<Arc<StreamState>>,
    compiler: OnceLock<Box<dyn Compiler>>,
    /// The vendor's current pool, if we chose it, which must then be kept.
    pub(crate) chosen_pool: Mutex<Option<(PoolHandle, Option<Owner>)>>,
    /// Dropped pools, emptied. Destroying one can crash CUDA's driver (580) in another thread's wait.
    pub(crate) spare_pools: Mutex<Vec<PoolHandle>>,
}

/// Runs its closure in the background, after all work that is pending on the device at its drop.
pub(crate) struct ReleaseOnDrop(&'static DeviceState, Option<Release>);

impl Drop for ReleaseOnDrop {
    fn drop(&mut self) {
        match self.1.take() {
            Some(free) if !process::is_forked() => {
                let pending = self
                    .0
                    .latest_work()
                    .into_iter()
                    .filter(|work| !work.is_complete());
                release_after(self.0.context, pending, free);
            }
            leaked => std::mem::forget(leaked),
        }
    }
}

pub(crate) struct StreamState {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) arena: &'static Arena,
    pub(crate) snapshots: Snapshots,
    pub(crate) flags: StreamFlags,
    /// On other devices, for their parts of this stream's relayed copies.
    pub(crate) deputies: Mutex<Vec<Arc<Timeline>>>,
    /// For a borrowed stream, the one of ours that frees its buffers from pools.
    pub(crate) understudy: OnceLock<Arc<StreamState>>,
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

impl DeviceState {
    /// Devices live as long as the process, as the vendors' primary contexts do.
    pub(super) fn leak(driver: &'static dyn Driver, ordinal: usize) -> Result<&'static Self> {
        let limit = cache_limit()?;
        let properties = DeviceProperties::query(driver, ordinal)?;
        let context = &*Box::leak(Box::new(Context::new(driver, ordinal)));
        let device_bytes = properties.total_memory;
        let pool = |kind| &*Box::leak(Box::new(Pool::new(context, kind, device_bytes, limit)));
        let pinned_pool = pool(Supply::Pinned);
        let pinned = pinned_pool.open_arena(None);
        Ok(Box::leak(Box::new(Self {
            context,
            properties,
            device_pool: pool(Supply::Device),
            pinned_pool,
            staging: Staging::new(context, pinned),
            pinned,
            streams: Mutex::default(),
            first_stream: OnceLock::new(),
            borrowing: Mutex::default(),
            returns: Mutex::default(),
            legacy: OnceLock::new(),
            compiler: OnceLock::new(),
            chosen_pool: Mutex::default(),
            spare_pools: Mutex::default(),
        })))
    }

    /// A failure is not kept, so installing a compiler helps a program that is already running.
    pub(crate) fn compiler(&self) -> Result<&dyn Compiler> {
        if let Some(compiler) = self.compiler.get() {
            return Ok(&**compiler);
        }
        let compiler = self
            .context
            .driver
            .compiler(self.context.ordinal, &self.properties.architecture)?;
        Ok(&**self.compiler.get_or_init(|| compiler))
    }

    pub(crate) fn new_stream(&self, flags: StreamFlags) -> Result<Arc<StreamState>> {
        self.context.check()?;
        let mut dropped = self.claim_dropped_streams().into_iter();
        let suits = |stream: &StreamState| stream.flags == flags && !stream.timeline.is_borrowed;
        if let Some(idle) = dropped.find(|stream| suits(stream) && stream.is_idle()) {
            // That was its last owner's to hear.
            let _ = idle.timeline.report_panic();
            return Ok(idle);
        }
        Ok(self.add_stream(Timeline::new(self.context, flags)?, flags))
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
        let streams = lock(&self.streams);
        (streams.iter())
            .find(|stream| stream.timeline.stream == handle && suits(stream))
            .cloned()
    }

    fn add_stream(&self, timeline: Arc<Timeline>, flags: StreamFlags) -> Arc<StreamState> {
        let stream = Arc::new(StreamState {
            arena: self.device_pool.open_arena(Some(&timeline)),
            snapshots: Snapshots::new(self.pinned, &timeline),
            timeline,
            flags,
            deputies: Mutex::default(),
            understudy: OnceLock::new(),
            awaited_event: Mutex::default(),
            last_wait_was_short: AtomicBool::new(false),
        });
        // The vendor's runtime has now started in full.
        self.first_stream.get_or_init(exit::watch);
        lock(&self.streams).push(Arc::clone(&stream));
        stream
    }

    /// Nobody else can claim them while the result lives.
    fn claim_dropped_streams(&self) -> Vec<Arc<StreamState>> {
        let streams = lock(&self.streams);
        streams
            .iter()
            .filter(|stream| Arc::strong_count(stream) == 1)
            .cloned()
            .collect()
    }

    /// The caller holds `borrowing`.
    fn retire_dropped_streams(&self, may_go: impl Fn(&StreamState) -> bool) {
        let mut unused = self.claim_dropped_streams();
        unused.retain(|stream| may_go(stream) && stream.arena.is_empty() && stream.is_idle());
        lock(&self.streams).retain(|stream| !unused.iter().any(|other| Arc::ptr_eq(stream, other)));
    }

    /// No lock may be held.
    pub(crate) fn drop_returns(&self) {
        let returns = std::mem::take(&mut *lock(&self.returns));
        drop(returns);
    }

    /// The last work of each stream.
    pub(crate) fn latest_work(&self) -> Vec<Use> {
        lock(&self.streams)
            .iter()
            .map(|stream| stream.timeline.latest())
            .collect()
    }

    /// For what queued work uses without saying so, which spares launches the bookkeeping.
    pub(crate) fn release_on_drop(
        &'static self,
        free: impl FnOnce(&dyn Driver) -> Result<()> + Send + Sync + 'static,
    ) -> ReleaseOnDrop {
        ReleaseOnDrop(self, Some(Box::new(free)))
    }

    /// Makes calls that take memory which is not cached. If there is none, releases the caches first.
    pub(crate) fn obtain<R>(&self, ask: impl Fn(&dyn Driver) -> Result<R>) -> Result<R> {
        self.context.call(&ask).or_else(|error| {
            self.make_room_after(error)?;
            (self.context.call(&ask)).map_err(|error| error.prefixed(self.context))
        })
    }

    /// Releases the caches if memory was lacking, and gives any other error back. No lock may be held.
    #[cold]
    pub(crate) fn make_room_after(&self, error: Error) -> Result<()> {
        if error.kind() != ErrorKind::OutOfMemory {
            return Err(error);
        }
        trace::event!(WARN, device = %self.context, %error, "releasing the caches");
        self.trim();
        Ok(())
    }

    /// One allocation of the vendor's, uninitialised.
    pub(crate) fn allocate_uncached(
        &self,
        supply: Supply,
        bytes: usize,
    ) -> Result<Arc<Allocation>> {
        if bytes == 0 {
            self.context.check()?;
            return Ok(Allocation::empty(self.context, Residence::of(supply, 0)));
        }
        let address = self.obtain(|driver| driver.allocate_memory(supply, bytes))?;
        // SAFETY: it is freed once, when nothing uses it.
        let free = move |driver: &dyn Driver| unsafe { driver.free_memory(supply, address) };
        Ok(Allocation::owning(
            self.context,
            Residence::of(supply, address),
            (address, bytes),
            free,
        ))
    }

    /// Trims it if it has streams, and all of them are dropped and idle.
    pub(super) fn trim_if_abandoned(&self) {
        let dropped = self.claim_dropped_streams();
        let is_abandoned = (1..=dropped.len()).contains(&lock(&self.streams).len())
            && dropped.iter().all(|stream| stream.is_idle());
        drop(dropped);
        if is_abandoned {
            self.trim();
        }
    }

    pub(super) fn trim(&self) {
        // What is released in the background may let go of cached memory.
        self.context.reaper.drain();
        self.staging.release();
        let streams = lock(&self.streams).clone();
        streams
            .into_iter()
            .for_each(|stream| stream.snapshots.release());
        self.device_pool.trim();
        self.pinned_pool.trim();
        let alone = lock(&self.borrowing);
        // First, since each lets its understudy go.
        self.retire_dropped_streams(|stream| stream.timeline.is_borrowed);
        self.retire_dropped_streams(|_| true);
        drop(alone);
        // An event's release may be what lets its stream go.
        (0..2).for_each(|_| self.context.reaper.drain());
    }
}

fn cache_limit() -> Result<Option<usize>> {
    let setting = std::env::var_os("GPU_RT_MEMORY_CACHE").unwrap_or_default();
    match setting.to_string_lossy().trim() {
        "" | "on" => Ok(None),
        "off" => Ok(Some(0)),
        bytes => bytes.parse().map(Some).map_err(|_| {
            Error::invalid(format!(
                "GPU_RT_MEMORY_CACHE is {bytes:?}; use on, off or a number of bytes"
            ))
        }),
    }
}
