//! The doubts on one allocation, by range.

use std::ops::Range;

use rangemap::RangeMap;

use super::Taints;

/// With up to this many ranges, every use looks for cleared ones, so that the memory is soon free of all.
const FEW: usize = 4;

/// Each range that it is given is not empty.
#[derive(Default)]
pub(crate) struct TaintMap {
    ranges: RangeMap<usize, Taints>,
    /// With more, so many uses pass between two looks.
    uses_until_sweep: usize,
}

impl TaintMap {
    pub(crate) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub(crate) fn overlaps(&self, range: &Range<usize>) -> bool {
        self.ranges.overlaps(range)
    }

    pub(crate) fn gather(&self, range: &Range<usize>, into: &mut Taints) {
        (self.ranges.overlapping(range)).for_each(|(_, taints)| into.add(taints));
    }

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

    /// Forgets the cleared ones, now and then.
    pub(crate) fn sweep(&mut self) {
        self.uses_until_sweep = self.uses_until_sweep.saturating_sub(1);
        if self.uses_until_sweep == 0 || self.ranges.len() <= FEW {
            let cleared = self.ranges.iter().filter(|(_, taints)| taints.is_cleared());
            let cleared: Vec<_> = cleared.map(|(range, _)| range.clone()).collect();
            cleared.into_iter().for_each(|range| self.remove(range));
            self.uses_until_sweep = self.ranges.len();
        }
    }
}
