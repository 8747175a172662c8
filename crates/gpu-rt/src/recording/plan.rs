//! A graph as the library sees it: steps, the edges between them, and what each one uses.

use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use super::Contents;
use crate::backend::driver::{LaunchMode, NodeHandle};
use crate::error::{Error, ErrorKind, Result};

/// A place in a capture: some recorded work, with all that it follows.
///
/// It comes from [`Stream::node`](crate::Stream::node) or [`last_node`](crate::Stream::last_node),
/// and means something only to that capture and its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GraphNode {
    pub(super) plan: u64,
    index: usize,
}

/// What a [`GraphNode`] stands for, and where a stream has got to in a capture.
#[derive(Clone, Default)]
pub(crate) struct Place {
    /// The steps that whatever comes next must follow.
    pub(super) steps: Vec<usize>,
    /// The step that was recorded last, on the way here.
    pub(crate) last: Option<usize>,
}

pub(crate) struct Step {
    pub(crate) contents: Contents,
    /// None of these follows another of them.
    pub(crate) after: Vec<usize>,
    /// The vendor's nodes that end it.
    pub(crate) nodes: Vec<NodeHandle>,
    /// Set if it is a launch, and so one node.
    pub(crate) launch: Option<LaunchMode>,
    /// Steps are strung into chains, in which each follows the one before.
    chain: usize,
    /// For each chain that it follows any of, the last such step. It counts itself.
    reach: SmallVec<[(usize, usize); 2]>,
}

pub(crate) struct Plan {
    pub(super) id: u64,
    /// In the order of recording, so every edge points forwards.
    pub(crate) steps: Vec<Step>,
    chain_ends: Vec<usize>,
    places: Vec<Place>,
}

impl Default for Plan {
    fn default() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            steps: Vec::new(),
            chain_ends: Vec::new(),
            places: Vec::new(),
        }
    }
}

impl Plan {
    /// Whether `later` is `earlier`, or a path of edges leads to it from there.
    pub(super) fn precedes(&self, earlier: usize, later: usize) -> bool {
        let (chain, reach) = (self.steps[earlier].chain, &self.steps[later].reach);
        reach
            .binary_search_by_key(&chain, |&(chain, _)| chain)
            .is_ok_and(|found| reach[found].1 >= earlier)
    }

    /// Leaves out the edges that others imply. A GPU runs a plain chain fastest.
    pub(super) fn fewest(&self, mut steps: Vec<usize>) -> Vec<usize> {
        steps.sort_unstable();
        let mut kept = Vec::new();
        for step in steps.into_iter().rev() {
            if !kept.iter().any(|&later| self.precedes(step, later)) {
                kept.push(step);
            }
        }
        kept.reverse();
        kept
    }

    pub(super) fn push(&mut self, contents: Contents, after: Vec<usize>) -> usize {
        let index = self.steps.len();
        let inherited = after
            .iter()
            .flat_map(|&step| self.steps[step].reach.iter().copied());
        let open = inherited
            .clone()
            .find(|&(chain, step)| self.chain_ends[chain] == step);
        let chain = open.map_or(self.chain_ends.len(), |(chain, _)| chain);
        self.chain_ends
            .resize(self.chain_ends.len().max(chain + 1), 0);
        self.chain_ends[chain] = index;

        let mut reach: SmallVec<[_; 2]> = inherited.chain([(chain, index)]).collect();
        reach.sort_unstable_by_key(|&(chain, step)| (chain, std::cmp::Reverse(step)));
        reach.dedup_by_key(|&mut (chain, _)| chain);
        self.steps.push(Step {
            contents,
            after,
            nodes: Vec::new(),
            launch: None,
            chain,
            reach,
        });
        index
    }

    /// Those that no other follows.
    pub(super) fn leaves(&self) -> Vec<usize> {
        self.fewest(self.chain_ends.clone())
    }

    pub(super) fn name(&mut self, place: Place) -> GraphNode {
        self.places.push(place);
        GraphNode {
            plan: self.id,
            index: self.places.len() - 1,
        }
    }

    pub(crate) fn place(&self, node: GraphNode) -> Result<&Place> {
        let place = self.places.get(node.index).filter(|_| node.plan == self.id);
        place.ok_or_else(|| Error::new(ErrorKind::Capture, "the node belongs to another capture"))
    }

    /// A step that may run at the same time as `step`, and would race with these contents there.
    pub(crate) fn rival(&self, step: usize, contents: &Contents) -> Option<&Step> {
        let is_unordered = |&other: &usize| !self.precedes(step.min(other), step.max(other));
        let conflicts = |other: &&Step| {
            other.contents.touches.iter().any(|theirs| {
                contents
                    .touches
                    .iter()
                    .any(|ours| ours.conflicts_with(theirs))
            })
        };
        // In a single chain nothing is parallel, and updating each of its steps stays linear.
        if self.chain_ends.len() == 1 {
            return None;
        }
        (0..self.steps.len())
            .filter(is_unordered)
            .map(|other| &self.steps[other])
            .find(conflicts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn precedence_is_reachability_and_no_edge_is_implied() {
        const STEPS: usize = 60;
        for seed in 0..100 {
            let (mut random, mut plan) = (fastrand::Rng::with_seed(seed), Plan::default());
            let mut ancestors: Vec<u64> = Vec::new();
            for step in 0..STEPS {
                let wanted: Vec<usize> = (0..random.usize(..4).min(step))
                    .map(|_| random.usize(..step))
                    .collect();
                ancestors.push(
                    wanted
                        .iter()
                        .fold(1 << step, |all, &earlier| all | ancestors[earlier]),
                );
                let after = plan.fewest(wanted);
                assert!(
                    after
                        .iter()
                        .all(|&a| after.iter().all(|&b| a == b || ancestors[b] >> a & 1 == 0))
                );
                plan.push(Contents::new("", &[], &[]), after);
            }
            for (later, ancestors) in ancestors.iter().enumerate() {
                assert!((0..STEPS).all(
                    |earlier| plan.precedes(earlier, later) == (ancestors >> earlier & 1 == 1)
                ));
            }
            let is_leaf = |&step: &usize| {
                ancestors[step + 1..]
                    .iter()
                    .all(|later| later >> step & 1 == 0)
            };
            assert!(plan.leaves().into_iter().eq((0..STEPS).filter(is_leaf)));
        }
    }
}
