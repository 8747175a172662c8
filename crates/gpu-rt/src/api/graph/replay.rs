//! Queueing a graph.

use gpu_rt_hal::{Result, during};

use super::Graph;
use crate::api::stream::Stream;
use crate::runtime::{graph, trace};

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
            let (timeline, recorded) = (self.timeline(), &graph.recorded);
            if let Some(recording) = graph::of(timeline) {
                return recorded.record_as_child(&recording, timeline);
            }
            if let Err(error) = recorded.replay(timeline) {
                // Some of its steps may have been queued, so only the caller can try again.
                let lack = || Err(error.clone());
                return self.device().0.retry_with_room(error.clone(), lack);
            }
            let callbacks = recorded.callbacks();
            if !callbacks.is_empty() {
                self.watch_callbacks(callbacks.iter().map(|kept| &kept.callback));
            }
            Ok(())
        })
    }

    /// Queues sending a graph to the device without running it, so that its first replay is as
    /// quick as the rest.
    pub fn upload_graph(&self, graph: &Graph) -> Result<()> {
        during("Stream::upload_graph", || {
            graph::refuse_in_capture(self.timeline(), "uploading a graph")?;
            graph.check_usable_on(self)?;
            graph.recorded.upload(self.timeline())
        })
    }
}
