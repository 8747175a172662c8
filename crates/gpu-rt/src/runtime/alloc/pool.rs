//! The arenas for one kind of memory on one device: their statistics, the limit on cached bytes,
//! and returning segments to the vendor. Getting segments is in `growth`.
//!
//! [`alloc`](super) defines arenas, segments, blocks and the reaper.

use std::sync::Arc;

use gpu_rt_hal::MemoryKind;
use gpu_rt_hal::sync::atomic::AtomicUsize;
use gpu_rt_hal::sync::atomic::Ordering::Relaxed;
use gpu_rt_hal::sync::{Mutex, lock};

use super::arena::{Arena, Want};
use super::growth_stats::GrowthStats;
use super::source::Source;
use crate::runtime::context::Context;
use crate::runtime::order::{Timeline, after, release_after};
use crate::runtime::reaper::{Kind, Progress};

const NO_LIMIT: usize = usize::MAX;

/// How much memory a device's caching allocator holds.
///
/// While the cache is on, each buffer's size is rounded up to a multiple of 512 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Bytes in live buffers, in graphs, and in the library's own transfer buffers.
    pub used_bytes: usize,
    /// Bytes taken from the vendor and not yet returned: memory that is in use, is cached for
    /// reuse, or cannot be freed until queued work ends.
    pub reserved_bytes: usize,
    /// The peak of the bytes in use plus the bytes cached. It is never less than an earlier
    /// report's `reserved_bytes`.
    pub peak_reserved_bytes: usize,
    /// How many times the allocator has got more memory from the vendor.
    pub vendor_allocations: usize,
}

/// How a pool starts.
#[derive(Clone, Copy)]
pub(crate) struct CacheSetting {
    /// The most bytes that may be cached.
    pub(crate) limit: Option<usize>,
    /// Whether segments may be mapped, where the device can.
    pub(crate) may_map: bool,
}

/// The cache for one kind of memory on one device. `S` is as for [`Arena`].
pub(crate) struct Pool<S: 'static> {
    pub(crate) context: &'static Context,
    pub(super) kind: MemoryKind,
    pub(super) source: Source,
    /// The size of the device's memory, against which requests are judged to be large.
    pub(super) device_bytes: usize,
    arenas: Mutex<Vec<&'static Arena<S>>>,
    /// The most bytes that may be cached, that is, reserved and not in use. Zero turns caching off.
    pub(super) limit: AtomicUsize,
    /// The total size of the arenas' segments.
    pub(super) reserved: AtomicUsize,
    /// The bytes that have left the arenas but that the vendor has not yet freed.
    pub(super) freeing: AtomicUsize,
    /// The bytes of transfer buffers that are in no arena, and count only in the statistics.
    uncached: AtomicUsize,
    peak_reserved: AtomicUsize,
    /// The peak of the bytes in use. It is sampled only when the pool grows, so that cached
    /// allocations share no counter.
    pub(super) peak_used: AtomicUsize,
    vendor_allocations: AtomicUsize,
    pub(super) growth_stats: GrowthStats,
}

impl<S: Send> Pool<S> {
    pub(crate) fn new(
        context: &'static Context,
        kind: MemoryKind,
        device_bytes: usize,
        CacheSetting { limit, may_map }: CacheSetting,
    ) -> Self {
        Self {
            context,
            kind,
            source: Source::new(context, kind, may_map),
            device_bytes,
            arenas: Mutex::default(),
            limit: AtomicUsize::new(limit.unwrap_or(NO_LIMIT)),
            reserved: AtomicUsize::new(0),
            freeing: AtomicUsize::new(0),
            uncached: AtomicUsize::new(0),
            peak_reserved: AtomicUsize::new(0),
            peak_used: AtomicUsize::new(0),
            vendor_allocations: AtomicUsize::new(0),
            growth_stats: GrowthStats::default(),
        }
    }

    /// Returns an arena for a timeline, reusing a closed one if possible. The caller keeps the
    /// arena until it [is empty](Arena::is_empty), and then closes it.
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

    /// Returns free segments and pages to the vendor, in the background, until at most `reserved`
    /// bytes are left or none is free.
    pub(super) fn shrink_to(&'static self, reserved: usize) {
        // Idle memory goes first, since the vendor gets it back at once.
        for want in [Want::Idle, Want::Any] {
            self.shrink_sparing_pages(reserved, 0, want);
        }
    }

