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

use super::arena::{Arena, CLASSES, Class, Taken, Want, close_fit};
use super::heap::{ALIGNMENT, PAGE, Span};
use super::pool::{Pool, used_bytes};
use super::source::Backing;
use crate::runtime::reaper::Kind;

/// To avoid waiting for a busy block, a pool may grow to twice its peak use plus this much.
const OVERLAP_SLACK: usize = 64 << 20;
/// The smallest allowance, in bytes. Each contended arena raises that minimum by the same amount.
/// Saving less than this is not worth a call to the vendor.
const NEGLIGIBLE: usize = 32 << 20;
/// Free pages may exceed the allowance by this much, or by a sixteenth of the peak use. They are
/// slow to make again, and releasing some splits the rest.
const PAGE_SLACK: usize = 64 << 20;
/// A new segment may be larger than its request, up to this size, to leave room for later blocks.
const LARGEST_SHARED_SEGMENT: usize = 64 << 20;

/// The largest small request. Where there is paging it is half this, which wastes less of a page.
const LARGEST_SMALL: usize = PAGE;

/// A segment to ask the vendor for.
#[derive(Clone, Copy)]
struct Plan {
    backing: Backing,
    bytes: usize,
}

impl Plan {
    fn plain(bytes: usize) -> Self {
        let backing = Backing::Plain;
        Self { backing, bytes }
    }
}

impl<S: Send> Pool<S> {
    fn is_caching(&self) -> bool {
        self.limit.load(Relaxed) > 0
    }

