//! A graph as the library sees it: steps, the edges between them, and what each one uses.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use gpu_rt_hal::backend::{LaunchMode, NodeHandle};
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::Contents;
use super::races::AccessIndex;
use super::step_sets::{StepSet, StepSets};
use crate::runtime::access::Owner;

/// How much work may go into noting what steps follow: this at first, and more for each edge. Only
/// hundreds of branches that keep crossing use it up. Some implied edges then stay, which is harmless.
const FIRST_BUDGET: usize = 4096;
const BUDGET_PER_EDGE: usize = 16;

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
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    /// The steps that whatever comes next must follow.
    pub(super) steps: StepSet,
    /// The step that was recorded last, on the way here.
    pub(crate) last: Option<usize>,
}

pub(crate) struct Step {
    pub(crate) contents: Contents,
    /// In order. None of these is known to follow another of them.
    pub(crate) after: Vec<usize>,
    /// The vendor's nodes that end it.
    pub(crate) nodes: Vec<NodeHandle>,
    /// Set if it is a launch, and so one node.
    pub(crate) launch: Option<LaunchMode>,
    /// Itself, and the steps that it is known to follow.
    reach: StepSet,
}

/// The edges into a step.
pub(super) struct Edges {
    pub(super) after: Vec<usize>,
    reach: StepSet,
}

pub(crate) struct Plan {
    pub(super) id: u64,
    /// In the order of recording, so every edge points forwards.
    pub(crate) steps: Vec<Step>,
    /// Values that the graph keeps whatever becomes of its steps.
    pub(super) kept: Vec<Owner>,
    pub(super) sets: StepSets,
    /// Made when a step is first changed.
    pub(super) access_index: OnceLock<AccessIndex>,
    /// The steps that no other follows.
    leaves: BTreeSet<usize>,
    places: Vec<Place>,
    budget: usize,
    /// Set once the budget has run out, after which a step's reach may lack some that it follows.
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
    /// Whether `later` is `earlier`, or a path of edges leads to it from there.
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

    /// Edges that put a step behind all of `steps`, but for those that others imply. A GPU runs a
    /// plain chain fastest.
    pub(super) fn fewest(&mut self, steps: StepSet) -> Edges {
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
            reach: self.sets.union(reach, StepSet::of(index)),
        });
        index
    }

    pub(super) fn leaves(&self) -> Vec<usize> {
        self.leaves.iter().copied().collect()
    }

    /// Whether `steps` is the only leaf, so that whatever follows it follows every step.
    pub(super) fn ends_in(&self, steps: StepSet) -> bool {
        self.leaves
            .iter()
            .map(|&leaf| StepSet::of(leaf))
            .eq([steps])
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
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A plan whose steps each ask to follow a few at random, and for each step those that it must follow.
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
            let edges = plan.fewest(wanted);
            plan.push(Contents::new("", [], &[]), edges);
        }
        (plan, ancestors)
    }

    #[test]
    fn precedence_is_reachability_and_no_edge_is_implied() {
        const STEPS: usize = 200;
        for seed in 0..10 {
            let (plan, ancestors) = random_plan(seed, STEPS, false);
            for (later, own) in ancestors.iter().enumerate() {
                assert!((0..STEPS).all(|step| plan.precedes(step, later) == own.contains(&step)));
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
        let lacks_some = |(step, own): (&Step, &BTreeSet<usize>)| {
            (own.iter()).any(|&earlier| !plan.sets.contains(step.reach, earlier))
        };
        assert!(
            plan.steps
                .iter()
                .zip(&ancestors)
                .skip(STEPS - 30)
                .any(lacks_some)
        );
        for (later, own) in ancestors.iter().enumerate().skip(STEPS - 30) {
            assert!((0..STEPS).all(|step| plan.precedes(step, later) == own.contains(&step)));
        }
    }
}
