//! Carries taints through an operation, from all that it may read to all that it may write.
//!
//! A *taint* marks memory that depends on work which may yet fail.
//! [`outcome`](crate::runtime::outcome) defines the related terms.

use std::ops::Range;
use std::sync::Arc;

use gpu_rt_hal::{Error, ErrorKind};

use super::declaration::Access;
use crate::runtime::order::Use;
use crate::runtime::outcome::{Outcome, Taint, Taints};

/// The most rows of a window that are tainted one by one. A taller window is tainted as one range,
/// gaps included.
const MAX_TAINTED_ROWS: usize = 1024;

/// The changes that one operation makes to taints.
///
/// They are made while all of the operation's memory is locked, which is before the work is known
/// to be queued. So they are provisional: [`confirm`](Self::confirm) keeps them, and dropping an
/// unconfirmed flow restores the taints of what the work was to overwrite.
pub(crate) struct TaintFlow {
    /// A taint that fails if the stream cannot be ordered after the conflicting work. `None` if
    /// there is nothing to wait for, or once it is settled.
    ordering: Option<Taint>,
    /// For each overwritten range, its old taints and the placeholder that is there until the work
    /// is queued.
    replaced: Vec<(Taints, Taint)>,
    outcomes: Vec<Outcome>,
}

/// Creates a taint that the flow settles later. Evaluating it before then gives success, since the
/// thread that does so has already seen some of the work run.
fn provisional() -> Taint {
    Taint::with_check(Arc::new(|| Ok(())))
}

impl TaintFlow {
    /// Creates the flow of one operation. `has_waits` tells whether its stream has waits still to
    /// queue. If queueing them fails, the inputs' work may still be running when a reader evaluates
    /// the outputs, and the inputs' checks must not be called then.
    pub(super) fn new(has_waits: bool) -> Self {
        Self {
            ordering: has_waits.then(provisional),
            replaced: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    /// Wraps `taints` so that their checks run only if the stream was ordered after their work.
    fn if_ordered(&self, taints: Taints) -> Taints {
        match &self.ordering {
            Some(ordering) if !taints.is_empty() => taints.only_after(ordering.clone()),
            _ => taints,
        }
    }

    /// Propagates taints through one piece of work. An operation calls this once, except that a
    /// graph's replay calls it for each step. No access may be empty.
    pub(crate) fn step<'a>(
        &mut self,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        outcome: Option<&Outcome>,
    ) {
        let mut taints = Taints::default();
        (accesses.clone().filter(|access| !access.overwrites))
            .for_each(|access| access.gather_taints(&mut taints));
        taints = self.if_ordered(taints);
        if let Some(outcome) = outcome {
            taints = outcome.begin(taints);
            self.outcomes.push(outcome.clone());
        }
        for access in accesses.filter(|access| access.write) {
            let replaced = self.if_ordered(access.clear_taints());
            if !replaced.is_empty() {
                let placeholder = provisional();
                access.add_taints(&placeholder.clone().into());
                self.replaced.push((replaced, placeholder));
            }
            access.add_taints(&taints);
        }
    }

    /// Like [`step`](Self::step), for work that may not run, and so clears no taint.
    pub(crate) fn optional_step(&mut self, accesses: &[Access<'_>]) {
        let mut taints = Taints::default();
        (accesses.iter().filter(|access| !access.overwrites))
            .for_each(|access| access.gather_taints(&mut taints));
        let taints = self.if_ordered(taints);
        (accesses.iter().filter(|access| access.write)).for_each(|own| own.add_taints(&taints));
    }

    /// Settles whether the work is ordered after `waits`. If the stream could not be made to wait
    /// for them (`is_followed` is false), the host waits instead.
    pub(super) fn settle_order(&mut self, is_followed: bool, waits: &[Use]) {
        if let Some(ordering) = self.ordering.take() {
            let is_ordered = is_followed || waits.iter().all(|work| work.wait().is_ok());
            let failure = || {
                Error::new(
                    ErrorKind::FailedWork,
                    "the call that was to write it failed",
                )
            };
            ordering.settle(is_ordered.then_some(()).ok_or_else(failure));
        }
    }

    /// Keeps the changes, once the work has been queued.
    pub(super) fn confirm(&mut self) {
        self.outcomes.clear();
        (self.replaced.drain(..)).for_each(|(_, placeholder)| placeholder.settle(Ok(())));
    }
}

/// Undoes what was not confirmed: work that was not queued has overwritten nothing, and cannot
/// fail.
impl Drop for TaintFlow {
    fn drop(&mut self) {
        self.outcomes.iter().for_each(Outcome::withdraw);
        (self.replaced.drain(..))
            .for_each(|(replaced, placeholder)| placeholder.replace_with(replaced));
    }
}

/// For all of these methods the caller must hold the allocation's lock, or have exclusive use of
/// the memory.
impl Access<'_> {
    /// Returns the access's range, cut to a growable buffer's current length, or `None` if that is
    /// empty.
    fn live_range(&self) -> Option<Range<usize>> {
        let (range, len) = (self.region.range(), self.region.allocation.growing_len());
        Some(range.start..range.end.min(len.unwrap_or(usize::MAX))).filter(|live| !live.is_empty())
    }

    /// Returns the ranges that the access covers: a window's rows if there are at most `max_rows`,
    /// and otherwise `whole`.
    fn pieces(&self, whole: Range<usize>, max_rows: usize) -> impl Iterator<Item = Range<usize>> {
        let base = self.region.allocation.place().1;
        let side = (self.rows).filter(|side| side.size[1] * side.size[2] <= max_rows);
        let rows = (side.into_iter().flat_map(|side| side.rows())).filter_map(|row| row.span());
        let rows = rows.map(move |(address, bytes)| address - base..address - base + bytes);
        rows.chain(side.is_none().then_some(whole))
    }

    /// Adds the taints of the covered memory to `into`, and removes them from the memory if
    /// `clears`.
    fn take_taints(&self, into: &mut Taints, clears: bool) {
        let allocation = self.region.allocation;
        let Some(whole) = self.live_range().filter(|_| allocation.is_tainted()) else {
            return;
        };
        allocation.with_taints(|map| {
            map.sweep();
            if !map.overlaps(&whole) {
                return;
            }
            for range in self.pieces(whole, usize::MAX) {
                map.gather(&range, into);
                if clears {
                    map.remove(range);
                }
            }
        });
    }

    pub(super) fn gather_taints(&self, into: &mut Taints) {
        self.take_taints(into, false);
    }

    /// Removes and returns the memory's taints, if the access overwrites it.
    pub(crate) fn clear_taints(&self) -> Taints {
        let mut cleared = Taints::default();
        if self.overwrites {
            self.take_taints(&mut cleared, true);
        }
        cleared
    }

    fn add_taints(&self, taints: &Taints) {
        if let Some(whole) = self.live_range().filter(|_| !taints.is_empty()) {
            let pieces = self.pieces(whole, MAX_TAINTED_ROWS);
            (self.region.allocation).with_taints(|map| pieces.for_each(|row| map.add(row, taints)));
        }
    }
}
