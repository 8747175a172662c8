//! One capture: turning calls into steps, with the edges that their streams and their memory need.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, Frontier, GraphHandle, LaunchMode, NodeHandle, StreamHandle};
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::contents::Contents;
use super::kept::KeptValue;
use super::plan::{GraphNode, Place, Plan};
use super::range_tree::RangeTree;
use super::reuse::{DropNotice, MadeBuffers};
use super::step_sets::StepSet;
use crate::runtime::access::{Access, Owner};
use crate::runtime::alloc::Allocation;
use crate::runtime::order::{Release, ReleaseAfterUses, Timeline};

/// What the steps so far have done to one allocation.
#[derive(Default)]
struct Tracked {
    /// How many references to it they hold.
    references: usize,
    /// It is a new buffer, which no step has used yet.
    is_fresh: bool,
    reads: RangeTree,
    writes: RangeTree,
}

#[derive(Default)]
struct State {
    plan: Plan,
    /// The streams whose work is recorded.
    lanes: BTreeMap<*const Timeline, (Arc<Timeline>, Place)>,
    /// Those streams, so that none is dropped and handed out as a new one meanwhile.
    kept: Vec<Owner>,
    memory: BTreeMap<*const Allocation, Tracked>,
    made: MadeBuffers<Arc<Allocation>>,
    /// That of a step which the vendor may have half recorded, and with edges that the plan lacks.
    failure: Option<Error>,
}

pub(crate) struct Recording {
    /// The vendor's stream that records all lanes, which no other thread knows.
    pub(crate) private: Arc<Timeline>,
    /// Never borrowed while a user's code runs.
    state: RefCell<State>,
}

impl State {
    fn lane(&mut self, timeline: &Arc<Timeline>) -> &mut Place {
        let lane = self.lanes.entry(Arc::as_ptr(timeline));
        &mut lane
            .or_insert_with(|| (Arc::clone(timeline), Place::default()))
            .1
    }

    /// Makes the lane's later work follow these steps too.
    fn follow(&mut self, timeline: &Arc<Timeline>, steps: StepSet) {
        let own = self.lane(timeline).steps;
        self.lane(timeline).steps = self.plan.sets.union(steps, own);
    }

    fn nodes_of(&self, steps: &[usize]) -> Vec<NodeHandle> {
        let mut nodes: Vec<_> = steps
            .iter()
            .flat_map(|&step| &self.plan.steps[step].nodes)
            .copied()
            .collect();
        // A step that queued nothing ends in the nodes that it follows.
        let mut seen = std::collections::BTreeSet::new();
        nodes.retain(|&node| seen.insert(node));
        nodes
    }

    /// The steps that share memory with these contents, where either writes.
    fn conflicts(&mut self, contents: &Contents) -> StepSet {
        let (sets, mut steps) = (&mut self.plan.sets, StepSet::EMPTY);
        for touch in &contents.owned_accesses {
            let Some(tracked) = self.memory.get_mut(&Arc::as_ptr(&touch.allocation)) else {
                continue;
            };
            let reads = touch.write.then_some(&mut tracked.reads);
            for accesses in reads.into_iter().chain([&mut tracked.writes]) {
                let more = accesses.overlapping(&touch.range, sets);
                steps = sets.union(steps, more);
            }
        }
        steps
    }

    fn track(&mut self, step: usize) {
        for touch in &mut self.plan.steps[step].contents.owned_accesses {
            let tracked = self
                .memory
                .entry(Arc::as_ptr(&touch.allocation))
                .or_default();
            let accesses = match touch.write {
                true => &mut tracked.writes,
                false => &mut tracked.reads,
            };
            accesses.insert(&touch.range, step);
            tracked.references += 1;
            touch.is_fresh = std::mem::take(&mut tracked.is_fresh);
        }
    }
}

impl Recording {
    pub(super) fn new(private: Arc<Timeline>) -> Self {
        Self {
            private,
            state: RefCell::default(),
        }
    }

