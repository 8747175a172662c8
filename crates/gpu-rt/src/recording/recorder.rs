//! One capture: turning calls into steps, with the edges that their streams and their memory need.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::contents::{Contents, overlap};
use super::plan::{GraphNode, Place, Plan};
use crate::access::{Access, Owner};
use crate::alloc::{ALIGNMENT, Allocation};
use crate::backend::driver::{Driver, Frontier, GraphHandle, LaunchMode, NodeHandle, StreamHandle};
use crate::error::{Error, ErrorKind, Result};
use crate::order::Timeline;

/// Past this many ranges of one allocation, those of a chain merge, which can only add edges.
const MAX_RANGES: usize = 64;

/// What the steps so far have done to one allocation.
#[derive(Default)]
struct Tracked {
    /// How many references to it they hold.
    references: usize,
    /// The accesses that a later one may have to follow, each with whether it writes and its step.
    latest: Vec<(Range<usize>, bool, usize)>,
}

#[derive(Default)]
struct State {
    plan: Plan,
    /// The streams whose work is recorded.
    lanes: Vec<(Arc<Timeline>, Place)>,
    /// Those streams, so that none is dropped and handed out as a new one meanwhile.
    kept: Vec<Owner>,
    memory: BTreeMap<*const Allocation, Tracked>,
    /// Buffers that were made in the capture.
    made: Vec<Arc<Allocation>>,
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
        let index = self
            .lanes
            .iter()
            .position(|(lane, _)| Arc::ptr_eq(lane, timeline));
        let index = index.unwrap_or_else(|| {
            self.lanes.push((Arc::clone(timeline), Place::default()));
            self.lanes.len() - 1
        });
        &mut self.lanes[index].1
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

    fn conflicts(&self, contents: &Contents) -> Vec<usize> {
        let mut steps = Vec::new();
        for touch in &contents.touches {
            let latest = self
                .memory
                .get(&Arc::as_ptr(&touch.allocation))
                .into_iter()
                .flat_map(|tracked| &tracked.latest);
            let conflicting = latest.filter(|(range, write, _)| {
                (*write || touch.write) && overlap(range, &touch.range)
            });
            steps.extend(conflicting.map(|&(_, _, step)| step));
        }
        steps
    }

    fn track(&mut self, step: usize) {
        for touch in &self.plan.steps[step].contents.touches {
            let tracked = self
                .memory
                .entry(Arc::as_ptr(&touch.allocation))
                .or_default();
            // Whatever would have to follow such an access has to follow this one, which is later.
            let (mut own, is_crowded) = (touch.range.clone(), tracked.latest.len() >= MAX_RANGES);
            tracked.latest.retain(|(range, write, earlier)| {
                let is_covered = touch.range.start <= range.start && range.end <= touch.range.end;
                let can_stand_in = (is_covered && touch.write
                    || (is_covered || is_crowded) && touch.write == *write)
                    && self.plan.precedes(*earlier, step);
                if can_stand_in {
                    own = own.start.min(range.start)..own.end.max(range.end);
                }
                !can_stand_in
            });
            tracked.latest.push((own, touch.write, step));
            tracked.references += 1;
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
            .iter()
            .any(|(lane, _)| Arc::ptr_eq(lane, timeline))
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
        tracked.is_some_and(|tracked| {
            tracked
                .latest
                .iter()
                .any(|&(_, write, _)| write || access.write)
        })
    }

    pub(crate) fn keep(&self, stream: Owner) {
        self.state.borrow_mut().kept.push(stream);
    }

    /// Makes the stream a lane if it is none, and its later work follow these nodes too.
    pub(crate) fn join(&self, timeline: &Arc<Timeline>, nodes: &[GraphNode]) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let mut steps = Vec::new();
        for &node in nodes {
            steps.extend(&state.plan.place(node)?.steps);
        }
        state.lane(timeline).steps.append(&mut steps);
        Ok(())
    }

