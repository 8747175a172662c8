//! Queueing a graph on a stream.

use gpu_rt_hal::{Result, during};

use super::Graph;
use crate::api::stream::Stream;
use crate::runtime::{graph, trace};

impl Stream {
    /// Queues one run of a graph's work, as `cudaGraphLaunch` does. Any stream of the device that
    /// recorded the graph can replay it.
    ///
    /// The replay is ordered like any other work, by all the memory that the graph reads and
    /// writes. In a capture, this instead records a copy of the graph in its current state, as a
    /// *child graph*.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        during("Stream::replay", || {
            self.context().check()?;
            graph.check_usable_on(self)?;
            let _span = trace::span!(TRACE, "replay", stream = ?self, steps = graph.step_count());
            let (timeline, recorded) = (self.timeline(), &graph.recorded);
            if let Some(recording) = graph::of(timeline) {
                return recorded.record_as_child(&recording, timeline);
            }
            if let Err(error) = recorded.replay(timeline) {
                // If memory ran out, release the caches but do not replay again. Some of the steps
                // may have been queued, so only the caller can decide to retry.
                let fail_again = || Err(error.clone());
                return self.device().0.retry_with_room(error.clone(), fail_again);
            }
            let callbacks = recorded.callbacks();
            if !callbacks.is_empty() {
                self.watch_callbacks(callbacks.iter().map(|kept| &kept.callback));
            }
            Ok(())
        })
    }

    /// Queues sending a graph to the device without running it, so that its first replay is as
    /// quick as later ones.
    ///
    /// This is optional, and cannot be called in a capture.
    pub fn upload_graph(&self, graph: &Graph) -> Result<()> {
        during("Stream::upload_graph", || {
            graph::refuse_in_capture(self.timeline(), "uploading a graph")?;
            graph.check_usable_on(self)?;
            graph.recorded.upload(self.timeline())
        })
    }
}
