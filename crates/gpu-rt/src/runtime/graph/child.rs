//! Adding a copy of a recorded graph to a capture: one of ours, or another library's.

use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, Frontier, GraphHandle, StreamHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::contents::Contents;
use super::recorded::RecordedGraph;
use super::recorder::Recording;
use super::sections::Section;
use crate::runtime::order::Timeline;

impl RecordedGraph {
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
        if let [Section::Graph(template)] = self.sections[..] {
            // SAFETY: `record` passes the capturing stream and its frontier. `contents` makes the
            // new graph keep everything that this one uses.
            return recording.record(timeline, contents, None, |driver, stream, at| unsafe {
                self.add_copy(driver, stream, &at, template)
            });
        }
        recording.record_barrier(timeline, contents, |cutter| {
            self.sections.iter().try_for_each(|section| match *section {
                // SAFETY: the cutter has the capturing stream and its frontier. `contents` makes
                // the new graph keep everything that this one uses.
                Section::Graph(template) => unsafe {
                    self.add_copy(
                        cutter.driver,
                        cutter.stream(),
                        &cutter.frontier()?,
                        template,
                    )
                },
                _ => cutter.cut(section.clone()),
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
        let (&[Section::Graph(template)], []) = (&self.sections[..], self.callbacks()) else {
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
        if self.sections.len() == 1 && self.plan.steps.iter().all(|step| step.nodes.is_empty()) {
            return Ok(());
        }
        let _alone = lock(&self.runnable);
        // SAFETY: the caller passes a capturing stream and its frontier. `self` keeps the template
        // live, and the lock keeps other threads from using it.
        unsafe { driver.set_frontier(stream, &[driver.add_child(at, template)?]) }
    }
}
