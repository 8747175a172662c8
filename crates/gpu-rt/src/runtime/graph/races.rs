//! Checking that a step with new contents would not race with a parallel step.
//!
//! Changing a launch cannot add edges, so every step that conflicts with the new launch must
//! already be ordered with it. [`step_sets`](super::step_sets) defines *chains*.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::contents::{Contents, OwnedAccess, overlap};
use super::plan::{Plan, Step};

/// A group of accesses: the allocation's address, whether they write, and the leading zeros of
/// their length. The bound on the length limits how far before a range an overlapping one can
/// start.
type Class = (usize, bool, u32);

/// An index of all accesses in a plan. It maps a class and a range's start and end to the steps
/// that make such an access, each as `(chain, step)`.
#[derive(Default)]
pub(super) struct AccessIndex(BTreeMap<(Class, usize, usize), BTreeSet<(usize, usize)>>);

/// Returns the access's key in an [`AccessIndex`].
fn key(access: &OwnedAccess) -> (Class, usize, usize) {
    let (allocation, range) = (Arc::as_ptr(&access.allocation).addr(), &access.range);
    let class = (allocation, access.write, range.len().leading_zeros());
    (class, range.start, range.end)
}

impl AccessIndex {
    fn insert(&mut self, contents: &Contents, place: (usize, usize)) {
        for access in &contents.owned_accesses {
            self.0.entry(key(access)).or_default().insert(place);
        }
    }

    fn remove(&mut self, contents: &Contents, place: (usize, usize)) {
        for key in contents.owned_accesses.iter().map(key) {
            let is_last = |places: &mut BTreeSet<_>| places.remove(&place) && places.is_empty();
            if self.0.get_mut(&key).is_some_and(is_last) {
                self.0.remove(&key);
            }
        }
    }

    /// Returns the steps that conflict with `access`, as one set for each distinct range.
    fn conflicts(&self, access: &OwnedAccess) -> impl Iterator<Item = &BTreeSet<(usize, usize)>> {
        let (((allocation, ..), start, end), write) = (key(access), access.write);
        // Visit each class of this allocation that can conflict. Reads sort before writes, so a
        // read starts at the writes.
        let class_from = move |class: Class| {
            let (&(class, ..), _) = self.0.range((class, 0, 0)..).next()?;
            (class.0 == allocation).then_some(class)
        };
        let first = class_from((allocation, !write, 0));
        let classes = std::iter::successors(first, move |&(_, write, zeros)| {
            class_from((allocation, write, zeros + 1))
        });
        let near = classes.flat_map(move |class| {
            let longest = usize::MAX.checked_shr(class.2).unwrap_or(0);
            (self.0).range((class, start.saturating_sub(longest), 0)..(class, end, 0))
        });
        near.filter(move |(key, _)| overlap(&(key.1..key.2), &(start..end)))
            .map(|(_, places)| places)
    }
}

/// Returns, for each chain in `places`, the steps just before and just after `step`. If those are
/// ordered with `step`, so are the chain's other steps.
fn nearest(places: &BTreeSet<(usize, usize)>, step: usize) -> impl Iterator<Item = usize> {
    let chain_from = |chain| places.range((chain, 0)..).next().map(|place| place.0);
    let chains = std::iter::successors(chain_from(0), move |chain| chain_from(chain + 1));
    chains.flat_map(move |chain| {
        let before = places.range((chain, 0)..(chain, step)).next_back();
        let after = places.range((chain, step + 1)..(chain + 1, 0)).next();
        before.into_iter().chain(after).map(|place| place.1)
    })
}

impl Plan {
    /// Returns a step that conflicts with `contents` and may run at the same time as `step`, if
    /// there is one.
    pub(crate) fn racing_step(&self, step: usize, contents: &Contents) -> Option<&Step> {
        // In a single chain nothing is parallel.
        if self.sets.chain_count() == 1 {
            return None;
        }
        let index = self.access_index.get_or_init(|| {
            let mut index = AccessIndex::default();
            for (step, Step { contents, .. }) in self.steps.iter().enumerate() {
                index.insert(contents, (self.sets.chain_of(step), step));
            }
            index
        });
        // The graph has no race as it is, so an access that the step already makes needs no check.
        let is_new = |new: &&OwnedAccess| {
            !self.steps[step].contents.owned_accesses.iter().any(|old| {
                Arc::ptr_eq(&old.allocation, &new.allocation)
                    && old.write >= new.write
                    && old.range.start <= new.range.start
                    && new.range.end <= old.range.end
            })
        };
        (contents.owned_accesses.iter().filter(is_new))
            .flat_map(|access| index.conflicts(access))
            .flat_map(|places| nearest(places, step))
            .find(|&other| !self.precedes(step.min(other), step.max(other)))
            .map(|other| &self.steps[other])
    }

    /// Gives a step new contents, and returns the old. The caller has checked that the new contents
    /// have no [racing step](Self::racing_step).
    pub(crate) fn replace(&mut self, step: usize, contents: Contents) -> Contents {
        if let Some(index) = self.access_index.get_mut() {
            let place = (self.sets.chain_of(step), step);
            index.remove(&self.steps[step].contents, place);
            index.insert(&contents, place);
        }
        std::mem::replace(&mut self.steps[step].contents, contents)
    }
}
