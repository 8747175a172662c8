//! What an open capture has recorded so far, and how that gives a new step its edges.
//!
//! A *lane* is one stream in the capture. A step depends on (*follows*) the earlier work of its
//! lane, and every earlier step that conflicts with it in memory.

use std::collections::HashMap;
use std::sync::Arc;

use gpu_rt_hal::backend::NodeHandle;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::bodies::Body;
use super::contents::Contents;
use super::kept::KeptCallback;
use super::pause::Hold;
use super::plan::{Place, Plan};
use super::range_tree::RangeTree;
use super::reuse::MadeBuffers;
use super::scratch::ScratchLayout;
use super::sections::Section;
use super::step_sets::StepSet;
use crate::runtime::access::Owner;
use crate::runtime::alloc::Allocation;
use crate::runtime::order::Timeline;

/// How the steps so far have used one allocation.
#[derive(Default)]
pub(super) struct Tracked {
    /// How many `Arc` references to the allocation the steps hold.
    pub(super) references: usize,
    /// Whether the allocation is a new buffer that no step has used yet.
    pub(super) is_fresh: bool,
    reads: RangeTree,
    pub(super) writes: RangeTree,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) plan: Plan,
    /// The sections before the one that the vendor is capturing.
    pub(super) sections: Vec<Section>,
    /// Whether the vendor's capture has begun and not ended.
    pub(super) is_capturing: bool,
    /// The latest [barrier](super::bodies), if there is one.
    pub(super) barrier: Option<usize>,
    /// The open bodies of loops and branches, outermost first.
    pub(super) bodies: Vec<Body>,
    pub(super) scratch: Option<ScratchLayout>,
    /// Held while another library has the private stream, to queue the last step's work.
    pub(super) loan: Option<Hold>,
    /// The streams whose work is recorded, each with the place that it has reached.
    pub(super) lanes: HashMap<*const Timeline, (Arc<Timeline>, Place)>,
    /// Keeps those streams alive, so that none is dropped and reused as a new stream during the
    /// capture.
    pub(super) kept: Vec<Owner>,
    pub(super) memory: HashMap<*const Allocation, Tracked>,
    pub(super) made: MadeBuffers<Arc<Allocation>>,
    /// The error of a step that failed, which invalidates the capture. The vendor may have recorded
    /// part of that step, with edges that the plan lacks.
    pub(super) failure: Option<Error>,
}

impl State {
    /// Returns the place that a lane has reached, adding the lane if it is new.
    pub(super) fn lane(&mut self, timeline: &Arc<Timeline>) -> &mut Place {
        let lane = self.lanes.entry(Arc::as_ptr(timeline));
        &mut lane
            .or_insert_with(|| (Arc::clone(timeline), Place::default()))
            .1
    }

    /// Makes the lane's later work follow these steps too.
    pub(super) fn follow(&mut self, timeline: &Arc<Timeline>, steps: StepSet) {
        let own = self.lane(timeline).steps;
        self.lane(timeline).steps = self.plan.sets.union(steps, own);
    }

    /// Returns the vendor's nodes in which these steps end, without duplicates. Steps before the
    /// latest barrier are in an earlier section, and need no edge.
    pub(super) fn nodes_of(&self, steps: &[usize]) -> Vec<NodeHandle> {
        let mut nodes: Vec<_> = steps
            .iter()
            .filter(|&&step| Some(step) >= self.barrier)
            .flat_map(|&step| &self.plan.steps[step].nodes)
            .copied()
            .collect();
        // A step that queued nothing ends in its predecessors' nodes, so a node can repeat.
        let mut seen = std::collections::HashSet::new();
        nodes.retain(|&node| seen.insert(node));
        nodes
    }

    /// Returns the steps that use memory which `contents` also uses, where either side writes.
    fn conflicts(&mut self, contents: &Contents) -> StepSet {
        let (sets, mut steps) = (&mut self.plan.sets, StepSet::EMPTY);
        for access in &contents.owned_accesses {
            let Some(tracked) = self.memory.get_mut(&Arc::as_ptr(&access.allocation)) else {
                continue;
            };
            let reads = access.write.then_some(&mut tracked.reads);
            for accesses in reads.into_iter().chain([&mut tracked.writes]) {
                let more = accesses.overlapping(&access.range, sets);
                steps = sets.union(steps, more);
            }
        }
        steps
    }

    /// Checks that work can be recorded here, and points its accesses at any scratch memory.
    pub(super) fn admit(&mut self, contents: &mut Contents) -> Result<()> {
        // A replay expects one run of each callback, and CUDA allows none in a body.
        if !self.bodies.is_empty() && !contents.owners_of_type::<KeptCallback>().is_empty() {
            let message = "a callback cannot be in the body of a loop or a branch";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        (self.scratch.iter_mut()).try_for_each(|scratch| scratch.translate(contents))?;
        contents.check_no_scratch_buffer()
    }

    /// Returns the steps that a new step on this lane must follow.
    pub(super) fn predecessors(
        &mut self,
        timeline: &Arc<Timeline>,
        contents: &Contents,
        is_barrier: bool,
    ) -> StepSet {
        let steps = self.lane(timeline).steps;
        // A lane that already follows every step needs no search.
        if self.plan.ends_in(steps) {
            return steps;
        }
        let (conflicts, more) = match is_barrier {
            true => (StepSet::EMPTY, self.plan.leaves()),
            false => (self.conflicts(contents), Vec::from_iter(self.barrier)),
        };
        let sets = &mut self.plan.sets;
        (more.into_iter().map(StepSet::of).chain([conflicts])).fold(steps, |a, b| sets.union(b, a))
    }

    /// Adds a new step's accesses to `memory`, and marks each that is a new buffer's first.
    pub(super) fn track(&mut self, step: usize) {
        for access in &mut self.plan.steps[step].contents.owned_accesses {
            let tracked = self
                .memory
                .entry(Arc::as_ptr(&access.allocation))
                .or_default();
            let accesses = match access.write {
                true => &mut tracked.writes,
                false => &mut tracked.reads,
            };
            accesses.insert(&access.range, step);
            tracked.references += 1;
            if std::mem::take(&mut tracked.is_fresh) {
                access.fresh = Some(0..access.allocation.capacity());
            }
        }
    }
}
