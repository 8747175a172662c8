//! How doubts pass through work: from all that it may read to all that it may write.

use std::ops::Range;
use std::sync::Arc;

use gpu_rt_hal::{Error, ErrorKind};

use super::{Access, Accesses};
use crate::runtime::order::Use;
use crate::runtime::outcome::{Outcome, Taint, Taints};

/// A taller window gets doubts on its gaps too, so that it adds only one range.
const MAX_TAINTED_ROWS: usize = 1024;

/// The doubts' way through one operation. It is made while all of that operation's memory is locked,
/// and so before the operation is known to have been queued.
pub(crate) struct TaintFlow {
    /// That its stream gets behind the work which its doubts are about. Set until that is known.
    ordering: Option<Taint>,
    /// The doubts of each thing that it overwrites, and one that stands in for them meanwhile.
    replaced: Vec<(Taints, Taint)>,
    outcomes: Vec<Outcome>,
}

/// Whoever asks about it before it is settled has seen some of the work run.
fn provisional() -> Taint {
    Taint::asking(Arc::new(|| Ok(())))
}

impl TaintFlow {
    /// If its stream has waits still to queue and cannot, a reader must not ask about work that is running.
    pub(super) fn new(has_waits: bool) -> Self {
        Self {
            ordering: has_waits.then(provisional),
            replaced: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    fn if_ordered(&self, taints: Taints) -> Taints {
        match &self.ordering {
            Some(ordering) if !taints.is_empty() => taints.only_after(ordering.clone()),
            _ => taints,
        }
    }

    /// No access is empty.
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
                let stand_in = provisional();
                access.add_taints(&stand_in.clone().into());
                self.replaced.push((replaced, stand_in));
            }
            access.add_taints(&taints);
        }
    }

    /// `waits` are what its stream was to follow. If it could not, the host waits for them in its place.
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

    /// The work is queued.
    pub(super) fn confirm(&mut self) {
        self.outcomes.clear();
        (self.replaced.drain(..)).for_each(|(_, stand_in)| stand_in.settle(Ok(())));
    }
}

/// Work that was not queued has overwritten nothing, and has no outcome.
impl Drop for TaintFlow {
    fn drop(&mut self) {
        self.outcomes.iter().for_each(Outcome::withdraw);
        (self.replaced.drain(..)).for_each(|(replaced, stand_in)| stand_in.replace_with(replaced));
    }
}

/// The accesses of work that can fail after it is queued.
#[derive(Clone, Copy)]
pub(crate) struct Fallible<'a>(pub(crate) &'a [Access<'a>], pub(crate) &'a Outcome);

impl<'a> Accesses<'a> for Fallible<'a> {
    fn count(self) -> usize {
        self.0.count()
    }

    fn get(self, index: usize) -> Option<Access<'a>> {
        Accesses::get(self.0, index)
    }

    fn is_fallible(self) -> bool {
        true
    }

    fn propagate_taints(self, flow: &mut TaintFlow) {
        flow.step(self.touching(), Some(self.1));
    }
}

/// For all of these, the caller holds the allocation's lock, or has the memory to itself.
impl Access<'_> {
    /// Its range, less what a growable buffer has not grown to. None if that is empty.
    fn live_range(&self) -> Option<Range<usize>> {
        let (range, len) = (self.region.range(), self.region.allocation.growing_len());
        Some(range.start..range.end.min(len.unwrap_or(usize::MAX))).filter(|live| !live.is_empty())
    }

    /// What it covers of its live range: all of it, or a window's rows if they are no more than these.
    fn pieces(&self, whole: Range<usize>, most_rows: usize) -> impl Iterator<Item = Range<usize>> {
        let base = self.region.allocation.place().1;
        let side = (self.rows).filter(|side| side.size[1] * side.size[2] <= most_rows);
        let rows = (side.into_iter().flat_map(|side| side.rows())).filter_map(|row| row.span());
        let rows = rows.map(move |(address, bytes)| address - base..address - base + bytes);
        rows.chain(side.is_none().then_some(whole))
    }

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

    /// If it overwrites, takes the doubts away, and returns them.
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
            (self.region.allocation).with_taints(|map| pieces.for_each(|own| map.add(own, taints)));
        }
    }
}
