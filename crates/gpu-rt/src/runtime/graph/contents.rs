//! The memory and other values that recorded work uses, which its graph must keep alive.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::Cuboid;

use super::plan::{Plan, Step};
use crate::runtime::access::{Access, Owner, Region};
use crate::runtime::alloc::Allocation;

/// An [`Access`] that keeps its allocation alive.
#[derive(Clone)]
pub(crate) struct OwnedAccess {
    pub(super) allocation: Arc<Allocation>,
    pub(super) range: Range<usize>,
    pub(super) write: bool,
    overwrites: bool,
    rows: Option<Box<Cuboid>>,
    /// If this is the first use of a buffer that was created in the capture, the whole buffer's
    /// range. Each replay starts such a buffer anew, so its taints are cleared here.
    pub(super) fresh: Option<Range<usize>>,
}

impl OwnedAccess {
    #[inline]
    pub(crate) fn access(&self) -> Access<'_> {
        let region = Region {
            allocation: &self.allocation,
            offset: self.range.start,
            bytes: self.range.len(),
        };
        Access {
            overwrites: self.overwrites,
            rows: self.rows.as_deref(),
            ..region.access(self.write)
        }
    }
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The label of a step or a whole graph, and everything that it needs kept alive.
#[derive(Clone)]
pub(crate) struct Contents {
    pub(crate) label: String,
    pub(crate) owned_accesses: Vec<OwnedAccess>,
    /// Values other than memory, such as modules, textures and callbacks.
    pub(crate) owners: Vec<Owner>,
    /// For a child graph, the contents of each of its steps.
    pub(crate) steps: Option<Arc<[Contents]>>,
    /// 1 if the step begins the body of a loop or a branch, -1 if it ends one, and otherwise 0.
    pub(super) nesting: i8,
}

impl Contents {
    /// Creates the contents of one step, leaving out accesses of no bytes.
    pub(crate) fn new<'a>(
        label: &str,
        accesses: impl IntoIterator<Item = Access<'a>>,
        owners: &[Owner],
    ) -> Self {
        let (mut owned_accesses, mut owners) = (Vec::new(), owners.to_vec());
        for access in accesses.into_iter().filter(|a| a.region.bytes > 0) {
            owners.extend(access.owner.cloned());
            owned_accesses.push(OwnedAccess {
                allocation: Arc::clone(access.region.allocation),
                range: access.region.range(),
                write: access.write,
                overwrites: access.overwrites,
                rows: access.rows.copied().map(Box::new),
                fresh: None,
            });
        }
        owned_accesses.shrink_to_fit();
        Self {
            label: label.to_owned(),
            owned_accesses,
            owners,
            steps: None,
            nesting: 0,
        }
    }

    pub(crate) fn owners_of_type<T: Send + Sync + 'static>(&self) -> Vec<Arc<T>> {
        let owners = self.owners.iter().cloned();
        owners.filter_map(|owner| owner.downcast().ok()).collect()
    }

    /// Returns the memory of the buffers that were created in the capture and that this step is the
    /// first to use.
    pub(super) fn fresh(&self) -> impl Iterator<Item = (&Arc<Allocation>, &Range<usize>)> {
        let accesses = self.owned_accesses.iter();
        accesses.filter_map(|access| Some((&access.allocation, access.fresh.as_ref()?)))
    }

    /// Marks as fresh the accesses to memory that is fresh in `old`, which these contents are about
    /// to replace.
    pub(super) fn keep_fresh_of(&mut self, old: &Self) {
        for access in &mut self.owned_accesses {
            let same = (old.fresh()).find(|(own, _)| Arc::ptr_eq(own, &access.allocation));
            access.fresh = same.map(|(_, range)| range.clone());
        }
    }

    /// Fails if the work uses a buffer that is in scratch memory. Its own capture has replaced such
    /// an access by then.
    pub(super) fn check_no_scratch_buffer(&self) -> Result<()> {
        (self.owned_accesses.iter()).try_for_each(|access| access.allocation.check_not_scratch())
    }
}

impl Plan {
    /// Merges all steps into the contents of one operation. For each allocation, the result has at
    /// most one range that covers all reads, and one that covers all writes.
    pub(crate) fn summary(&self) -> Contents {
        let (mut owned_accesses, mut owners) = (BTreeMap::<_, OwnedAccess>::new(), BTreeMap::new());
        for Step { contents, .. } in &self.steps {
            for access in &contents.owned_accesses {
                let key = (Arc::as_ptr(&access.allocation), access.write);
                let first = || OwnedAccess {
                    overwrites: false,
                    rows: None,
                    fresh: None,
                    ..access.clone()
                };
                let span = &mut owned_accesses.entry(key).or_insert_with(first).range;
                *span = span.start.min(access.range.start)..span.end.max(access.range.end);
            }
            owners.extend(
                contents
                    .owners
                    .iter()
                    .map(|owner| (Arc::as_ptr(owner).cast::<()>(), owner)),
            );
        }
        let mut owned_accesses: Vec<OwnedAccess> = owned_accesses.into_values().rev().collect();
        // A read within the written range adds no ordering, and a second access to one allocation
        // would keep the replay off the fast path.
        owned_accesses.dedup_by(|read, write| {
            Arc::ptr_eq(&read.allocation, &write.allocation)
                && write.range.start <= read.range.start
                && read.range.end <= write.range.end
        });
        Contents {
            label: format!("graph of {} steps", self.steps.len()),
            owned_accesses,
            owners: (owners.into_values().chain(&self.kept).cloned()).collect(),
            steps: None,
            nesting: 0,
        }
    }
}
