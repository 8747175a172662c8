//! The doubts on one allocation, by range.

use std::ops::Range;

use rangemap::RangeMap;

use super::Doubts;

/// With up to this many ranges, every use looks for cleared ones, so that the memory is soon free of all.
const FEW: usize = 4;

/// Each range that it is given is not empty.
#[derive(Default)]
pub(crate) struct DoubtMap {
    ranges: RangeMap<usize, Doubts>,
    /// With more, so many uses pass between two looks.
    uses_until_sweep: usize,
}

impl DoubtMap {
    pub(crate) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub(crate) fn overlaps(&self, range: &Range<usize>) -> bool {
        self.ranges.overlaps(range)
    }

    pub(crate) fn gather(&self, range: &Range<usize>, into: &mut Doubts) {
        (self.ranges.overlapping(range)).for_each(|(_, doubts)| into.add(doubts));
    }

    pub(crate) fn add(&mut self, range: Range<usize>, doubts: &Doubts) {
        let join = |(known, earlier): (&Range<usize>, &Doubts)| {
            let mut both = Doubts::default();
            both.add(earlier);
            both.add(doubts);
            (known.start.max(range.start)..known.end.min(range.end), both)
        };
        let joined: Vec<_> = self.ranges.overlapping(&range).map(join).collect();
        self.ranges.insert(range, doubts.clone());
        self.ranges.extend(joined);
    }

    pub(crate) fn remove(&mut self, range: Range<usize>) {
        self.ranges.remove(range);
    }

    /// Forgets the cleared ones, now and then.
    pub(crate) fn sweep(&mut self) {
        self.uses_until_sweep = self.uses_until_sweep.saturating_sub(1);
        if self.uses_until_sweep == 0 || self.ranges.len() <= FEW {
            let cleared = self.ranges.iter().filter(|(_, doubts)| doubts.is_cleared());
            let cleared: Vec<_> = cleared.map(|(range, _)| range.clone()).collect();
            cleared.into_iter().for_each(|range| self.remove(range));
            self.uses_until_sweep = self.ranges.len();
        }
    }
}
