//! An open capture, which turns each operation into a step.
//!
//! Before the vendor records a step, its *frontier* (the nodes that its next node will depend on)
//! is set to the nodes of the steps that it [follows](super::state).

use std::cell::RefCell;
use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, Frontier, LaunchMode, StreamHandle};
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::bodies::Cutter;
use super::contents::Contents;
use super::kept::KeptValue;
use super::pause::Hold;
use super::plan::{GraphNode, Place};
use super::recorded::RecordedGraph;
use super::reuse::DropNotice;
use super::scratch::{ScratchLayout, ScratchMemory};
use super::sections::{self, Section};
use super::state::State;
use super::step_sets::StepSet;
use crate::runtime::access::{Access, Owner};
use crate::runtime::alloc::Allocation;
use crate::runtime::device::DeviceState;
use crate::runtime::order::{Release, ReleaseAfterUses, Timeline};

const INVALIDATED: &str = "an earlier call has invalidated the capture";

pub(super) fn invalidated() -> Error {
    Error::new(ErrorKind::Capture, INVALIDATED)
}

/// One open capture. Only the thread that began it uses it.
pub(crate) struct Recording {
    /// The stream on which the vendor records all lanes. Other threads use it only to pause the
    /// capture, so each use here needs a [`Hold`].
    pub(crate) private: Arc<Timeline>,
    /// Never borrowed while a user's code runs.
    pub(super) state: RefCell<State>,
}

impl Recording {
    pub(super) fn new(private: Arc<Timeline>) -> Self {
        Self {
            private,
            state: RefCell::default(),
        }
    }

