//! The taints on one allocation, by range of bytes. [`outcome`](super) defines taints.

use std::ops::Range;

use rangemap::RangeMap;

use super::taint::Taints;

/// With up to this many ranges, every use sweeps the map, so that the memory is soon untainted.
const MAX_EAGER_RANGES: usize = 4;

/// Maps ranges of bytes to their taints. No range that is passed in may be empty.
#[derive(Default)]
pub(crate) struct TaintMap {
    ranges: RangeMap<usize, Taints>,
    /// Counts down to the next sweep, when there are more than `MAX_EAGER_RANGES` ranges.
    uses_until_sweep: usize,
}

impl TaintMap {
    pub(crate) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub(crate) fn overlaps(&self, range: &Range<usize>) -> bool {
        self.ranges.overlaps(range)
    }

    /// Adds the taints of every range that overlaps `range` to `into`.
    pub(crate) fn gather(&self, range: &Range<usize>, into: &mut Taints) {
        (self.ranges.overlapping(range)).for_each(|(_, taints)| into.add(taints));
    }

    /// Adds `taints` to those that `range` already has.
    pub(crate) fn add(&mut self, range: Range<usize>, taints: &Taints) {
        let join = |(known, earlier): (&Range<usize>, &Taints)| {
            let mut both = Taints::default();
            both.add(earlier);
            both.add(taints);
            (known.start.max(range.start)..known.end.min(range.end), both)
        };
        let joined: Vec<_> = self.ranges.overlapping(&range).map(join).collect();
        self.ranges.insert(range, taints.clone());
        self.ranges.extend(joined);
    }

    pub(crate) fn remove(&mut self, range: Range<usize>) {
        self.ranges.remove(range);
    }

    /// Removes the ranges whose taints are all cleared. A large map does so only once in as many
    /// calls as it has ranges, which keeps the average cost constant.
    pub(crate) fn sweep(&mut self) {
        self.uses_until_sweep = self.uses_until_sweep.saturating_sub(1);
        if self.uses_until_sweep == 0 || self.ranges.len() <= MAX_EAGER_RANGES {
            let cleared = self.ranges.iter().filter(|(_, taints)| taints.is_cleared());
            let cleared: Vec<_> = cleared.map(|(range, _)| range.clone()).collect();
            cleared.into_iter().for_each(|range| self.remove(range));
            self.uses_until_sweep = self.ranges.len();
        }
    }
}