    pub(super) fn has_lane(&self, timeline: &Arc<Timeline>) -> bool {
        self.state
            .borrow()
            .lanes
            .contains_key(&Arc::as_ptr(timeline))
    }

    pub(super) fn has_node(&self, node: GraphNode) -> bool {
        self.state.borrow().plan.id == node.plan
    }

    pub(crate) fn check_has(&self, nodes: &[GraphNode]) -> Result<()> {
        nodes
            .iter()
            .try_for_each(|&node| self.state.borrow().plan.place(node).map(drop))
    }

    /// Whether the host would have to wait for recorded work.
    pub(super) fn conflicts_with(&self, access: &Access<'_>) -> bool {
        let state = self.state.borrow();
        let tracked = state.memory.get(&Arc::as_ptr(access.region.allocation));
        tracked.is_some_and(|t| access.write && t.references > 0 || !t.writes.is_empty())
    }

    pub(crate) fn keep(&self, stream: Owner) {
        self.state.borrow_mut().kept.push(stream);
    }

    /// Runs `release` once the graph is dropped and its replays are complete.
    pub(crate) fn keep_in_graph(&self, release: Release) {
        let kept = KeptValue(ReleaseAfterUses::new(self.private.context, release));
        self.state.borrow_mut().plan.kept.push(Arc::new(kept));
    }