    /// Like [`shrink_to`](Self::shrink_to), but pages may stay until they are `slack` bytes over.
    /// `want` is `Idle` to release only idle memory, or `Any`.
    pub(super) fn shrink_sparing_pages(&'static self, reserved: usize, slack: usize, want: Want) {
        let excess = || self.reserved.load(Relaxed).saturating_sub(reserved);
        for arena in self.arenas() {
            while excess() > 0 && self.release_from(arena, excess().saturating_sub(slack), want) {}
        }
    }

    /// Returns one of the arena's free segments to the vendor, or up to about `most` bytes of its
    /// free pages, in the background. The result is false if there are none.
    pub(super) fn release_from(&'static self, arena: &Arena<S>, most: usize, want: Want) -> bool {
        let Some((address, bytes, uses)) = arena.retire(most, want) else {
            return false;
        };
        self.freeing.fetch_add(bytes, Relaxed);
        self.reserved.fetch_sub(bytes, Relaxed);
        release_after(self.context, Kind::Memory, uses, move |driver| {
            // SAFETY: an arena retires only whole segments, and pages of paged ones. The memory has
            // left its heap, so it is freed once and gets no new work. This runs after `uses`, its
            // last work.
            let freed = unsafe { self.source.free(driver, address, bytes) };
            self.freeing.fetch_sub(bytes, Relaxed);
            freed
        });
        true
    }

    /// Releases free segments while more bytes are cached than the limit allows.
    #[inline]
    pub(super) fn enforce_limit(&'static self) {
        match self.limit.load(Relaxed) {
            NO_LIMIT => {}
            limit => self.keep_cached(limit),
        }
    }

    /// Releases free segments until at most `bytes` are cached, or no segment is free.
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

    /// Returns to the vendor, in the background, every free page, and every segment that is wholly
    /// free or is a single waiting block.
    pub(crate) fn release_free_segments(&'static self) {
        self.arenas().into_iter().for_each(Arena::refresh);
        self.shrink_to(0);
    }

    /// Releases the free segments, and forgets what the pool has learnt about the program.
    ///
    /// It also gives the reaper an empty task after each waiting block's work, so that draining the
    /// reaper waits until those blocks are free too.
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

    /// Returns to the vendor every segment that holds no live block, and waits until that is done.
    /// The first pass waits for the waiting blocks, and the second releases their segments.
    pub(crate) fn trim(&'static self) {
        for _ in 0..2 {
            self.start_trimming();
            self.context.reaper.drain(Kind::Memory);
        }
    }

    /// Counts `bytes` of memory from outside the cache as in use, until the result is called.
    #[cfg(target_os = "linux")]
    pub(crate) fn count_uncached(&'static self, bytes: usize) -> impl FnOnce() {
        self.uncached.fetch_add(bytes, Relaxed);
        self.note_vendor_allocation();
        move || _ = self.uncached.fetch_sub(bytes, Relaxed)
    }

    /// Updates the statistics, once the new memory's bytes have been counted.
    pub(super) fn note_vendor_allocation(&self) {
        let reserved = self.reserved.load(Relaxed) + self.uncached.load(Relaxed);
        self.peak_reserved.fetch_max(reserved, Relaxed);
        self.vendor_allocations.fetch_add(1, Relaxed);
    }

    /// Returns the statistics after a brief wait for frees that are under way, so that only the
    /// frees that are blocked count as reserved.
    pub(crate) fn settled_stats(&self) -> MemoryStats {
        if self.freeing.load(Relaxed) > 0 {
            self.context.reaper.flush_briefly();
        }
        let stats = self.stats();
        self.peak_reserved.fetch_max(stats.reserved_bytes, Relaxed);
        stats
    }

    pub(crate) fn stats(&self) -> MemoryStats {
        let uncached = self.uncached.load(Relaxed);
        let reserved_bytes = self.reserved.load(Relaxed) + self.freeing.load(Relaxed) + uncached;
        MemoryStats {
            used_bytes: used_bytes(&self.arenas()) + uncached,
            reserved_bytes,
            peak_reserved_bytes: self.peak_reserved.load(Relaxed).max(reserved_bytes),
            vendor_allocations: self.vendor_allocations.load(Relaxed),
        }
    }
}

pub(super) fn used_bytes<S: Send>(arenas: &[&Arena<S>]) -> usize {
    arenas.iter().map(|arena| arena.used_bytes()).sum()
}
