//! One kind of memory of one device: getting it from the vendor, and giving it back.

use std::sync::Arc;

use gpu_rt_hal::MemoryKind;
use gpu_rt_hal::sync::atomic::AtomicUsize;
use gpu_rt_hal::sync::atomic::Ordering::Relaxed;
use gpu_rt_hal::sync::{Mutex, lock};

use super::arena::Arena;
use super::growth_stats::GrowthStats;
use crate::runtime::context::Context;
use crate::runtime::order::{Timeline, after, release_after};
use crate::runtime::reaper::{Kind, Progress};

const NO_LIMIT: usize = usize::MAX;

/// What an allocator holds. Sizes are rounded up to 512 bytes while the cache is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Bytes in live buffers, in graphs, and in the library's own transfer buffers.
    pub used_bytes: usize,
    /// Bytes taken from the vendor: those in use, those cached for reuse, and those that queued work
    /// keeps from going back.
    pub reserved_bytes: usize,
    /// The most that was ever in use and cached, or was reported as reserved.
    pub peak_reserved_bytes: usize,
    /// How many times the vendor has been asked for memory and has given it.
    pub vendor_allocations: usize,
}

pub(crate) struct Pool<S: 'static> {
    pub(super) context: &'static Context,
    pub(super) kind: MemoryKind,
    /// All of the device's memory, as a measure of what is large.
    pub(super) device_bytes: usize,
    arenas: Mutex<Vec<&'static Arena<S>>>,
    /// The most bytes that may be reserved and not in use.
    pub(super) limit: AtomicUsize,
    /// The bytes of the arenas' segments.
    pub(super) reserved: AtomicUsize,
    /// The bytes that the vendor has yet to get back, on top of those.
    pub(super) freeing: AtomicUsize,
    pub(super) peak_reserved: AtomicUsize,
    /// Sampled when the pool is about to grow, so that allocating shares no counter.
    pub(super) peak_used: AtomicUsize,
    pub(super) vendor_allocations: AtomicUsize,
    pub(super) growth_stats: GrowthStats,
}

impl<S: Send> Pool<S> {
    pub(crate) fn new(
        context: &'static Context,
        kind: MemoryKind,
        device_bytes: usize,
        limit: Option<usize>,
    ) -> Self {
        Self {
            context,
            kind,
            device_bytes,
            arenas: Mutex::default(),
            limit: AtomicUsize::new(limit.unwrap_or(NO_LIMIT)),
            reserved: AtomicUsize::new(0),
            freeing: AtomicUsize::new(0),
            peak_reserved: AtomicUsize::new(0),
            peak_used: AtomicUsize::new(0),
            vendor_allocations: AtomicUsize::new(0),
            growth_stats: GrowthStats::default(),
        }
    }

    /// The caller keeps the arena until it [is empty](Arena::is_empty), and then closes it.
    pub(crate) fn open_arena(&'static self, timeline: Option<&Arc<Timeline>>) -> &'static Arena<S> {
        let mut arenas = lock(&self.arenas);
        loop {
            if let Some(arena) = arenas.iter().rev().find(|arena| arena.open(timeline)) {
                return arena;
            }
            arenas.push(Box::leak(Box::new(Arena::new(self))));
        }
    }

    pub(super) fn arenas(&self) -> Vec<&'static Arena<S>> {
        lock(&self.arenas).clone()
    }

    /// Sends free segments back to the vendor, in the background, until no more than `reserved` bytes are left.
    pub(super) fn shrink_to(&'static self, reserved: usize) {
        for arena in self.arenas() {
            while self.reserved.load(Relaxed) > reserved && self.release_segment_of(arena) {}
        }
    }

    /// False if it has no free one.
    pub(super) fn release_segment_of(&'static self, arena: &Arena<S>) -> bool {
        let Some((address, bytes, uses)) = arena.retire_segment() else {
            return false;
        };
        self.freeing.fetch_add(bytes, Relaxed);
        self.reserved.fetch_sub(bytes, Relaxed);
        release_after(self.context, Kind::Memory, uses, move |driver| {
            // SAFETY: the segment has left its heap, and `uses` is all that may still touch it.
            let freed = unsafe { driver.free_memory(self.kind, address) };
            self.freeing.fetch_sub(bytes, Relaxed);
            freed
        });
        true
    }

    #[inline]
    pub(super) fn enforce_limit(&'static self) {
        match self.limit.load(Relaxed) {
            NO_LIMIT => {}
            limit => self.keep_cached(limit),
        }
    }

    fn keep_cached(&'static self, bytes: usize) {
        self.shrink_to(match bytes {
            0 => 0,
            _ => used_bytes(&self.arenas()).saturating_add(bytes),
        });
    }

    pub(crate) fn set_limit(&'static self, limit: Option<usize>) {
        self.limit.store(limit.unwrap_or(NO_LIMIT), Relaxed);
        self.enforce_limit();
    }

    /// Sends back, in the background, every segment that holds no block that is live or waiting.
    pub(crate) fn release_free_segments(&'static self) {
        self.arenas().into_iter().for_each(Arena::refresh);
        self.shrink_to(0);
    }

    /// Like [`release_free_segments`](Self::release_free_segments), and the waiting blocks follow as their work ends.
    pub(crate) fn start_trimming(&'static self) {
        self.release_free_segments();
        for arena in self.arenas() {
            for work in arena.awaited() {
                after(self.context, Kind::Memory, [work], |_| Progress::Done);
            }
            arena.forget_losses();
        }
        self.growth_stats.forget();
        self.peak_used.store(0, Relaxed);
    }

    /// Gives back every segment that holds no live block, and waits until the vendor has it.
    pub(crate) fn trim(&'static self) {
        for _ in 0..2 {
            self.start_trimming();
            self.context.reaper.drain(Kind::Memory);
        }
    }

    /// Gives the frees that are under way a moment to end, so that only those that are held up count.
    pub(crate) fn settled_stats(&self) -> MemoryStats {
        if self.freeing.load(Relaxed) > 0 {
            self.context.reaper.flush_briefly();
        }
        let stats = self.stats();
        self.peak_reserved.fetch_max(stats.reserved_bytes, Relaxed);
        stats
    }

    pub(crate) fn stats(&self) -> MemoryStats {
        let reserved_bytes = self.reserved.load(Relaxed) + self.freeing.load(Relaxed);
        MemoryStats {
            used_bytes: used_bytes(&self.arenas()),
            reserved_bytes,
            peak_reserved_bytes: self.peak_reserved.load(Relaxed).max(reserved_bytes),
            vendor_allocations: self.vendor_allocations.load(Relaxed),
        }
    }
}

pub(super) fn used_bytes<S: Send>(arenas: &[&Arena<S>]) -> usize {
    arenas.iter().map(|arena| arena.used_bytes()).sum()
}
