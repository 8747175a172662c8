//! What recorded work uses, and so what its graph keeps.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gpu_rt_hal::backend::Cuboid;

use super::plan::{Plan, Step};
use crate::runtime::access::{Access, Owner, Region};
use crate::runtime::alloc::Allocation;

/// An access that keeps its memory.
#[derive(Clone)]
pub(crate) struct OwnedAccess {
    pub(super) allocation: Arc<Allocation>,
    pub(super) range: Range<usize>,
    pub(super) write: bool,
    overwrites: bool,
    rows: Option<Box<Cuboid>>,
    /// It is the first use of a buffer that each replay makes afresh.
    pub(super) is_fresh: bool,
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

/// What some work is called, and all that it needs kept.
#[derive(Clone)]
pub(crate) struct Contents {
    pub(crate) label: String,
    pub(crate) owned_accesses: Vec<OwnedAccess>,
    pub(crate) owners: Vec<Owner>,
    /// For a child graph, those of its steps.
    pub(crate) steps: Option<Arc<[Contents]>>,
}

impl Contents {
    /// Accesses of no bytes are left out.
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
                is_fresh: false,
            });
        }
        owned_accesses.shrink_to_fit();
        Self {
            label: label.to_owned(),
            owned_accesses,
            owners,
            steps: None,
        }
    }

    pub(crate) fn owners_of_type<T: Send + Sync + 'static>(&self) -> Vec<Arc<T>> {
        let owners = self.owners.iter().cloned();
        owners.filter_map(|owner| owner.downcast().ok()).collect()
    }

    /// The allocations that a replay makes afresh just before this.
    pub(crate) fn fresh(&self) -> impl Iterator<Item = &Arc<Allocation>> {
        let fresh = self.owned_accesses.iter().filter(|touch| touch.is_fresh);
        fresh.map(|touch| &touch.allocation)
    }

    /// For contents that take the place of `old`.
    pub(crate) fn keep_fresh_of(&mut self, old: &Self) {
        for touch in &mut self.owned_accesses {
            touch.is_fresh = old.fresh().any(|own| Arc::ptr_eq(own, &touch.allocation));
        }
    }
}

impl Plan {
    /// The whole as one piece of work: for each allocation, the span that is read and the span that
    /// is written.
    pub(crate) fn summary(&self) -> Contents {
        let (mut owned_accesses, mut owners) = (BTreeMap::<_, OwnedAccess>::new(), BTreeMap::new());
        for Step { contents, .. } in &self.steps {
            for touch in &contents.owned_accesses {
                let key = (Arc::as_ptr(&touch.allocation), touch.write);
                let first = || OwnedAccess {
                    overwrites: false,
                    rows: None,
                    is_fresh: false,
                    ..touch.clone()
                };
                let span = &mut owned_accesses.entry(key).or_insert_with(first).range;
                *span = span.start.min(touch.range.start)..span.end.max(touch.range.end);
            }
            owners.extend(
                contents
                    .owners
                    .iter()
                    .map(|owner| (Arc::as_ptr(owner).cast::<()>(), owner)),
            );
        }
        let mut owned_accesses: Vec<OwnedAccess> = owned_accesses.into_values().rev().collect();
        // A read within the written span adds nothing, and would keep a replay from the short way.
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
        }
    }
}