    /// Makes the stream a lane if it is none, and its later work follow these nodes too.
    pub(crate) fn join(&self, timeline: &Arc<Timeline>, nodes: &[GraphNode]) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let mut steps = StepSet::EMPTY;
        for &node in nodes {
            let more = state.plan.place(node)?.steps;
            steps = state.plan.sets.union(steps, more);
        }
        state.follow(timeline, steps);
        Ok(())
    }

    /// Where a lane has got to.
    pub(crate) fn node(&self, timeline: &Arc<Timeline>) -> GraphNode {
        let state = &mut *self.state.borrow_mut();
        let place = *state.lane(timeline);
        state.plan.name(place)
    }

    /// Runs `record` on a lane that follows only these nodes. Afterwards the lane follows both that
    /// work and its own earlier work.
    pub(crate) fn branch<T, E: From<Error>>(
        &self,
        timeline: &Arc<Timeline>,
        after: &[GraphNode],
        record: impl FnOnce() -> Result<T, E>,
    ) -> Result<(GraphNode, T), E> {
        struct Rejoin<'a>(&'a Recording, &'a Arc<Timeline>, Place);
        impl Drop for Rejoin<'_> {
            fn drop(&mut self) {
                let (state, trunk) = (&mut *self.0.state.borrow_mut(), self.2);
                state.follow(self.1, trunk.steps);
                let lane = state.lane(self.1);
                lane.last = lane.last.or(trunk.last);
            }
        }
        let trunk = std::mem::take(self.state.borrow_mut().lane(timeline));
        let _rejoin = Rejoin(self, timeline, trunk);
        self.join(timeline, after)?;
        record().map(|value| (self.node(timeline), value))
    }

    /// Notes which of the vendor's nodes end the last step. Doing it only now covers a step that
    /// panicked midway.
    fn settle(&self, driver: &dyn Backend) -> Result<Frontier> {
        if let Some(failure) = self.state.borrow().failure.clone() {
            let failure = failure.with_kind(ErrorKind::Capture);
            return Err(failure.prefixed("an earlier call has invalidated the capture"));
        }
        // SAFETY: the stream is live and capturing, and only this thread knows it.
        let frontier = unsafe { driver.frontier(self.private.stream)? };
        let frontier = frontier.ok_or_else(|| {
            Error::new(
                ErrorKind::Capture,
                "an earlier call has invalidated the capture",
            )
        })?;
        if let Some(step) = self.state.borrow_mut().plan.steps.last_mut() {
            step.nodes.clone_from(&frontier.nodes);
        }
        Ok(frontier)
    }

    /// Makes the vendor's next node follow exactly these steps, or all steps if it would lose edges.
    fn move_to(&self, driver: &dyn Backend, steps: &[usize]) -> Result<Frontier> {
        let mut frontier = self.settle(driver)?;
        if self.private.context.quirks.loses_graph_edges {
            return Ok(frontier);
        }
        let nodes = self.state.borrow().nodes_of(steps);
        if nodes != frontier.nodes {
            // SAFETY: the stream is capturing, and the nodes are its graph's.
            unsafe { driver.set_frontier(self.private.stream, &nodes)? };
            frontier.nodes = nodes;
        }
        Ok(frontier)
    }

    /// Adds a step to a lane. `queue` records it on the stream that it is given.
    pub(crate) fn record<R>(
        &self,
        timeline: &Arc<Timeline>,
        contents: Contents,
        launch: Option<LaunchMode>,
        queue: impl FnOnce(&dyn Backend, StreamHandle, Frontier) -> Result<R>,
    ) -> Result<R> {
        self.private.context.call(|driver| {
            let edges = {
                let state = &mut *self.state.borrow_mut();
                let mut steps = state.lane(timeline).steps;
                if !state.plan.ends_in(steps) {
                    let conflicts = state.conflicts(&contents);
                    steps = state.plan.sets.union(conflicts, steps);
                }
                state.plan.fewest(steps)
            };
            let frontier = self.move_to(driver, &edges.after)?;
            let step = {
                let state = &mut *self.state.borrow_mut();
                let step = state.plan.push(contents, edges);
                state.track(step);
                *state.lane(timeline) = Place {
                    steps: StepSet::of(step),
                    last: Some(step),
                };
                step
            };
            let result = queue(driver, self.private.stream, frontier);
            let state = &mut *self.state.borrow_mut();
            state.plan.steps[step].launch = launch;
            state.failure = result.as_ref().err().cloned();
            result
        })
    }

    /// Reuses a buffer that was made and dropped in this capture, or else makes one.
    ///
    /// It is the same allocation, so the new owner's work gets an edge from the old owner's.
    pub(crate) fn allocate(
        &self,
        bytes: usize,
        make: impl FnOnce() -> Result<Arc<Allocation>>,
    ) -> Result<(Arc<Allocation>, DropNotice)> {
        let State { memory, made, .. } = &mut *self.state.borrow_mut();
        let is_free = |allocation: &Arc<Allocation>| {
            let tracked = memory.get(&Arc::as_ptr(allocation));
            Arc::strong_count(allocation) == 1 + tracked.map_or(0, |tracked| tracked.references)
        };
        let (allocation, notice) = match made.reuse(bytes, is_free) {
            Some(reused) => reused,
            None => make().map(|allocation| made.add(allocation.capacity(), allocation))?,
        };
        memory.entry(Arc::as_ptr(&allocation)).or_default().is_fresh = true;
        Ok((allocation, notice))
    }

    pub(crate) fn is_valid(&self) -> Result<bool> {
        self.private.context.call(|driver| {
            // SAFETY: the stream is live and capturing.
            let frontier = unsafe { driver.frontier(self.private.stream)? };
            Ok(frontier.is_some() && self.state.borrow().failure.is_none())
        })
    }

    /// Ends the vendor's capture, even on failure. The caller owns the graph.
    pub(crate) fn finish(&self, driver: &dyn Backend) -> Result<(GraphHandle, Plan)> {
        // A vendor may take a branch that the stream has left for one that was never joined.
        let leaves = self.state.borrow().plan.leaves();
        let joined = self.move_to(driver, &leaves);
        // SAFETY: the stream is live and capturing, and a graph that is not returned is not used.
        unsafe {
            let graph = driver.end_capture(self.private.stream)?;
            joined.inspect_err(|_| _ = driver.destroy_graph(graph))?;
            let mut plan = self.state.take().plan;
            plan.sets.shrink();
            Ok((graph, plan))
        }
    }
}
