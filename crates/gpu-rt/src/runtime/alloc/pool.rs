//! One kind of memory of one device: getting it from the vendor, and giving it back.

use std::sync::Arc;

use gpu_rt_hal::sync::atomic::AtomicUsize;
use gpu_rt_hal::sync::atomic::Ordering::Relaxed;
use gpu_rt_hal::sync::{Mutex, lock};
use gpu_rt_hal::{Error, ErrorKind, MemoryKind, Result};

use super::arena::Taken;
use super::growth::GrowthStats;
use super::heap::Span;
use super::{ALIGNMENT, Arena, Want};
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

pub(crate) struct Pool {
    pub(super) context: &'static Context,
    pub(super) kind: MemoryKind,
    /// All of the device's memory, as a measure of what is large.
    pub(super) device_bytes: usize,
    arenas: Mutex<Vec<&'static Arena>>,
    /// The most bytes that may be reserved and not in use.
    pub(super) limit: AtomicUsize,
    /// The bytes of the arenas' segments.
    pub(super) reserved: AtomicUsize,
    /// The bytes that the vendor has yet to get back, on top of those.
    pub(super) freeing: AtomicUsize,
    peak_reserved: AtomicUsize,
    /// Sampled when the pool is about to grow, so that allocating shares no counter.
    pub(super) peak_used: AtomicUsize,
    vendor_allocations: AtomicUsize,
    pub(super) growth_stats: GrowthStats,
}

impl Pool {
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
    pub(crate) fn open_arena(&'static self, timeline: Option<&Arc<Timeline>>) -> &'static Arena {
        let mut arenas = lock(&self.arenas);
        loop {
            if let Some(arena) = arenas.iter().rev().find(|arena| arena.open(timeline)) {
                return arena;
            }
            arenas.push(Box::leak(Box::new(Arena::new(self))));
        }
    }

    pub(super) fn arenas(&self) -> Vec<&'static Arena> {
        lock(&self.arenas).clone()
    }

    fn is_caching(&self) -> bool {
        self.limit.load(Relaxed) > 0
    }

    #[inline]
    pub(super) fn allocate(
        &'static self,
        arena: &'static Arena,
        bytes: usize,
        want: Want,
    ) -> Result<Taken> {
        if self.is_caching()
            && let Some(taken) = arena.take(bytes.next_multiple_of(ALIGNMENT), want)
        {
            return Ok(taken);
        }
        self.allocate_slowly(arena, bytes, want)
    }

    #[cold]
    fn allocate_slowly(
        &'static self,
        arena: &'static Arena,
        mut bytes: usize,
        want: Want,
    ) -> Result<Taken> {
        // With the cache off each buffer is exactly one vendor allocation, as memory checkers need.
        let mut segment_bytes = bytes;
        if self.is_caching() {
            bytes = bytes.next_multiple_of(ALIGNMENT);
            match self.scavenge(arena, bytes, want) {
                Ok(taken) => return Ok(taken),
                Err(needed) => segment_bytes = needed,
            }
        }
        match self.grow(segment_bytes, bytes) {
            Ok(segment) => Ok(arena.take_from_new(segment, bytes)),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                (self.last_resort(arena, bytes)).unwrap_or_else(|| Err(self.explain(error, bytes)))
            }
            Err(error) => Err(error),
        }
    }

    /// It waits for dropped memory that work is still using, and for nothing else.
    fn last_resort(&'static self, arena: &'static Arena, bytes: usize) -> Option<Result<Taken>> {
        let room = self.device_bytes.saturating_sub(used_bytes(&self.arenas()));
        if self.kind == MemoryKind::Device && bytes.next_multiple_of(ALIGNMENT) > room + ALIGNMENT {
            return None;
        }
        self.start_trimming();
        self.context.reaper.retry(Kind::Memory, || {
            self.release_free_segments();
            self.context.reaper.flush();
            // Gaps in other streams' segments will do now. Their pending work is inherited as usual.
            let rounded = bytes.next_multiple_of(ALIGNMENT);
            let mut arenas = self.arenas().into_iter();
            if let Some(gap) = arenas.find_map(|a| a.take_anywhere(rounded, Want::LastResort)) {
                return Some(Ok(gap));
            }
            match self.grow(bytes, bytes) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => None,
                grown => Some(grown.map(|segment| arena.take_from_new(segment, bytes))),
            }
        })
    }

    fn explain(&self, error: Error, bytes: usize) -> Error {
        let kind = match self.kind {
            MemoryKind::Pinned => "pinned",
            _ => "device",
        };
        error.prefixed(format_args!(
            "cannot allocate {bytes} bytes of {kind} memory on {}, with {} in use",
            self.context,
            self.stats().used_bytes
        ))
    }

    fn grow(&self, bytes: usize, needed: usize) -> Result<Span> {
        let address = self
            .context
            .call(|driver| driver.allocate_memory(self.kind, bytes))?;
        let reserved = self.reserved.fetch_add(bytes, Relaxed) + bytes;
        self.peak_reserved.fetch_max(reserved, Relaxed);
        self.peak_used
            .fetch_max(used_bytes(&self.arenas()) + needed, Relaxed);
        self.vendor_allocations.fetch_add(1, Relaxed);
        Ok(Span {
            address,
            bytes,
            seq: 0,
        })
    }

    /// Sends free segments back to the vendor, in the background, until no more than `reserved` bytes are left.
    pub(super) fn shrink_to(&'static self, reserved: usize) {
        for arena in self.arenas() {
            while self.reserved.load(Relaxed) > reserved && self.release_segment_of(arena) {}
        }
    }

    /// False if it has no free one.
    pub(super) fn release_segment_of(&'static self, arena: &Arena) -> bool {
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

pub(super) fn used_bytes(arenas: &[&Arena]) -> usize {
    arenas.iter().map(|arena| arena.used_bytes()).sum()
}
