//! How doubts pass through work: from all that it may read to all that it may write.

use std::ops::Range;
use std::sync::Arc;

use super::{Access, Accesses};
use crate::backend::driver::Cuboid;
use crate::outcome::{Doubt, Doubts, Outcome};

/// The doubts' way through one operation. It is made while all of that operation's memory is locked.
#[derive(Default)]
pub(crate) struct Flow {
    /// The doubts of what it overwrites, and one that stands in for them until the work is queued.
    replaced: Option<(Doubts, Doubt)>,
}

impl Flow {
    /// No access is empty.
    pub(crate) fn step<'a>(
        &mut self,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        outcome: Option<&Outcome>,
    ) {
        let mut doubts = Doubts::default();
        (accesses.clone().filter(|access| !access.overwrites))
            .for_each(|access| access.gather_doubts(&mut doubts));
        if let Some(outcome) = outcome {
            doubts = outcome.begin(doubts);
        }
        for access in accesses.filter(|access| access.write) {
            let replaced = access.clear_doubts();
            if !replaced.is_empty() {
                // Whoever asks about it has seen later work run, so this work was queued.
                let stand_in = || (Doubts::default(), Doubt::asking(Arc::new(|| Ok(()))));
                let (all, stand_in) = self.replaced.get_or_insert_with(stand_in);
                all.add(&replaced);
                access.add_doubts(&stand_in.clone().into());
            }
            access.add_doubts(&doubts);
        }
    }

    /// The work is queued.
    #[inline]
    pub(super) fn confirm(&mut self) {
        if let Some((_, stand_in)) = self.replaced.take() {
            stand_in.settle(Ok(()));
        }
    }
}

/// Work that was not queued has overwritten nothing.
impl Drop for Flow {
    #[inline]
    fn drop(&mut self) {
        if let Some((replaced, stand_in)) = self.replaced.take() {
            stand_in.inherit(replaced);
            stand_in.withdraw();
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

    /// Visits what it covers, if any of that is in doubt.
    fn for_each_doubted(&self, into: &mut Doubts, clears: bool) {
        let allocation = self.region.allocation;
        let Some(whole) = self.live_range().filter(|_| allocation.is_doubted()) else {
            return;
        };
        allocation.with_doubts(|map| {
            map.sweep();
            if !map.overlaps(&whole) {
                return;
            }
            let visit = |range: Range<usize>| {
                map.gather(&range, into);
                if clears {
                    map.remove(range);
                }
            };
            let Some(side) = self.rows else {
                return [whole].into_iter().for_each(visit);
            };
            let base = allocation.place().1;
            let rows = side.rows().filter_map(|row: Cuboid| row.span());
            (rows.map(|(address, bytes)| address - base..address - base + bytes)).for_each(visit);
        });
    }

    pub(super) fn gather_doubts(&self, into: &mut Doubts) {
        self.for_each_doubted(into, false);
    }

    /// If it overwrites, takes the doubts away, and returns them.
    pub(crate) fn clear_doubts(&self) -> Doubts {
        let mut cleared = Doubts::default();
        if self.overwrites {
            self.for_each_doubted(&mut cleared, true);
        }
        cleared
    }

    /// A window's gaps get them too, so that a tall one adds only one range.
    fn add_doubts(&self, doubts: &Doubts) {
        if let Some(range) = self.live_range().filter(|_| !doubts.is_empty()) {
            (self.region.allocation).with_doubts(|map| map.add(range, doubts));
        }
    }
}
