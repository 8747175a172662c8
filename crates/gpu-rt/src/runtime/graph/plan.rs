//! The *plan*: this crate's own copy of a graph, with its steps, their edges and what each step
//! uses.
//!
//! A *step* is one recorded operation. It *follows* another step if a path of edges leads to it
//! from that step. Each step stores its *reach*, the set of steps that it follows. That lets a new
//! step leave out the edges that other edges imply.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use gpu_rt_hal::backend::{LaunchMode, NodeHandle};
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::Contents;
use super::races::AccessIndex;
use super::step_sets::{StepSet, StepSets};
use crate::runtime::access::Owner;

/// The budget for computing reaches, in visited trie branches: its initial value, and what each
/// edge adds. Only hundreds of parallel paths that keep crossing can use it up. Some implied edges
/// then stay in the graph, which is harmless.
const FIRST_BUDGET: usize = 4096;
const BUDGET_PER_EDGE: usize = 16;

/// A point in a capture, which stands for some recorded work and everything that the work depends
/// on.
///
/// [`Stream::node`](crate::Stream::node) and [`Stream::last_node`](crate::Stream::last_node) return
/// one. It is valid only for that capture and the graph that results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GraphNode {
    pub(super) plan: u64,
    index: usize,
}

/// A point in a capture: what a [`GraphNode`] refers to, or how far one captured stream has got.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    /// The steps that the next work must follow.
    pub(super) steps: StepSet,
    /// The step that was recorded last before this point. `Graph::set_launch` changes this step.
    pub(crate) last: Option<usize>,
}

/// One recorded operation.
pub(crate) struct Step {
    pub(crate) contents: Contents,
    /// The steps that have an edge to this one, in ascending order. None of them is known to follow
    /// another.
    pub(crate) after: Vec<usize>,
    /// The vendor's frontier after this step: the nodes that a later step must follow.
    pub(crate) nodes: Vec<NodeHandle>,
    /// The launch's mode, if the step is a launch. A launch is exactly one of the vendor's nodes.
    pub(crate) launch: Option<LaunchMode>,
    /// The index of the section that has the launch.
    pub(super) section: usize,
    /// This step, and the steps that it is known to follow.
    reach: StepSet,
}

/// The edges into a new step, and the steps that it follows through them.
pub(super) struct Edges {
    pub(super) after: Vec<usize>,
    reach: StepSet,
}

pub(crate) struct Plan {
    pub(super) id: u64,
    /// In the order of recording, so every edge points forwards.
    pub(crate) steps: Vec<Step>,
    /// Values from `Stream::keep_alive`, which stay even if steps are replaced.
    pub(super) kept: Vec<Owner>,
    pub(super) sets: StepSets,
    /// Built when a step is first changed.
    pub(super) access_index: OnceLock<AccessIndex>,
    /// The steps that no other follows.
    leaves: BTreeSet<usize>,
    /// The place of each [`GraphNode`], by its index.
    places: Vec<Place>,
    budget: usize,
    /// Set once the budget has run out. A step's reach may then lack some steps that it follows.
    has_gaps: bool,
}

impl Default for Plan {
    fn default() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            steps: Vec::new(),
            kept: Vec::new(),
            sets: StepSets::default(),
            access_index: OnceLock::new(),
            leaves: BTreeSet::new(),
            places: Vec::new(),
            budget: FIRST_BUDGET,
            has_gaps: false,
        }
    }
}

impl Plan {
    /// Returns whether `later` is `earlier`, or a path of edges leads from `earlier` to `later`.
    pub(super) fn precedes(&self, earlier: usize, later: usize) -> bool {
        let mut unvisited = BTreeSet::from([later]);
        while let Some(step) = unvisited.pop_last() {
            let Step { after, reach, .. } = &self.steps[step];
            if self.sets.contains(*reach, earlier) {
                return true;
            }
            if self.has_gaps {
                unvisited.extend(after.iter().filter(|&&step| step >= earlier));
            }
        }
        false
    }

    /// Returns the edges that put a new step after all of `steps`, leaving out those that other
    /// edges imply. Fewer edges matter because a GPU runs a plain chain fastest.
    pub(super) fn minimal_edges(&mut self, steps: StepSet) -> Edges {
        let (mut after, mut reach) = (Vec::new(), StepSet::EMPTY);
        while let Some(step) = self.sets.latest_outside(steps, reach) {
            after.push(step);
            self.budget += BUDGET_PER_EDGE;
            reach = (self.sets).union_within(reach, self.steps[step].reach, &mut self.budget);
            if self.budget == 0 {
                self.has_gaps = true;
                reach = self.sets.union(reach, StepSet::of(step));
            }
        }
        after.reverse();
        Edges { after, reach }
    }

