//! Graphs. Every graph is built by capture, with the edges of each node set beforehand.

use super::{GraphHandle, NodeHandle, RawLaunch, RunnableHandle, StreamHandle};
use crate::error::Result;

/// Where a capture has got to.
pub struct Frontier {
    pub graph: GraphHandle,
    /// What the next node would follow.
    pub nodes: Vec<NodeHandle>,
}

/// No graph, runnable or not, is given to two of these calls at once.
pub trait GraphCalls {
    /// Lets this thread free and query without ending another library's capture on another thread.
    fn ignore_other_captures(&self) -> Result<()>;
    /// # Safety
    ///
    /// The stream is live, and no other thread uses it.
    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()>;
    /// None if the capture has failed.
    ///
    /// # Safety
    ///
    /// The stream is capturing.
    unsafe fn frontier(&self, stream: StreamHandle) -> Result<Option<Frontier>>;
    /// # Safety
    ///
    /// The stream is capturing, and the nodes are its graph's.
    unsafe fn set_frontier(&self, stream: StreamHandle, nodes: &[NodeHandle]) -> Result<()>;
    /// Adds a copy of `child` after the frontier, which it does not move.
    ///
    /// # Safety
    ///
    /// The frontier is current, and the child is live.
    unsafe fn add_child(&self, after: &Frontier, child: GraphHandle) -> Result<NodeHandle>;
    /// Ends the capture, even on failure.
    ///
    /// # Safety
    ///
    /// The stream is capturing.
    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle>;
    /// # Safety
    ///
    /// The graph is live, and is not used again.
    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()>;
    /// The node is a launch, of the same mode. On failure nothing has changed, unless the error is
    /// of the kind `Capture`: the node may then be half changed.
    ///
    /// # Safety
    ///
    /// The node is this live graph's, and the launch may run at each replay.
    unsafe fn set_launch(
        &self,
        graph: GraphHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()>;

    /// # Safety
    ///
    /// The graph is live.
    unsafe fn instantiate(&self, graph: GraphHandle) -> Result<RunnableHandle>;
    /// # Safety
    ///
    /// It is live, and no replay of it is pending.
    unsafe fn destroy_runnable(&self, runnable: RunnableHandle) -> Result<()>;
    /// # Safety
    ///
    /// Both are live, and all that the graph uses outlives the replay.
    unsafe fn enqueue_graph(&self, stream: StreamHandle, runnable: RunnableHandle) -> Result<()>;
    /// # Safety
    ///
    /// Both are live until the upload is complete.
    unsafe fn enqueue_graph_upload(
        &self,
        stream: StreamHandle,
        runnable: RunnableHandle,
    ) -> Result<()>;
    /// Makes later replays do what `graph` does. After a failure it may only be destroyed.
    ///
    /// # Safety
    ///
    /// Both are live.
    unsafe fn update_runnable(&self, runnable: RunnableHandle, graph: GraphHandle) -> Result<()>;
    /// Like `update_runnable` for one node, of the live graph that it was instantiated from.
    ///
    /// # Safety
    ///
    /// Both handles are live, and the launch may run at each replay.
    unsafe fn update_launch(
        &self,
        runnable: RunnableHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()>;
}
