//! How doubts pass through work: from all that it may read to all that it may write.

use std::ops::Range;
use std::sync::Arc;

use super::{Access, Accesses};
use crate::error::{Error, ErrorKind};
use crate::outcome::{Doubt, Doubts, Outcome};

/// A taller window gets doubts on its gaps too, so that it adds only one range.
const MAX_DOUBTED_ROWS: usize = 1024;

/// The doubts' way through one operation. It is made while all of that operation's memory is locked,
/// and so before the operation is known to have been queued.
#[derive(Default)]
pub(crate) struct Flow {
    /// Whether its stream has yet to be put behind the work that its doubts are about.
    pub(super) has_waits: bool,
    /// That it is queued. Made only if that matters.
    queueing: Option<Doubt>,
    outcomes: Vec<Outcome>,
}

impl Flow {
    fn queueing(&mut self) -> Doubt {
        // Whoever asks before it is settled has seen some of the work run.
        let new = || Doubt::asking(Arc::new(|| Ok(())));
        self.queueing.get_or_insert_with(new).clone()
    }

    /// No access is empty.
    pub(crate) fn step<'a>(
        &mut self,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        outcome: Option<&Outcome>,
    ) {
        let mut doubts = Doubts::default();
        (accesses.clone().filter(|access| !access.overwrites))
            .for_each(|access| access.gather_doubts(&mut doubts));
        if self.has_waits && !doubts.is_empty() {
            // Without those waits, a reader of its result would ask about work that is still running.
            doubts = doubts.only_after(self.queueing());
        }
        if let Some(outcome) = outcome {
            doubts = outcome.begin(doubts);
            self.outcomes.push(outcome.clone());
        }
        for access in accesses.filter(|access| access.write) {
            if !access.clear_doubts().is_empty() {
                access.add_doubts(&self.queueing().into());
            }
            access.add_doubts(&doubts);
        }
    }

    /// The work is queued.
    #[inline]
    pub(super) fn confirm(&mut self) {
        self.outcomes.clear();
        if let Some(queueing) = self.queueing.take() {
            queueing.settle(Ok(()));
        }
    }
}

impl Drop for Flow {
    #[inline]
    fn drop(&mut self) {
        self.outcomes.iter().for_each(Outcome::withdraw);
        if let Some(queueing) = self.queueing.take() {
            let cause = "the call that was to write it failed";
            queueing.settle(Err(Error::new(ErrorKind::FailedWork, cause)));
        }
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

    fn pass_doubts(self, flow: &mut Flow) {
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

    fn take_doubts(&self, into: &mut Doubts, clears: bool) {
        let allocation = self.region.allocation;
        let Some(whole) = self.live_range().filter(|_| allocation.is_doubted()) else {
            return;
        };
        allocation.with_doubts(|map| {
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

    pub(super) fn gather_doubts(&self, into: &mut Doubts) {
        self.take_doubts(into, false);
    }

    /// If it overwrites, takes the doubts away, and returns them.
    pub(crate) fn clear_doubts(&self) -> Doubts {
        let mut cleared = Doubts::default();
        if self.overwrites {
            self.take_doubts(&mut cleared, true);
        }
        cleared
    }

    fn add_doubts(&self, doubts: &Doubts) {
        if let Some(whole) = self.live_range().filter(|_| !doubts.is_empty()) {
            let pieces = self.pieces(whole, MAX_DOUBTED_ROWS);
            (self.region.allocation).with_doubts(|map| pieces.for_each(|own| map.add(own, doubts)));
        }
    }
}