    /// Adds a step, and returns its index.
    pub(super) fn push(&mut self, contents: Contents, Edges { after, reach }: Edges) -> usize {
        let index = self.steps.len();
        self.sets.add_step(reach);
        after.iter().for_each(|step| _ = self.leaves.remove(step));
        self.leaves.insert(index);
        self.steps.push(Step {
            contents,
            after,
            nodes: Vec::new(),
            launch: None,
            section: 0,
            reach: self.sets.union(reach, StepSet::of(index)),
        });
        index
    }

    pub(super) fn leaves(&self) -> Vec<usize> {
        self.leaves.iter().copied().collect()
    }

    /// Returns whether `steps` is exactly the plan's only leaf, so that whatever follows it follows
    /// every step.
    pub(super) fn ends_in(&self, steps: StepSet) -> bool {
        self.leaves
            .iter()
            .map(|&leaf| StepSet::of(leaf))
            .eq([steps])
    }

    /// Stores a place, and returns a node that refers to it.
    pub(super) fn add_node(&mut self, place: Place) -> GraphNode {
        self.places.push(place);
        GraphNode {
            plan: self.id,
            index: self.places.len() - 1,
        }
    }

    /// Returns the place that `node` refers to. Fails if the node came from another capture.
    pub(crate) fn place(&self, node: GraphNode) -> Result<&Place> {
        let place = self.places.get(node.index).filter(|_| node.plan == self.id);
        place.ok_or_else(|| Error::new(ErrorKind::Capture, "the node belongs to another capture"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds a plan in which each step follows a few random earlier ones. Also returns each step's
    /// ancestors, itself included. `is_starved` empties the budget before each step.
    fn random_plan(seed: u64, steps: usize, is_starved: bool) -> (Plan, Vec<BTreeSet<usize>>) {
        let (mut random, mut plan) = (fastrand::Rng::with_seed(seed), Plan::default());
        let mut ancestors: Vec<BTreeSet<usize>> = Vec::new();
        for step in 0..steps {
            let (mut wanted, mut all) = (StepSet::EMPTY, BTreeSet::from([step]));
            for _ in 0..random.usize(..10).min(step) {
                let earlier = random.usize(..step);
                wanted = plan.sets.union(wanted, StepSet::of(earlier));
                all.extend(&ancestors[earlier]);
            }
            ancestors.push(all);
            if is_starved {
                plan.budget = 0;
            }
            let edges = plan.minimal_edges(wanted);
            plan.push(Contents::new("", [], &[]), edges);
        }
        (plan, ancestors)
    }

    #[test]
    fn precedence_is_reachability_and_no_edge_is_implied() {
        const STEPS: usize = 200;
        for seed in 0..10 {
            let (plan, ancestors) = random_plan(seed, STEPS, false);
            for (later, all) in ancestors.iter().enumerate() {
                assert!((0..STEPS).all(|step| plan.precedes(step, later) == all.contains(&step)));
                let after = &plan.steps[later].after;
                let is_implied = |a| after.iter().any(|b| a != b && ancestors[*b].contains(a));
                assert!(!after.iter().any(is_implied));
            }
            let is_leaf =
                |step: &usize| !ancestors[step + 1..].iter().any(|all| all.contains(step));
            assert!(plan.leaves().into_iter().eq((0..STEPS).filter(is_leaf)));
        }
    }

    #[test]
    fn no_order_is_lost_when_the_budget_runs_out() {
        const STEPS: usize = 2000;
        let (plan, ancestors) = random_plan(0, STEPS, true);
        let lacks_some = |(step, all): (&Step, &BTreeSet<usize>)| {
            (all.iter()).any(|&earlier| !plan.sets.contains(step.reach, earlier))
        };
        assert!(
            plan.steps
                .iter()
                .zip(&ancestors)
                .skip(STEPS - 30)
                .any(lacks_some)
        );
        for (later, all) in ancestors.iter().enumerate().skip(STEPS - 30) {
            assert!((0..STEPS).all(|step| plan.precedes(step, later) == all.contains(&step)));
        }
    }
}