    /// Where a lane has got to.
    pub(crate) fn node(&self, timeline: &Arc<Timeline>) -> GraphNode {
        let state = &mut *self.state.borrow_mut();
        let place = state.lane(timeline).clone();
        state.plan.name(place)
    }

    /// Runs `record` on a lane that follows only these nodes. Afterwards the lane follows both that
    /// work and its own earlier work.
    pub(crate) fn branch(
        &self,
        timeline: &Arc<Timeline>,
        after: &[GraphNode],
        record: impl FnOnce() -> Result<()>,
    ) -> Result<GraphNode> {
        struct Rejoin<'a>(&'a Recording, &'a Arc<Timeline>, Place);
        impl Drop for Rejoin<'_> {
            fn drop(&mut self) {
                let (state, mut trunk) =
                    (&mut *self.0.state.borrow_mut(), std::mem::take(&mut self.2));
                let lane = state.lane(self.1);
                trunk.steps.append(&mut lane.steps);
                *lane = Place {
                    last: lane.last.or(trunk.last),
                    ..trunk
                };
            }
        }
        let trunk = std::mem::take(self.state.borrow_mut().lane(timeline));
        let _rejoin = Rejoin(self, timeline, trunk);
        self.join(timeline, after)?;
        record().map(|()| self.node(timeline))
    }

    /// Notes which of the vendor's nodes end the last step. Doing it only now covers a step that
    /// panicked midway.
    fn settle(&self, driver: &dyn Driver) -> Result<Frontier> {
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
    fn move_to(&self, driver: &dyn Driver, steps: &[usize]) -> Result<Frontier> {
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
        queue: impl FnOnce(&dyn Driver, StreamHandle, Frontier) -> Result<R>,
    ) -> Result<R> {
        self.private.context.call(|driver| {
            let after = {
                let state = &mut *self.state.borrow_mut();
                let mut after = state.conflicts(&contents);
                after.extend(&state.lane(timeline).steps);
                state.plan.fewest(after)
            };
            let frontier = self.move_to(driver, &after)?;
            let step = {
                let state = &mut *self.state.borrow_mut();
                let step = state.plan.push(contents, after);
                state.track(step);
                *state.lane(timeline) = Place {
                    steps: vec![step],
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
    ) -> Result<Arc<Allocation>> {
        // A small buffer that outlives the capture must not take a large one out of circulation.
        let fitting = bytes..=bytes.saturating_mul(2).max(ALIGNMENT);
        let state = &mut *self.state.borrow_mut();
        let is_dropped = |allocation: &&Arc<Allocation>| {
            let in_steps = state
                .memory
                .get(&Arc::as_ptr(allocation))
                .map_or(0, |tracked| tracked.references);
            Arc::strong_count(allocation) == 1 + in_steps
        };
        let dropped = state
            .made
            .iter()
            .filter(|allocation| fitting.contains(&allocation.capacity()))
            .filter(is_dropped);
        if let Some(allocation) = dropped.min_by_key(|allocation| allocation.capacity()) {
            return Ok(Arc::clone(allocation));
        }
        let allocation = make()?;
        state.made.push(Arc::clone(&allocation));
        Ok(allocation)
    }

    pub(crate) fn is_valid(&self) -> Result<bool> {
        self.private.context.call(|driver| {
            // SAFETY: the stream is live and capturing.
            let frontier = unsafe { driver.frontier(self.private.stream)? };
            Ok(frontier.is_some() && self.state.borrow().failure.is_none())
        })
    }

    /// Ends the vendor's capture, even on failure. The caller owns the graph.
    pub(crate) fn finish(&self, driver: &dyn Driver) -> Result<(GraphHandle, Plan)> {
        // A vendor may take a branch that the stream has left for one that was never joined.
        let leaves = self.state.borrow().plan.leaves();
        let joined = self.move_to(driver, &leaves);
        // SAFETY: the stream is live and capturing, and a graph that is not returned is not used.
        unsafe {
            let graph = driver.end_capture(self.private.stream)?;
            joined.inspect_err(|_| _ = driver.destroy_graph(graph))?;
            Ok((graph, self.state.take().plan))
        }
    }
}