    /// Begins the vendor's capture. Call `finish` once if this succeeds.
    pub(crate) fn begin(&self) -> Result<()> {
        // SAFETY: the stream is private to this recording, which only this thread uses.
        (self.private.context).call(|driver| unsafe { Hold::new(&self.private).begin(driver) })?;
        self.state.borrow_mut().is_capturing = true;
        Ok(())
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

    /// Fails unless all of `nodes` came from this capture.
    pub(crate) fn check_has(&self, nodes: &[GraphNode]) -> Result<()> {
        nodes
            .iter()
            .try_for_each(|&node| self.state.borrow().plan.place(node).map(drop))
    }

    /// Returns whether `access` conflicts with a recorded step. Any two ranges of one allocation
    /// count as overlapping.
    pub(super) fn conflicts_with(&self, access: &Access<'_>) -> bool {
        let state = self.state.borrow();
        let tracked = state.memory.get(&Arc::as_ptr(access.region.allocation));
        tracked.is_some_and(|t| access.write && t.references > 0 || !t.writes.is_empty())
    }

    /// Keeps a stream alive until the capture ends.
    pub(crate) fn keep(&self, stream: Owner) {
        self.state.borrow_mut().kept.push(stream);
    }

    /// Runs `release` once the graph is dropped and its replays are complete.
    pub(crate) fn keep_in_graph(&self, release: Release) {
        let kept = KeptValue(ReleaseAfterUses::new(self.private.context, release));
        self.state.borrow_mut().plan.kept.push(Arc::new(kept));
    }

    /// Adds the stream as a lane if it is not one yet, and makes its later work also follow
    /// `nodes`.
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

    /// Returns a node for the place that a lane has reached.
    pub(crate) fn node(&self, timeline: &Arc<Timeline>) -> GraphNode {
        let state = &mut *self.state.borrow_mut();
        let place = *state.lane(timeline);
        state.plan.add_node(place)
    }

    /// Runs `record` with the lane reset to follow only `after`, and returns a node for its work.
    ///
    /// Afterwards the lane follows both that work and its own earlier work, even if `record` fails
    /// or panics.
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

    /// Returns the vendor's frontier, and stores it as the last step's nodes. Fails if the capture
    /// has been invalidated.
    ///
    /// This runs before the next step, not right after the last one, so that it also covers a step
    /// that panicked midway.
    fn read_frontier(&self, driver: &dyn Backend, hold: &Hold) -> Result<Frontier> {
        if let Some(failure) = self.state.borrow().failure.clone() {
            return Err(failure.with_kind(ErrorKind::Capture).prefixed(INVALIDATED));
        }
        // SAFETY: the capture has begun. Only `finish` and a failed step leave it ended.
        let frontier = unsafe { hold.frontier(driver)? }.ok_or_else(invalidated)?;
        if let Some(step) = self.state.borrow_mut().plan.steps.last_mut() {
            step.nodes.clone_from(&frontier.nodes);
        }
        Ok(frontier)
    }

    /// Makes the vendor's next node follow exactly these steps, and returns the new frontier.
    ///
    /// With the quirk `loses_graph_edges` the frontier is left as it is, so the vendor's graph is
    /// one chain in recording order.
    fn move_to(&self, driver: &dyn Backend, hold: &Hold, steps: &[usize]) -> Result<Frontier> {
        let mut frontier = self.read_frontier(driver, hold)?;
        if self.private.context.quirks.loses_graph_edges {
            return Ok(frontier);
        }
        let nodes = self.state.borrow().nodes_of(steps);
        if nodes != frontier.nodes {
            // SAFETY: `read_frontier` has just found the stream capturing, and every step's nodes
            // came from this capture's frontier.
            unsafe { driver.set_frontier(self.private.stream, &nodes)? };
            frontier.nodes = nodes;
        }
        Ok(frontier)
    }

    /// Adds a step to a lane. `queue` queues the step's work on the capturing stream that it is
    /// given. `launch` is the launch's mode, if the step is one.
    pub(crate) fn record<R>(
        &self,
        timeline: &Arc<Timeline>,
        contents: Contents,
        launch: Option<LaunchMode>,
        queue: impl FnOnce(&dyn Backend, StreamHandle, Frontier) -> Result<R>,
    ) -> Result<R> {
        self.add_step(timeline, contents, launch, false, |driver, _, frontier| {
            queue(driver, self.private.stream, frontier)
        })
    }

    /// Adds a [barrier](super::bodies) to a lane. `queue` adds its sections.
    pub(super) fn record_barrier(
        &self,
        timeline: &Arc<Timeline>,
        contents: Contents,
        queue: impl FnOnce(&Cutter<'_>) -> Result<()>,
    ) -> Result<()> {
        self.add_step(timeline, contents, None, true, |driver, hold, _| {
            let recording = self;
            queue(&Cutter {
                recording,
                driver,
                hold,
            })
        })
    }

    fn add_step<R>(
        &self,
        timeline: &Arc<Timeline>,
        contents: Contents,
        launch: Option<LaunchMode>,
        is_barrier: bool,
        queue: impl FnOnce(&dyn Backend, &Hold, Frontier) -> Result<R>,
    ) -> Result<R> {
        self.private.context.call(|driver| {
            let (hold, frontier) =
                self.start_step(driver, timeline, contents, launch, is_barrier)?;
            let result = queue(driver, &hold, frontier);
            self.state.borrow_mut().failure = result.as_ref().err().cloned();
            result
        })
    }

    /// Adds a step to the plan, and moves the vendor's frontier to where its work goes.
    fn start_step(
        &self,
        driver: &dyn Backend,
        timeline: &Arc<Timeline>,
        mut contents: Contents,
        launch: Option<LaunchMode>,
        is_barrier: bool,
    ) -> Result<(Hold, Frontier)> {
        self.check_not_lent()?;
        let edges = {
            let state = &mut *self.state.borrow_mut();
            state.admit(&mut contents)?;
            let steps = state.predecessors(timeline, &contents, is_barrier);
            state.plan.minimal_edges(steps)
        };
        let hold = Hold::new(&self.private);
        let frontier = self.move_to(driver, &hold, &edges.after)?;
        let state = &mut *self.state.borrow_mut();
        let step = state.plan.push(contents, edges);
        state.plan.steps[step].launch = launch;
        state.plan.steps[step].section = state.sections.len();
        state.track(step);
        state.barrier = is_barrier.then_some(step).or(state.barrier);
        *state.lane(timeline) = Place {
            steps: StepSet::of(step),
            last: Some(step),
        };
        Ok((hold, frontier))
    }

    /// Adds a step whose work another library queues on the private stream, until `end_loan`.
    pub(crate) fn lend(&self, timeline: &Arc<Timeline>, contents: Contents) -> Result<()> {
        let start = |driver: &dyn Backend| self.start_step(driver, timeline, contents, None, false);
        let (hold, _) = self.private.context.call(start)?;
        self.state.borrow_mut().loan = Some(hold);
        Ok(())
    }

    pub(crate) fn end_loan(&self) {
        self.state.borrow_mut().loan = None;
    }

    pub(super) fn is_lent(&self) -> bool {
        self.state.borrow().loan.is_some()
    }

    pub(super) fn check_not_lent(&self) -> Result<()> {
        let message = "the capture's stream is lent to another library; drop the Loan first";
        match self.is_lent() {
            true => Err(Error::new(ErrorKind::Capture, message)),
            false => Ok(()),
        }
    }

    /// Puts the buffers that are created from now on in `memory`.
    pub(crate) fn use_scratch(&self, memory: &Arc<ScratchMemory>) -> Result<()> {
        let State {
            scratch, bodies, ..
        } = &mut *self.state.borrow_mut();
        let layout =
            scratch.get_or_insert_with(|| ScratchLayout::new(Arc::clone(memory), bodies.len()));
        let message = "the capture already uses other scratch memory";
        match Arc::ptr_eq(&layout.memory, memory) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Capture, message)),
        }
    }

    /// Returns scratch memory, or the memory of a buffer that was created and dropped in this
    /// capture, or else what `make` allocates for a size.
    ///
    /// A reused buffer has the same `Allocation`, so its steps conflict with the old buffer's and
    /// are ordered after them.
    pub(crate) fn allocate(
        &self,
        bytes: usize,
        make: impl FnOnce(usize) -> Result<Arc<Allocation>>,
    ) -> Result<(Arc<Allocation>, DropNotice)> {
        let state = &mut *self.state.borrow_mut();
        let (memory, made) = (&mut state.memory, &mut state.made);
        let (allocation, mut notice) = if let Some(scratch) = &mut state.scratch {
            let allocation = scratch.allocate(bytes, self.private.context.is_checked, make)?;
            (allocation, DropNotice::default())
        } else {
            // Memory is free if only `made` and the recorded steps refer to it.
            let is_free = |allocation: &Arc<Allocation>| {
                let tracked = memory.get(&Arc::as_ptr(allocation));
                Arc::strong_count(allocation) == 1 + tracked.map_or(0, |tracked| tracked.references)
            };
            let (allocation, notice) = match made.reuse(bytes, is_free) {
                Some(reused) => reused,
                None => make(bytes).map(|new| made.add(new.capacity(), new))?,
            };
            memory.entry(Arc::as_ptr(&allocation)).or_default().is_fresh = true;
            (allocation, notice)
        };
        notice.body = state.bodies.last().map(|body| Arc::clone(&body.buffers));
        Ok((allocation, notice))
    }

    /// Returns whether the capture can still succeed.
    pub(crate) fn is_valid(&self) -> Result<bool> {
        self.private.context.call(|driver| {
            let has_failed = self.state.borrow().failure.is_some();
            // SAFETY: the capture has begun. Only `finish` and a failed step leave it ended.
            Ok(!has_failed && unsafe { Hold::new(&self.private).frontier(driver)? }.is_some())
        })
    }

    /// Ends the vendor's capture, even on failure, and returns a graph that is not instantiated.
    pub(crate) fn finish(
        &self,
        driver: &dyn Backend,
        device: &'static DeviceState,
    ) -> Result<RecordedGraph> {
        // Put every leaf in the frontier, or the vendor may refuse the graph for having a branch
        // that was never joined.
        let leaves = self.state.borrow().plan.leaves();
        let hold = Hold::new(&self.private);
        let joined = self.move_to(driver, &hold, &leaves);
        let mut state = self.state.take();
        // SAFETY: the vendor's capture is open, and only this call ends it for good.
        let last = state.is_capturing.then(|| unsafe { hold.end(driver) });
        drop((hold, state.loan.take()));
        let mut sections = state.sections;
        let ended = last
            .transpose()
            .map(|last| sections.extend(last.map(Section::Graph)));
        // SAFETY: the graphs are destroyed only if they are not returned.
        unsafe {
            let frontier =
                (ended.and(joined)).inspect_err(|_| _ = sections::destroy(driver, &sections))?;
            if frontier.nodes.is_empty() && sections.len() > 1 {
                let _ = sections::destroy(driver, &sections.split_off(sections.len() - 1));
            }
        }
        state.plan.sets.shrink();
        RecordedGraph::new(device, sections, state.plan)
    }
}
