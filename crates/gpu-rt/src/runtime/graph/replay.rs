//! Queueing a recorded graph: as a replay, as an upload, or as a child of another graph.
//!
//! [`recorded`](super::recorded) defines the *template* and the *runnable*.

use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, RunnableHandle};
use gpu_rt_hal::sync::lock;

use super::contents::Contents;
use super::kept::KeptCallback;
use super::recorded::{RecordedGraph, Summary};
use super::recorder::Recording;
use crate::runtime::access::{self, Access, Accesses, TaintFlow};
use crate::runtime::order::Timeline;
use crate::runtime::outcome::{Outcome, TaintMap};

/// The accesses of one replay. The replay is ordered as a single operation, but taints pass through
/// it step by step.
#[derive(Clone, Copy)]
struct Replay<'a> {
    graph: &'a RecordedGraph,
    summary: &'a Summary,
}

impl<'a> Accesses<'a> for Replay<'a> {
    #[inline]
    fn count(self) -> usize {
        self.summary.contents.owned_accesses.len()
    }

    #[inline]
    fn get(self, index: usize) -> Option<Access<'a>> {
        Some(self.summary.contents.owned_accesses[index].access())
    }

    #[inline]
    fn is_fallible(self) -> bool {
        !self.summary.callbacks.is_empty()
    }

    fn propagate_taints(self, flow: &mut TaintFlow) {
        (self.graph.plan.steps.iter()).for_each(|step| propagate_step_taints(&step.contents, flow));
    }
}

/// Carries taints from a step's inputs to its outputs. For a callback that uses memory, this also
/// queues the outcome that its next run will settle.
fn propagate_step_taints(step: &Contents, flow: &mut TaintFlow) {
    for allocation in step.fresh().filter(|allocation| allocation.is_tainted()) {
        allocation.with_taints(|taints| *taints = TaintMap::default());
    }
    if let Some(steps) = &step.steps {
        return steps
            .iter()
            .for_each(|step| propagate_step_taints(step, flow));
    }
    let accesses = step.owned_accesses.iter().map(|owned| owned.access());
    let kept = (step.owners.first()).and_then(|owner| owner.downcast_ref::<KeptCallback>());
    let Some(KeptCallback { callback, .. }) = kept.filter(|_| !step.owned_accesses.is_empty())
    else {
        return flow.step(accesses, None);
    };
    let outcome = Outcome::reported();
    flow.step(accesses, Some(&outcome));
    lock(&callback.outcomes).push_back(outcome);
}

impl RecordedGraph {
    /// Calls `queue` with the runnable, and keeps both of the vendor's handles alive until the work
    /// that it queues is complete. The caller holds the timeline's submit lock.
    fn queue_on(
        &self,
        driver: &dyn Backend,
        timeline: &Arc<Timeline>,
        queue: impl FnOnce(RunnableHandle) -> Result<()>,
    ) -> Result<()> {
        self.with_runnable(driver, |runnable| {
            self.release.note(timeline, timeline.next_seq());
            runnable.release.note(timeline, timeline.next_seq());
            for value in &self.summary().values {
                value.0.note(timeline, timeline.next_seq());
            }
            queue(runnable.handle)
        })
    }

    /// Queues one replay, ordered by all the memory that the graph uses.
    #[inline]
    pub(crate) fn replay(&self, timeline: &Arc<Timeline>) -> Result<()> {
        let summary = self.summary();
        access::submit_repeated(
            timeline,
            Replay {
                graph: self,
                summary,
            },
            |_, _| false,
            |driver, stream| {
                for callback in &summary.callbacks {
                    callback.note_replay(timeline, timeline.next_seq());
                }
                // SAFETY: everything that the graph uses outlives the replay. Its memory, which
                // includes its textures' storage, is declared. Its handles, callbacks and kept
                // values are released only after this work. Its modules are released only after all
                // pending work.
                self.queue_on(driver, timeline, |runnable| unsafe {
                    driver.enqueue_graph(stream, runnable)
                })
            },
        )
    }

    #[inline]
    pub(crate) fn callbacks(&self) -> &[Arc<KeptCallback>] {
        &self.summary().callbacks
    }

    /// Adds a copy of this graph to a capture, as one step.
    pub(crate) fn record_as_child(
        &self,
        recording: &Recording,
        timeline: &Arc<Timeline>,
    ) -> Result<()> {
        let steps = self.plan.steps.iter().map(|step| step.contents.clone());
        let contents = Contents {
            steps: Some(steps.collect()),
            ..self.summary().contents.clone()
        };
        // SAFETY: `record` passes the capturing stream and its frontier. `self` keeps the template
        // live, and the lock keeps other threads from using it. `contents` makes the new graph keep
        // everything that this one uses.
        recording.record(
            timeline,
            contents,
            None,
            |driver, stream, frontier| unsafe {
                // Workaround: ROCm 6.3 miscounts its streams for a child with no nodes, and aborts.
                if self.plan.steps.iter().all(|step| step.nodes.is_empty()) {
                    return Ok(());
                }
                let _alone = lock(&self.runnable);
                driver.set_frontier(stream, &[driver.add_child(&frontier, self.template)?])
            },
        )
    }

    /// Queues sending the runnable to the device, without running it.
    pub(crate) fn upload(&self, timeline: &Arc<Timeline>) -> Result<()> {
        self.device.call_allocating(|_| {
            access::submit(timeline, &[], |driver, stream| {
                // SAFETY: `submit` passes a live stream, and `queue_on` keeps the runnable live
                // until the upload is complete.
                self.queue_on(driver, timeline, |runnable| unsafe {
                    driver.enqueue_graph_upload(stream, runnable)
                })
            })
        })
    }
}
