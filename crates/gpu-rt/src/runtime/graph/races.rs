//! Finding the steps that a changed step would race with.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::contents::{Contents, OwnedAccess, overlap};
use super::plan::{Plan, Step};

/// An allocation's address, whether it is written, and the leading zeros of the range's length.
type Class = (usize, bool, u32);

/// Every touch of a plan: by class, then by the start and end of its range, its chain and step.
#[derive(Default)]
pub(super) struct AccessIndex(BTreeMap<(Class, usize, usize), BTreeSet<(usize, usize)>>);

fn key(touch: &OwnedAccess) -> (Class, usize, usize) {
    let (allocation, range) = (Arc::as_ptr(&touch.allocation).addr(), &touch.range);
    let class = (allocation, touch.write, range.len().leading_zeros());
    (class, range.start, range.end)
}

impl AccessIndex {
    fn insert(&mut self, contents: &Contents, place: (usize, usize)) {
        for touch in &contents.owned_accesses {
            self.0.entry(key(touch)).or_default().insert(place);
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

    /// The steps that conflict with `touch`, in one set for each range.
    fn conflicts(&self, touch: &OwnedAccess) -> impl Iterator<Item = &BTreeSet<(usize, usize)>> {
        let (((allocation, ..), start, end), write) = (key(touch), touch.write);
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

/// Of each chain, the steps next before and after `step`. If those are ordered with it, so are the rest.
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
    /// A step that may run at the same time as `step`, and would race with these contents there.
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
        // The graph has no race now, so what the step already does needs no check.
        let is_new = |new: &&OwnedAccess| {
            !self.steps[step].contents.owned_accesses.iter().any(|old| {
                Arc::ptr_eq(&old.allocation, &new.allocation)
                    && old.write >= new.write
                    && old.range.start <= new.range.start
                    && new.range.end <= old.range.end
            })
        };
        (contents.owned_accesses.iter().filter(is_new))
            .flat_map(|touch| index.conflicts(touch))
            .flat_map(|places| nearest(places, step))
            .find(|&other| !self.precedes(step.min(other), step.max(other)))
            .map(|other| &self.steps[other])
    }

    /// Gives a step new contents, which have no [rival](Self::racing_step), and returns the old.
    pub(crate) fn replace(&mut self, step: usize, contents: Contents) -> Contents {
        if let Some(index) = self.access_index.get_mut() {
            let place = (self.sets.chain_of(step), step);
            index.remove(&self.steps[step].contents, place);
            index.insert(&contents, place);
        }
        std::mem::replace(&mut self.steps[step].contents, contents)
    }
}
