//! When a pool may grow, and what it tries first.
//!
//! It aims to reserve no more than an eighth above the most that was ever in use. It goes past that
//! where the other way is to stall a stream, or to call the vendor again and again.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::arena::{SMALL_SEGMENT, Taken};
use super::pool::used_bytes;
use super::{Arena, Pool, Want};
use crate::sync::lock;

const ALWAYS_CUT: usize = 64 << 20;
/// So that work can overlap, the pool may grow to twice the most that was ever in use, plus this.
const OVERLAP_SLACK: usize = 64 << 20;
/// This much, and as much again for each contended arena, is not worth a call to the vendor to save.
const NEGLIGIBLE: usize = 32 << 20;
const LARGEST_SHARED_SEGMENT: usize = 64 << 20;
const MAX_DISPLACERS: usize = 32;

/// What a pool has learnt of its program since the last trim.
#[derive(Default)]
pub(super) struct Habits {
    /// A free span of up to this size may be cut for any request.
    freely_cut: AtomicUsize,
    /// The latest sizes for which cached segments had to go.
    displacers: Mutex<VecDeque<usize>>,
}

impl Habits {
    pub(super) fn forget(&self) {
        self.freely_cut.store(0, Relaxed);
        lock(&self.displacers).clear();
    }
}

impl Pool {
    /// Cutting a much larger span would let a small, long-lived buffer pin it.
    #[inline]
    pub(super) fn largest_span_for(&self, bytes: usize) -> usize {
        let freely_cut = self.habits.freely_cut.load(Relaxed).max(ALWAYS_CUT);
        bytes.saturating_mul(2).max(freely_cut)
    }

    /// Looks for reserved memory that the arena could not see at a glance. If there is none, it makes
    /// room for a new segment, and gives its size.
    pub(super) fn scavenge(
        &self,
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
        self.habits.freely_cut.fetch_max(peak_used / 16, Relaxed);
        let contended = arenas.iter().filter(|other| other.is_contended()).count();
        let allowance = (peak_used.saturating_add(peak_used / 8)).max(NEGLIGIBLE * (1 + contended));
        // Segments grow with the pool, so that fewer ends are wasted.
        let shared = (needed / 32).min(LARGEST_SHARED_SEGMENT) / SMALL_SEGMENT * SMALL_SEGMENT;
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
        let taken = if !arena.has_busy_block(bytes) {
            self.take_or_make_room(arena, bytes, want, allowance.saturating_sub(segment_bytes))
        } else if grown > peak_used.saturating_mul(2).saturating_add(OVERLAP_SLACK) {
            // The host is far ahead of the device. Waiting on the device is now better than growing.
            arena.take(bytes, Want::Any).or_else(|| {
                arena.follow_waiting_block(bytes).ok()?;
                arena.take(bytes, Want::Any)
            })
        } else {
            None
        };
        taken.ok_or(segment_bytes)
    }

    /// For when what is cached does not suit. Failing a worse fit, it shrinks the pool to `reserved` bytes.
    fn take_or_make_room(
        &self,
        arena: &'static Arena,
        bytes: usize,
        want: Want,
        reserved: usize,
    ) -> Option<Taken> {
        if let Some(taken) = arena.take_anywhere(bytes, want) {
            return Some(taken);
        }
        // A size that comes round again is a program's loop, and a pool that is nearly unused holds
        // nothing for long. Either would otherwise pay the vendor over and over.
        let is_churning = lock(&self.habits.displacers).contains(&bytes)
            || used_bytes(&self.arenas()) <= self.peak_used.load(Relaxed) / 16;
        if is_churning && let Some(taken) = arena.take_anywhere(bytes, Want::LastResort) {
            self.habits.freely_cut.store(usize::MAX, Relaxed);
            return Some(taken);
        }
        let mut displacers = lock(&self.habits.displacers);
        displacers.truncate(MAX_DISPLACERS - 1);
        displacers.push_front(bytes);
        drop(displacers);
        self.shrink_to(reserved);
        None
    }
}
