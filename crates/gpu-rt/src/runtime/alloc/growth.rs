//! Serving a request: from the arena if possible, else from elsewhere in the pool, else from the
//! vendor.
//!
//! A pool aims to reserve at most an eighth more than its peak use. This is its *allowance*. The
//! pool exceeds its allowance when live buffers keep their segments from being freed, or when the
//! alternative is to stall a stream.
//!
//! [`alloc`](super) defines pools, arenas, segments, spans and blocks.

use gpu_rt_hal::sync::atomic::Ordering::Relaxed;
use gpu_rt_hal::{Error, ErrorKind, MemoryKind, Result};

use super::arena::{Arena, SMALL_SEGMENT, Taken, Want};
use super::heap::{ALIGNMENT, Span};
use super::pool::{Pool, used_bytes};
use crate::runtime::reaper::Kind;

/// To avoid waiting for a busy block, a pool may grow to twice its peak use plus this much.
const OVERLAP_SLACK: usize = 64 << 20;
/// The smallest allowance, in bytes. Each contended arena raises that minimum by the same amount.
/// Saving less than this is not worth a call to the vendor.
const NEGLIGIBLE: usize = 32 << 20;
/// A new segment may be larger than its request, up to this size, to leave room for later blocks.
const LARGEST_SHARED_SEGMENT: usize = 64 << 20;

impl<S: Send> Pool<S> {
    fn is_caching(&self) -> bool {
        self.limit.load(Relaxed) > 0
    }

    #[inline]
    pub(super) fn allocate(
        &'static self,
        arena: &'static Arena<S>,
        bytes: usize,
        want: Want,
    ) -> Result<Taken<S>> {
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
        arena: &'static Arena<S>,
        mut bytes: usize,
        want: Want,
    ) -> Result<Taken<S>> {
        // With the cache off, each buffer is exactly one vendor allocation, as memory checkers
        // need.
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

    /// Searches the whole pool for memory after the arena's quick lookup has failed. If the pool
    /// should grow instead, the error is the size of the segment to allocate.
    fn scavenge(
        &'static self,
        arena: &'static Arena<S>,
        bytes: usize,
        want: Want,
    ) -> Result<Taken<S>, usize> {
        arena.refresh();
        if let Some(taken) = arena.take(bytes, want) {
            return Ok(taken);
        }
        // Work out the allowance, and how large the pool would be with a new segment.
        let arenas = self.arenas();
        let needed = used_bytes(&arenas).saturating_add(bytes);
        let peak_used = self.peak_used.load(Relaxed).max(needed);
        self.growth_stats.allow_cutting(peak_used / 16);
        let contended = arenas.iter().filter(|other| other.is_contended()).count();
        let allowance = (peak_used.saturating_add(peak_used / 8)).max(NEGLIGIBLE * (1 + contended));
        // Segments grow with the arena's use, so that less is wasted at their ends.
        let shared = (arena.used_bytes() / 32)
            .min(LARGEST_SHARED_SEGMENT)
            .min(self.limit.load(Relaxed) / 4);
        let shared = shared / SMALL_SEGMENT * SMALL_SEGMENT;
        let segment_bytes = bytes.next_multiple_of(SMALL_SEGMENT).max(shared);
        let grown = self.reserved.load(Relaxed).saturating_add(segment_bytes);
        // Prefer an idle segment of another arena to growing.
        for &other in &arenas {
            // Leave a contended arena alone while there is room to grow. Otherwise the same few
            // segments would pass back and forth between the streams.
            if std::ptr::eq(other, arena) || (grown <= allowance && other.is_contended()) {
                continue;
            }
            other.refresh();
            if let Some(segment) = other.spare_segment(bytes) {
                return Ok(arena.take_from_new(segment, bytes));
            }
        }
        if grown <= allowance {
            return Err(segment_bytes);
        }
        // Growing would exceed the allowance. Reusing a busy block could stall a stream, so the
        // pool may still grow, up to a higher limit.
        if arena.has_busy_block(bytes) {
            if grown <= peak_used.saturating_mul(2).saturating_add(OVERLAP_SLACK) {
                return Err(segment_bytes);
            }
            // The host is far ahead of the device, so reuse a busy block rather than grow further.
            let taken = arena.take(bytes, Want::Any).or_else(|| {
                arena.follow_waiting_block(bytes).ok()?;
                arena.take(bytes, Want::Any)
            });
            return taken.ok_or(segment_bytes);
        }

        if bytes <= SMALL_SEGMENT {
            // Using a gap in a large segment is slow, so every 2,048th time gets a small segment.
            if self.growth_stats.note_small_miss() {
                return Err(segment_bytes);
            }
            if let Some(taken) = arena.take_anywhere(bytes, want) {
                return Ok(taken);
            }
        }

        // Nothing cached suits. If the size has missed before, the program is probably in a loop.
        // If the pool is nearly unused, its buffers are short-lived. Either case would keep calling
        // the vendor, so allow larger spans to be cut.
        let is_repeated = self.growth_stats.note_miss(bytes);
        if is_repeated || needed.saturating_sub(bytes) <= peak_used / 16 {
            self.growth_stats.allow_cutting(self.device_bytes / 64);
        }
        // A vendor's free may block on a busy stream, and later frees then pile up behind it. In
        // that case, cut any span rather than release more segments.
        let is_piling_up = || self.freeing.load(Relaxed) > allowance;
        if is_piling_up() {
            self.context.reaper.flush_briefly();
        }
        let are_frees_behind = is_piling_up();
        let want = match (are_frees_behind, is_repeated) {
            (true, _) => Want::LastResort,
            (_, true) => Want::Loose,
            _ => want,
        };
        if let Some(taken) = arena.take_anywhere(bytes, want) {
            return Ok(taken);
        }
        if !are_frees_behind {
            self.shrink_to(allowance.saturating_sub(segment_bytes));
        }
        Err(segment_bytes)
    }

    /// Retries after the vendor has run out of memory, releasing the cache first. It waits for work
    /// on dropped memory, and for no other work. Returns `None` if there is still no room.
    fn last_resort(
        &'static self,
        arena: &'static Arena<S>,
        bytes: usize,
    ) -> Option<Result<Taken<S>>> {
        let room = self.device_bytes.saturating_sub(used_bytes(&self.arenas()));
        if self.kind == MemoryKind::Device && bytes.next_multiple_of(ALIGNMENT) > room + ALIGNMENT {
            return None;
        }
        self.start_trimming();
        self.context.reaper.retry(Kind::Memory, || {
            self.release_free_segments();
            self.context.reaper.flush();
            // Accept a gap in any stream's segments. Its pending work is inherited as usual.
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

    /// Adds the request's size and the pool's use to an out-of-memory error.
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

    /// Allocates a segment of `bytes` from the vendor, of which `needed` are about to be used.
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
}
