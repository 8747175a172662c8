//! When a pool may grow, and what it tries first.
//!
//! It aims to reserve no more than an eighth above the most that was ever in use. It goes past that
//! where live buffers pin their segments, and where the other way is to stall a stream.

use std::collections::VecDeque;

use gpu_rt_hal::sync::atomic::AtomicUsize;
use gpu_rt_hal::sync::atomic::Ordering::Relaxed;
use gpu_rt_hal::sync::{Mutex, lock};

use super::arena::{SMALL_SEGMENT, Taken};
use super::pool::used_bytes;
use super::{Arena, Pool, Want};

const ALWAYS_CUT: usize = 64 << 20;
/// So that work can overlap, the pool may grow to twice the most that was ever in use, plus this.
const OVERLAP_SLACK: usize = 64 << 20;
/// This much, and as much again for each contended arena, is not worth a call to the vendor to save.
const NEGLIGIBLE: usize = 32 << 20;
const LARGEST_SHARED_SEGMENT: usize = 64 << 20;
const MAX_MISSED_SIZES: usize = 128;
const SMALL_MISSES_PER_SEGMENT: usize = 2048;

/// What a pool has learnt of its program since the last trim.
#[derive(Default)]
pub(super) struct GrowthStats {
    /// A free span of up to this size may be cut for any request.
    freely_cut: AtomicUsize,
    /// The latest sizes that nothing cached would do for, when there was no room to grow.
    missed_sizes: Mutex<VecDeque<usize>>,
    /// How many small requests have found no room among their own kind.
    small_misses: AtomicUsize,
}

impl GrowthStats {
    /// Whether it was among them already.
    fn note_miss(&self, bytes: usize) -> bool {
        let mut missed_sizes = lock(&self.missed_sizes);
        let is_repeated = missed_sizes.contains(&bytes);
        if !is_repeated {
            missed_sizes.truncate(MAX_MISSED_SIZES - 1);
            missed_sizes.push_front(bytes);
        }
        is_repeated
    }

    pub(super) fn forget(&self) {
        self.freely_cut.store(0, Relaxed);
        lock(&self.missed_sizes).clear();
        self.small_misses.store(0, Relaxed);
    }
}

impl Pool {
    /// Cutting a much larger span would let a small, long-lived buffer pin it.
    #[inline]
    pub(super) fn largest_span_for(&self, bytes: usize, want: Want) -> usize {
        let freely_cut = self.growth_stats.freely_cut.load(Relaxed).max(ALWAYS_CUT);
        match want {
            Want::Any | Want::Idle => bytes.saturating_mul(2).max(freely_cut),
            Want::Loose => bytes.saturating_mul(1024).max(freely_cut),
            Want::LastResort => usize::MAX,
        }
    }

    /// Looks for reserved memory that the arena could not see at a glance. If there is none, it makes
    /// room for a new segment, and gives its size.
    pub(super) fn scavenge(
        &'static self,
        arena: &'static Arena,
        bytes: usize,
        want: Want,
    ) -> Result<Taken, usize> {
        arena.refresh();
        if let Some(taken) = arena.take(bytes, want) {
            return Ok(taken);
        }
        let arenas = self.arenas();
        let needed = used_bytes(&arenas).saturating_add(bytes);
        let peak_used = self.peak_used.load(Relaxed).max(needed);
        self.growth_stats
            .freely_cut
            .fetch_max(peak_used / 16, Relaxed);
        let contended = arenas.iter().filter(|other| other.is_contended()).count();
        let allowance = (peak_used.saturating_add(peak_used / 8)).max(NEGLIGIBLE * (1 + contended));
        // Segments grow with the arena, so that fewer ends are wasted.
        let shared = (arena.used_bytes() / 32)
            .min(LARGEST_SHARED_SEGMENT)
            .min(self.limit.load(Relaxed) / 4);
        let shared = shared / SMALL_SEGMENT * SMALL_SEGMENT;
        let segment_bytes = bytes.next_multiple_of(SMALL_SEGMENT).max(shared);
        let grown = self.reserved.load(Relaxed).saturating_add(segment_bytes);
        for &other in &arenas {
            // Growing ends the passing of the same few segments back and forth.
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
        if arena.has_busy_block(bytes) {
            if grown <= peak_used.saturating_mul(2).saturating_add(OVERLAP_SLACK) {
                return Err(segment_bytes);
            }
            // The host is far ahead of the device. Waiting on the device is now better than growing.
            let taken = arena.take(bytes, Want::Any).or_else(|| {
                arena.follow_waiting_block(bytes).ok()?;
                arena.take(bytes, Want::Any)
            });
            return taken.ok_or(segment_bytes);
        }

        if bytes <= SMALL_SEGMENT {
            // Having to come this far for a gap in a large segment costs a new segment's price in the end.
            if self.growth_stats.small_misses.fetch_add(1, Relaxed) % SMALL_MISSES_PER_SEGMENT
                == SMALL_MISSES_PER_SEGMENT - 1
            {
                return Err(segment_bytes);
            }
            if let Some(taken) = arena.take_anywhere(bytes, want) {
                return Ok(taken);
            }
        }

        // What is cached does not suit. A size that comes round again is a program's loop, and a pool
        // that is nearly unused holds nothing for long. Either would pay the vendor over and over.
        let is_repeated = self.growth_stats.note_miss(bytes);
        if is_repeated || needed.saturating_sub(bytes) <= peak_used / 16 {
            self.growth_stats
                .freely_cut
                .fetch_max(self.device_bytes / 64, Relaxed);
        }
        // A vendor's free may wait for a busy stream, and segments that are sent after it only pile up.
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
}