    /// Returns the first heap to search for a request of `bytes`.
    #[inline(always)]
    pub(super) fn class_of(&self, bytes: usize) -> Class {
        let (largest_small, larger) = match self.source.can_map() {
            true => (LARGEST_SMALL / 2, Class::Paged),
            false => (LARGEST_SMALL, Class::Large),
        };
        std::hint::select_unpredictable(bytes <= largest_small, Class::Small, larger)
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
        let mut plan = Plan::plain(bytes);
        if self.is_caching() {
            bytes = bytes.next_multiple_of(ALIGNMENT);
            match self.scavenge(arena, bytes, want) {
                Ok(taken) => return Ok(taken),
                Err(planned) => plan = planned,
            }
        }
        match self.grow(arena, plan, bytes, want) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                (self.last_resort(arena, plan.backing, bytes))
                    .unwrap_or_else(|| Err(self.explain(error, bytes)))
            }
            grown => grown,
        }
    }

    /// Searches the whole pool for memory when none of the arena's free spans fits. If the pool
    /// should grow instead, the error is the segment to allocate.
    fn scavenge(
        &'static self,
        arena: &'static Arena<S>,
        bytes: usize,
        want: Want,
    ) -> Result<Taken<S>, Plan> {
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
        let segment_bytes = match self.class_of(bytes) {
            Class::Small if self.source.can_map() => PAGE,
            _ => bytes.next_multiple_of(PAGE).max(shared / PAGE * PAGE),
        };
        let has_room = self.reserved.load(Relaxed).saturating_add(segment_bytes) <= allowance;
        // Prefer an idle segment of another arena to growing.
        for &other in &arenas {
            // Leave a contended arena alone while there is room to grow. Otherwise the same few
            // segments would pass back and forth between the streams.
            if std::ptr::eq(other, arena) || (has_room && other.is_contended()) {
                continue;
            }
            other.refresh();
            if let Some(segment) = other.spare_segment(bytes) {
                return Ok(arena.take_from_new(segment, bytes, want));
            }
        }

        let available = self.available();
        let held = self.reserved.load(Relaxed) + self.freeing.load(Relaxed);
        let capacity = available.saturating_add(held);
        if needed > capacity {
            // Releasing the cache would not help, so let the vendor refuse the request.
            return Err(Plan::plain(bytes));
        }
        // The vendor needs some of the available memory for its own tables.
        let margin = self.device_bytes / 1024;
        let ceiling = capacity.saturating_sub(margin);
        let plan = self.plan(bytes, segment_bytes, needed);
        let grown = self.reserved.load(Relaxed).saturating_add(plan.bytes);
        if grown > allowance.min(ceiling) {
            if arena.has_busy_block(bytes) {
                // Reusing a busy block could stall a stream, so the pool may still grow, until the
                // host is far ahead of the device.
                let most = peak_used.saturating_mul(2).saturating_add(OVERLAP_SLACK);
                if grown > most.min(ceiling)
                    && let Some(taken) = arena.take(bytes, Want::Any).or_else(|| {
                        arena.follow_waiting_block(bytes).ok()?;
                        arena.take(bytes, Want::Any)
                    })
                {
                    return Ok(taken);
                }
            } else if self.source.can_map() {
                let aim = allowance.max(self.growth_stats.floor()).min(ceiling);
                // A small request gets more slack, or its one page would split a span that larger
                // requests keep using.
                let times = if self.class_of(bytes) == Class::Small {
                    2
                } else {
                    1
                };
                let slack = (times * (peak_used / 16).max(PAGE_SLACK)).min(ceiling - aim);
                let grown = || self.reserved.load(Relaxed).saturating_add(plan.bytes);
                self.shrink_sparing_pages(aim.saturating_sub(plan.bytes), slack, Want::Idle);
                // On a full device, the host would have to wait for busy pages to be released.
                if grown() > ceiling
                    && let Some(busy) = arenas.iter().find_map(|other| other.take(bytes, Want::Any))
                {
                    return Ok(busy);
                }
                self.shrink_sparing_pages(aim.saturating_sub(plan.bytes), slack, Want::Any);
                if grown() > aim + slack {
                    self.growth_stats.raise_floor(grown());
                }
            } else {
                let is_nearly_unused = needed.saturating_sub(bytes) <= peak_used / 16;
                return self.cut_or_release(
                    arena,
                    (bytes, want),
                    plan,
                    allowance,
                    is_nearly_unused,
                );
            }
        }
        if plan.bytes.saturating_add(margin) > available {
            // The new segment needs the memory that is being released.
            self.context.reaper.flush();
        }
        Err(plan)
    }

    /// Returns the device's free memory where segments are mapped, since running out midway through
    /// a segment's pages is slow. Otherwise the vendor is simply asked, so there is no limit.
    fn available(&self) -> usize {
        let ask = || self.context.call(|driver| driver.available_memory()).ok();
        self.source
            .can_map()
            .then(ask)
            .flatten()
            .unwrap_or(usize::MAX)
    }

    /// Chooses the segment for a request of `bytes`, which brings the pool's use to `needed`.
    /// `roomy` is the size of a segment that later blocks may share.
    fn plan(&self, bytes: usize, roomy: usize, needed: usize) -> Plan {
        if !self.source.can_map() {
            return Plan::plain(roomy);
        }
        // Pages suit any later request, but are slow to make. So one mapping does for use beyond
        // the peak, as when a model is loaded, and for a huge size that may never come again.
        let rounded = bytes.next_multiple_of(PAGE);
        let is_whole = self.class_of(bytes) != Class::Small
            && rounded <= close_fit(bytes)
            && (needed > self.peak_used.load(Relaxed)
                || bytes > self.device_bytes / 64 && !self.growth_stats.note_miss(bytes));
        let (backing, bytes) = match is_whole {
            true => (Backing::Whole, rounded),
            false => (Backing::Paged, roomy),
        };
        Plan { backing, bytes }
    }

    /// Where there is no paging, chooses between two costs: cutting a span that is normally left
    /// whole, which may pin its segment, and releasing segments to make room for `plan`.
    fn cut_or_release(
        &'static self,
        arena: &'static Arena<S>,
        (bytes, want): (usize, Want),
        plan: Plan,
        allowance: usize,
        is_nearly_unused: bool,
    ) -> Result<Taken<S>, Plan> {
        if self.class_of(bytes) == Class::Small {
            // Using a gap in a large segment is slow, so every 2,048th time gets a small segment.
            if self.growth_stats.note_small_miss() {
                return Err(plan);
            }
            if let Some(taken) = arena.take_anywhere(bytes, want) {
                return Ok(taken);
            }
        }

        // Nothing cached suits. If the size has missed before, the program is probably in a loop.
        // If the pool is nearly unused, its buffers are short-lived. Either case would keep calling
        // the vendor, so allow larger spans to be cut.
        let is_repeated = self.growth_stats.note_miss(bytes);
        if is_repeated || is_nearly_unused {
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
            self.shrink_to(allowance.saturating_sub(plan.bytes));
        }
        Err(plan)
    }

    /// Retries after the vendor has run out of memory, releasing the cache first. It waits for work
    /// on dropped memory, and for no other work. Returns `None` if there is still no room.
    fn last_resort(
        &'static self,
        arena: &'static Arena<S>,
        backing: Backing,
        bytes: usize,
    ) -> Option<Result<Taken<S>>> {
        let room = self.device_bytes.saturating_sub(used_bytes(&self.arenas()));
        if self.kind == MemoryKind::Device && bytes.next_multiple_of(ALIGNMENT) > room + ALIGNMENT {
            return None;
        }
        let planned = Plan {
            backing,
            bytes: bytes.next_multiple_of(PAGE),
        };
        // Accept a gap in any stream's segments. Its pending work is inherited as usual.
        let gap_in = |classes: &[Class]| {
            let (arenas, bytes) = (self.arenas(), bytes.next_multiple_of(ALIGNMENT));
            let mut heaps = (arenas.iter()).flat_map(|a| classes.iter().map(move |&c| (a, c)));
            heaps.find_map(|(arena, class)| arena.take_from(class, bytes, Want::LastResort))
        };
        self.start_trimming();
        self.context.reaper.retry(Kind::Memory, || {
            // Cutting pages pins no others, and busy ones would be released only after their work.
            self.arenas().into_iter().for_each(Arena::refresh);
            if let Some(gap) = gap_in(&[Class::Paged]) {
                return Some(Ok(gap));
            }
            self.release_free_segments();
            self.context.reaper.flush();
            if let Some(gap) = gap_in(&CLASSES) {
                return Some(Ok(gap));
            }
            // A plain segment has the request's exact size, so it may fit where pages do not.
            let may_map = backing != Backing::Plain && planned.bytes <= self.available();
            let is_out_of_memory = |error: &Error| error.kind() == ErrorKind::OutOfMemory;
            (may_map.then_some(planned).into_iter())
                .chain([Plan::plain(bytes)])
                .map(|plan| self.grow(arena, plan, bytes, Want::Any))
                .find(|grown| !grown.as_ref().is_err_and(is_out_of_memory))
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

    /// Gets a segment from the vendor for `arena`, and takes its first `needed` bytes.
    fn grow(
        &self,
        arena: &'static Arena<S>,
        plan: Plan,
        needed: usize,
        want: Want,
    ) -> Result<Taken<S>> {
        let bytes = plan.bytes;
        let (address, backing) = self.source.obtain(self.context, plan.backing, bytes)?;
        self.reserved.fetch_add(bytes, Relaxed);
        self.note_vendor_allocation();
        self.peak_used
            .fetch_max(used_bytes(&self.arenas()) + needed, Relaxed);
        let class = match (self.class_of(needed), backing) {
            (Class::Small, _) => Class::Small,
            (_, Backing::Paged) => Class::Paged,
            _ => Class::Large,
        };
        let segment = Span {
            address,
            bytes,
            seq: 0,
        };
        Ok(arena.take_from_new((class, segment), needed, want))
    }
}
