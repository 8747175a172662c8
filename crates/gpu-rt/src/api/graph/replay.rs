//! Queueing a graph.

use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, RunnableHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Result, during};

use super::{Graph, Summary};
use crate::api::stream::{KeptCallback, Stream};
use crate::runtime::access::{self, Access, Accesses, TaintFlow};
use crate::runtime::graph::{self, Contents, Recording};
use crate::runtime::order::Timeline;
use crate::runtime::outcome::{Outcome, TaintMap};
use crate::runtime::trace;

/// One replay. It is ordered as a whole, and doubts pass through it step by step.
#[derive(Clone, Copy)]
struct Replay<'a> {
    graph: &'a Graph,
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
        (self.graph.plan.steps.iter()).for_each(|step| pass_through(&step.contents, flow));
    }
}

fn pass_through(step: &Contents, flow: &mut TaintFlow) {
    for allocation in step.fresh().filter(|allocation| allocation.is_tainted()) {
        allocation.with_taints(|taints| *taints = TaintMap::default());
    }
    if let Some(steps) = &step.steps {
        return steps.iter().for_each(|step| pass_through(step, flow));
    }
    let accesses = step.owned_accesses.iter().map(|touch| touch.access());
    let kept = (step.owners.first()).and_then(|owner| owner.downcast_ref::<KeptCallback>());
    let Some(KeptCallback { callback, .. }) = kept.filter(|_| !step.owned_accesses.is_empty())
    else {
        return flow.step(accesses, None);
    };
    let outcome = Outcome::reported();
    flow.step(accesses, Some(&outcome));
    lock(&callback.outcomes).push_back(outcome);
}

impl Graph {
    /// Runs `queue`, whose work the vendor's handles then outlive. The caller has the timeline's turn.
    fn queue_on(
        &self,
        driver: &dyn Backend,
        timeline: &Arc<Timeline>,
        queue: impl FnOnce(RunnableHandle) -> Result<()>,
    ) -> Result<()> {
        self.with_runnable(driver, |runnable| {
            self.release.note(timeline, timeline.next_seq());
            runnable.release.note(timeline, timeline.next_seq());
            queue(runnable.handle)
        })
    }
}

impl Stream {
    /// Queues a graph's work, on any stream of the device that recorded it.
    ///
    /// It is ordered like any other work, by all the memory that it reads and writes. In a capture,
    /// it adds a copy of the graph as it is now: a child graph.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        during("Stream::replay", || {
            self.context().check()?;
            graph.check_usable_on(self)?;
            let _span = trace::span!(TRACE, "replay", stream = ?self, steps = graph.step_count());
            let (timeline, summary) = (self.timeline(), graph.summary());
            if let Some(recording) = graph::of(timeline) {
                return self.record_child(&recording, graph);
            }
            let queued = access::submit_repeated(
                timeline,
                Replay { graph, summary },
                |_, _| false,
                |driver, stream| {
                    for callback in &summary.callbacks {
                        callback.note_replay(timeline, timeline.next_seq());
                    }
                    for value in &summary.values {
                        value.0.note(timeline, timeline.next_seq());
                    }
                    // SAFETY: all that the graph owns is released after this work, and its memory is declared.
                    graph.queue_on(driver, timeline, |runnable| unsafe {
                        driver.enqueue_graph(stream, runnable)
                    })
                },
            );
            if let Err(error) = queued {
                // Some of its steps may have been queued, so only the caller can try again.
                let lack = || Err(error.clone());
                return self.device().0.retry_with_room(error.clone(), lack);
            }
            if !summary.callbacks.is_empty() {
                self.watch_callbacks(summary.callbacks.iter().map(|kept| &kept.callback));
            }
            Ok(())
        })
    }

    fn record_child(&self, recording: &Recording, graph: &Graph) -> Result<()> {
        let steps = graph.plan.steps.iter().map(|step| step.contents.clone());
        let contents = Contents {
            steps: Some(steps.collect()),
            ..graph.summary().contents.clone()
        };
        // SAFETY: the stream is capturing, the template is live and locked, and the new graph
        // keeps all that this one does.
        recording.record(
            self.timeline(),
            contents,
            None,
            |driver, stream, frontier| unsafe {
                // ROCm 6.3 miscounts its streams for a child with no nodes, and aborts.
                if graph.plan.steps.iter().all(|step| step.nodes.is_empty()) {
                    return Ok(());
                }
                let _alone = lock(&graph.runnable);
                driver.set_frontier(stream, &[driver.add_child(&frontier, graph.template)?])
            },
        )
    }

    /// Queues sending a graph to the device without running it, so that its first replay is as
    /// quick as the rest.
    pub fn upload_graph(&self, graph: &Graph) -> Result<()> {
        during("Stream::upload_graph", || {
            graph::refuse_in_capture(self.timeline(), "uploading a graph")?;
            graph.check_usable_on(self)?;
            self.device().0.call_allocating(|_| {
                access::submit(self.timeline(), &[], |driver, stream| {
                    // SAFETY: the graph is released after this work.
                    graph.queue_on(driver, self.timeline(), |runnable| unsafe {
                        driver.enqueue_graph_upload(stream, runnable)
                    })
                })
            })
        })
    }
}
