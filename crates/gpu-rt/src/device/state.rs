//! What all handles of one device share: its allocators, streams and compiler.

use std::sync::{Arc, Mutex, OnceLock};

use super::DeviceProperties;
use crate::alloc::{Arena, Pool};
use crate::backend::driver::{Driver, MemoryKind};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::order::{Timeline, Use, release_after};
use crate::process;
use crate::source::Compiler;
use crate::sync::lock;
use crate::transfer::{Snapshots, Staging};

pub(crate) struct DeviceState {
    pub(crate) context: &'static Context,
    pub(crate) properties: DeviceProperties,
    pub(crate) device_pool: &'static Pool,
    pub(crate) pinned_pool: &'static Pool,
    pub(crate) pinned: Arc<Arena>,
    pub(crate) staging: Staging,
    /// Every stream, dropped ones too: those are reused once idle, and destroyed by `trim`.
    streams: Mutex<Vec<Arc<StreamState>>>,
    compiler: OnceLock<Box<dyn Compiler>>,
}

pub(crate) struct StreamState {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) arena: Arc<Arena>,
    pub(crate) snapshots: Snapshots,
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
        let pool = |kind| &*Box::leak(Box::new(Pool::new(context, kind, limit)));
        let pinned_pool = pool(MemoryKind::Pinned);
        let pinned = pinned_pool.new_arena(None);
        Ok(Box::leak(Box::new(Self {
            context,
            properties,
            device_pool: pool(MemoryKind::Device),
            pinned_pool,
            staging: Staging::new(context, &pinned),
            pinned,
            streams: Mutex::default(),
            compiler: OnceLock::new(),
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
            .compiler(&self.properties.architecture)?;
        Ok(&**self.compiler.get_or_init(|| compiler))
    }

    pub(crate) fn new_stream(&self) -> Result<Arc<StreamState>> {
        self.context.check()?;
        if let Some(idle) = self
            .claim_dropped_streams()
            .into_iter()
            .find(|s| s.is_idle())
        {
            return Ok(idle);
        }
        let timeline = Timeline::new(self.context)?;
        let stream = Arc::new(StreamState {
            arena: self.device_pool.new_arena(Some(Arc::clone(&timeline))),
            snapshots: Snapshots::new(&self.pinned, &timeline),
            timeline,
        });
        lock(&self.streams).push(Arc::clone(&stream));
        Ok(stream)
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

    /// The last work of each stream that is not known to be idle.
    pub(crate) fn pending_work(&self) -> Vec<Use> {
        let streams = lock(&self.streams);
        streams
            .iter()
            .map(|s| s.timeline.latest())
            .filter(|work| !work.is_complete())
            .collect()
    }

    /// For what queued work uses without saying so, which spares launches the bookkeeping.
    pub(crate) fn release_after_pending_work(
        &self,
        free: impl FnMut(&dyn Driver) -> Result<()> + Send + 'static,
    ) {
        if process::is_forked() {
            return std::mem::forget(free);
        }
        release_after(self.context, self.pending_work(), free);
    }

    pub(super) fn trim(&self) {
        self.staging.release();
        let streams = lock(&self.streams).clone();
        streams
            .into_iter()
            .for_each(|stream| stream.snapshots.release());
        self.device_pool.trim();
        self.pinned_pool.trim();

        let mut unused = self.claim_dropped_streams();
        unused.retain(|stream| stream.arena.is_empty() && stream.is_idle());
        lock(&self.streams).retain(|stream| !unused.iter().any(|other| Arc::ptr_eq(stream, other)));
        drop(unused);
        self.context.reaper.drain();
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
