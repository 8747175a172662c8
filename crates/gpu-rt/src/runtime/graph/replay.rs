//! Queueing a recorded graph: as a replay, as an upload, or as a child of another graph.
//!
//! [`recorded`](super::recorded) defines the *template* and the *runnable*.

use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, Frontier, GraphHandle, StreamHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::contents::Contents;
use super::kept::KeptCallback;
use super::parts::{self, Part};
use super::recorded::{Instance, RecordedGraph, Summary};
use super::recorder::Recording;
use crate::runtime::access::{self, Access, Accesses, TaintFlow};
use crate::runtime::order::Timeline;
use crate::runtime::outcome::Outcome;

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
        let steps = self.graph.plan.steps.iter();
        propagate_taints(&mut steps.map(|step| &step.contents), flow);
    }
}

/// Carries taints through steps in turn. The steps of a body may run in any number of rounds, so
/// they count as one step, which overwrites nothing.
fn propagate_taints(steps: &mut dyn Iterator<Item = &Contents>, flow: &mut TaintFlow) {
    let (mut body, mut depth) = (Vec::new(), 0);
    for step in steps {
        depth += isize::from(step.nesting);
        clear_fresh_taints(step, depth > 0);
        if depth > 0 {
            body.extend(step.owned_accesses.iter().map(|owned| Access {
                overwrites: false,
                ..owned.access()
            }));
        } else if step.nesting < 0 {
            flow.step(std::mem::take(&mut body).into_iter(), None);
        } else {
            propagate_step_taints(step, flow);
        }
    }
}

fn clear_fresh_taints(step: &Contents, in_children_too: bool) {
    for (allocation, range) in step.fresh().filter(|(own, _)| own.is_tainted()) {
        allocation.with_taints(|taints| taints.remove(range.clone()));
    }
    if let Some(steps) = step.steps.as_ref().filter(|_| in_children_too) {
        steps.iter().for_each(|step| clear_fresh_taints(step, true));
    }
}

/// Carries taints from a step's inputs to its outputs. For a callback that uses memory, this also
/// queues the outcome that its next run will settle.
fn propagate_step_taints(step: &Contents, flow: &mut TaintFlow) {
    if let Some(steps) = &step.steps {
        return propagate_taints(&mut steps.iter(), flow);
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
    /// Calls `queue` with the runnable, and keeps all of the vendor's handles alive until the work
    /// that it queues is complete. The caller holds the timeline's submit lock.
    fn queue_on(
        &self,
        driver: &dyn Backend,
        timeline: &Arc<Timeline>,
        queue: impl FnOnce(&Instance) -> Result<()>,
    ) -> Result<()> {
        self.with_runnable(driver, |runnable| {
            self.release.note(timeline, timeline.next_seq());
            runnable.release.note(timeline, timeline.next_seq());
            for value in &self.summary().values {
                value.0.note(timeline, timeline.next_seq());
            }
            queue(&runnable.instance)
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
                // pending work. The submit lock is held, and so is the lock that guards `bounce`.
                self.queue_on(driver, timeline, |instance| unsafe {
                    match *instance {
                        Instance::Single(runnable) => driver.enqueue_graph(stream, runnable),
                        Instance::Joined(runnable, _) => {
                            driver.enqueue_graph(stream, runnable)?;
                            self.parts.iter().try_for_each(|part| match part {
                                Part::Event(event) => event.move_by(timeline, || Ok(())),
                                _ => Ok(()),
                            })
                        }
                        Instance::Separate(ref runnables) => {
                            let bounce = self.bounce.as_ref();
                            parts::run_on_host(driver, timeline, &self.parts, runnables, bounce)
                        }
                    }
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
        if let [Part::Graph(template)] = self.parts[..] {
            // SAFETY: `record` passes the capturing stream and its frontier. `contents` makes the
            // new graph keep everything that this one uses.
            return recording.record(timeline, contents, None, |driver, stream, at| unsafe {
                self.add_copy(driver, stream, &at, template)
            });
        }
        recording.record_barrier(timeline, contents, |cutter| {
            self.parts.iter().try_for_each(|part| match *part {
                // SAFETY: the cutter has the capturing stream and its frontier. `contents` makes
                // the new graph keep everything that this one uses.
                Part::Graph(template) => unsafe {
                    self.add_copy(
                        cutter.driver,
                        cutter.stream(),
                        &cutter.frontier()?,
                        template,
                    )
                },
                _ => cutter.cut(part.clone()),
            })
        })
    }

    /// Adds a copy of this graph to another library's capture.
    ///
    /// # Safety
    ///
    /// The stream must be capturing, and `at` must be its frontier. This graph must outlive all
    /// work of the other library's graph.
    pub(crate) unsafe fn add_to_foreign_capture(
        &self,
        driver: &dyn Backend,
        stream: StreamHandle,
        at: &Frontier,
    ) -> Result<()> {
        let (&[Part::Graph(template)], []) = (&self.parts[..], self.callbacks()) else {
            let message = "another library's graph cannot have callbacks, loops, branches or timed \
                           events from this crate";
            return Err(Error::new(ErrorKind::Capture, message));
        };
        // SAFETY: the caller passes a capturing stream and its frontier, and keeps this graph.
        unsafe { self.add_copy(driver, stream, at, template) }
    }

    /// Adds a copy of one of this graph's templates to a capture, and moves the frontier to it.
    ///
    /// # Safety
    ///
    /// The stream must be capturing, and `at` must be its frontier. Everything that the template
    /// uses must outlive the capture's graph.
    unsafe fn add_copy(
        &self,
        driver: &dyn Backend,
        stream: StreamHandle,
        at: &Frontier,
        template: GraphHandle,
    ) -> Result<()> {
        // Workaround: ROCm 6.3 miscounts its streams for a child with no nodes, and aborts.
        if self.parts.len() == 1 && self.plan.steps.iter().all(|step| step.nodes.is_empty()) {
            return Ok(());
        }
        let _alone = lock(&self.runnable);
        // SAFETY: the caller passes a capturing stream and its frontier. `self` keeps the template
        // live, and the lock keeps other threads from using it.
        unsafe { driver.set_frontier(stream, &[driver.add_child(at, template)?]) }
    }

    /// Returns one access for each range of memory that a replay reads or writes.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        let owned = self.summary().contents.owned_accesses.iter();
        owned.map(|owned| owned.access())
    }

    /// Queues sending the runnable to the device, without running it.
    pub(crate) fn upload(&self, timeline: &Arc<Timeline>) -> Result<()> {
        self.device.call_allocating(|_| {
            access::submit(timeline, &[], |driver, stream| {
                // SAFETY: `submit` passes a live stream, and `queue_on` keeps the runnable live
                // until the upload is complete.
                self.queue_on(driver, timeline, |instance| unsafe {
                    (instance.runnables())
                        .try_for_each(|own| driver.enqueue_graph_upload(stream, own))
                })
            })
        })
    }
}
