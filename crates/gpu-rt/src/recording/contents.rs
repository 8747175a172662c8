//! What recorded work uses, and so what its graph keeps.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::plan::{Plan, Step};
use crate::access::{Access, Accesses, Owner, Region};
use crate::alloc::Allocation;

/// An access that keeps its memory.
#[derive(Clone)]
pub(crate) struct Touch {
    pub(super) allocation: Arc<Allocation>,
    pub(super) range: Range<usize>,
    pub(super) write: bool,
}

impl<'a> Accesses<'a> for &'a [Touch] {
    fn count(self) -> usize {
        self.len()
    }

    #[inline]
    fn get(self, index: usize) -> Option<Access<'a>> {
        Some(self[index].access())
    }
}

impl Touch {
    #[inline]
    pub(crate) fn access(&self) -> Access<'_> {
        let region = Region {
            allocation: &self.allocation,
            offset: self.range.start,
            bytes: self.range.len(),
        };
        Access {
            region,
            write: self.write,
            owner: None,
        }
    }
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// What some work is called, and all that it needs kept.
pub(crate) struct Contents {
    pub(crate) label: String,
    pub(crate) touches: Vec<Touch>,
    pub(crate) owners: Vec<Owner>,
}

impl Contents {
    pub(crate) fn new(label: &str, accesses: &[Access<'_>], owners: &[Owner]) -> Self {
        let touch = |access: &Access<'_>| Touch {
            allocation: Arc::clone(access.region.allocation),
            range: access.region.range(),
            write: access.write,
        };
        let through = accesses.iter().filter_map(|access| access.owner);
        Self {
            label: label.to_owned(),
            touches: accesses.iter().map(touch).collect(),
            owners: owners.iter().chain(through).cloned().collect(),
        }
    }
}

impl Plan {
    /// The whole as one piece of work: for each allocation, the span that is read and the span that
    /// is written.
    pub(crate) fn summary(&self) -> Contents {
        let (mut touches, mut owners) = (BTreeMap::<_, Touch>::new(), BTreeMap::new());
        for Step { contents, .. } in &self.steps {
            for touch in &contents.touches {
                let key = (Arc::as_ptr(&touch.allocation), touch.write);
                let span = &mut touches.entry(key).or_insert_with(|| touch.clone()).range;
                *span = span.start.min(touch.range.start)..span.end.max(touch.range.end);
            }
            owners.extend(
                contents
                    .owners
                    .iter()
                    .map(|owner| (Arc::as_ptr(owner).cast::<()>(), owner)),
            );
        }
        let mut touches: Vec<Touch> = touches.into_values().rev().collect();
        // A read within the written span adds nothing, and would keep a replay from the short way.
        touches.dedup_by(|read, write| {
            Arc::ptr_eq(&read.allocation, &write.allocation)
                && write.range.start <= read.range.start
                && read.range.end <= write.range.end
        });
        Contents {
            label: format!("graph of {} steps", self.steps.len()),
            touches,
            owners: owners.into_values().cloned().collect(),
        }
    }
}
