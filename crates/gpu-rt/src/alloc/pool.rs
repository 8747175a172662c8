//! One kind of memory of one device: getting it from the vendor, and giving it back.

use std::sync::Arc;

use super::arena::Taken;
use super::growth::Habits;
use super::heap::Span;
use super::{ALIGNMENT, Arena, Want};
use crate::backend::driver::Supply;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::order::{Timeline, release_after};
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use crate::sync::{Mutex, lock};

const NO_LIMIT: usize = usize::MAX;

/// What an allocator holds. Sizes are rounded up to 512 bytes while the cache is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Bytes in live buffers, in graphs, and in the library's own transfer buffers.
    pub used_bytes: usize,
    /// Bytes taken from the vendor: those in use, and those cached for reuse.
    pub reserved_bytes: usize,
    /// The most that was ever reserved.
    pub peak_reserved_bytes: usize,
    /// How many times the vendor has been asked for memory and has given it.
    pub vendor_allocations: usize,
}

pub(crate) struct Pool {
    pub(super) context: &'static Context,
    pub(super) kind: Supply,
    /// All of the device's memory, as a measure of what is large.
    pub(super) device_bytes: usize,
    arenas: Mutex<Vec<&'static Arena>>,
    /// The most bytes that may be reserved and not in use.
    pub(super) limit: AtomicUsize,
    pub(super) reserved: AtomicUsize,
    peak_reserved: AtomicUsize,
    /// Sampled when the pool is about to grow, so that allocating shares no counter.
    pub(super) peak_used: AtomicUsize,
    vendor_allocations: AtomicUsize,
    pub(super) habits: Habits,
}

impl Pool {
    pub(crate) fn new(
        context: &'static Context,
        kind: Supply,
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
            peak_reserved: AtomicUsize::new(0),
            peak_used: AtomicUsize::new(0),
            vendor_allocations: AtomicUsize::new(0),
            habits: Habits::default(),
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
        &self,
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
        &self,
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
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.last_resort(arena, bytes),
            Err(error) => Err(error),
        }
    }

    fn last_resort(&self, arena: &'static Arena, bytes: usize) -> Result<Taken> {
        self.trim();
        // Gaps in other streams' segments will do now. Their pending work is inherited as usual.
        for other in self.arenas() {
            if let Some(taken) =
                other.take_anywhere(bytes.next_multiple_of(ALIGNMENT), Want::LastResort)
            {
                return Ok(taken);
            }
        }
        match self.grow(bytes, bytes) {
            Ok(segment) => Ok(arena.take_from_new(segment, bytes)),
            Err(error) => Err(self.explain(error, bytes)),
        }
    }

    fn explain(&self, error: Error, bytes: usize) -> Error {
        let kind = match self.kind {
            Supply::Pinned => "pinned",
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
            tick: 0,
        })
    }

    /// Sends free segments back to the vendor, in the background, until no more than `reserved` bytes are left.
    pub(super) fn shrink_to(&self, reserved: usize) {
        for arena in self.arenas() {
            while self.reserved.load(Relaxed) > reserved
                && let Some((address, bytes, uses)) = arena.retire_segment()
            {
                self.reserved.fetch_sub(bytes, Relaxed);
                let kind = self.kind;
                // SAFETY: the segment has left its heap, and `uses` is all that may still touch it.
                release_after(self.context, uses, move |driver| unsafe {
                    driver.free_memory(kind, address)
                });
            }
        }
    }

    #[inline]
    pub(super) fn enforce_limit(&self) {
        match self.limit.load(Relaxed) {
            NO_LIMIT => {}
            limit => self.keep_cached(limit),
        }
    }

    fn keep_cached(&self, bytes: usize) {
        self.shrink_to(match bytes {
            0 => 0,
            _ => used_bytes(&self.arenas()).saturating_add(bytes),
        });
    }

    pub(crate) fn set_limit(&self, limit: Option<usize>) {
        self.limit.store(limit.unwrap_or(NO_LIMIT), Relaxed);
        self.enforce_limit();
    }

    /// Gives back every segment that holds no live block, and waits until the vendor has it.
    pub(crate) fn trim(&self) {
        // Pending releases may hold blocks.
        self.context.reaper.drain();
        for arena in self.arenas() {
            arena.wait_for_blocks();
        }
        self.shrink_to(0);
        self.arenas().into_iter().for_each(Arena::forget_losses);
        self.habits.forget();
        self.peak_used.store(0, Relaxed);
        self.context.reaper.drain();
    }

    pub(crate) fn stats(&self) -> MemoryStats {
        MemoryStats {
            used_bytes: used_bytes(&self.arenas()),
            reserved_bytes: self.reserved.load(Relaxed),
            peak_reserved_bytes: self.peak_reserved.load(Relaxed),
            vendor_allocations: self.vendor_allocations.load(Relaxed),
        }
    }
}

pub(super) fn used_bytes(arenas: &[&Arena]) -> usize {
    arenas.iter().map(|arena| arena.used_bytes()).sum()
}
