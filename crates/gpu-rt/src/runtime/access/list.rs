//! The accesses of one operation. A launch supplies them straight from its arguments, so they are
//! reached through a trait and need not be collected first.

use super::declaration::{Access, Region};
use super::flow::TaintFlow;
use crate::runtime::outcome::Outcome;

/// How many accesses are held without allocating: enough for a kernel's parameters and a few
/// indirect accesses.
pub(crate) const INLINE_ACCESSES: usize = 32;

/// The accesses of one operation, by index. An index must give the same answer every time.
pub(crate) trait Accesses<'a>: Copy {
    fn count(self) -> usize;
    /// Returns the access at `index`, or `None` if that is an argument with no memory.
    fn get(self, index: usize) -> Option<Access<'a>>;

    /// Returns the access's region. Override this to skip working out whether it writes.
    #[inline(always)]
    fn region(self, index: usize) -> Option<Region<'a>> {
        self.get(index).map(|access| access.region)
    }

    /// Returns the accesses that cover at least one byte.
    fn touching(self) -> impl Iterator<Item = Access<'a>> + Clone {
        let all = (0..self.count()).filter_map(move |index| self.get(index));
        all.filter(|access| access.region.bytes > 0)
    }

    /// Returns whether the work has an [`Outcome`], and so taints what it writes even if its inputs
    /// are clean.
    #[inline(always)]
    fn is_fallible(self) -> bool {
        false
    }

    /// Passes taints on from what the work reads to what it writes.
    fn propagate_taints(self, flow: &mut TaintFlow) {
        flow.step(self.touching(), None);
    }
}

impl<'a> Accesses<'a> for &[Access<'a>] {
    #[inline]
    fn count(self) -> usize {
        self.len()
    }

    #[inline]
    fn get(self, index: usize) -> Option<Access<'a>> {
        Some(self[index])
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
