//! Graphs. Work gets into a graph by stream capture. The caller gives a node its edges by setting
//! the capture's [`Frontier`] before it queues the node's work.

use super::{EventHandle, GraphHandle, NodeHandle, RawLaunch, RunnableHandle, StreamHandle};
use crate::error::{Error, ErrorKind, Result};

/// The point that a stream capture has reached.
pub struct Frontier {
    /// The graph that is being captured.
    pub graph: GraphHandle,
    /// The nodes that the next captured node will depend on.
    pub nodes: Vec<NodeHandle>,
}

/// When the body of a loop or a branch runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Once, if the flag is not zero.
    If,
    /// Once, if the flag is zero.
    Unless,
    /// Again and again, while the flag is not zero.
    While,
}

impl Condition {
    /// Returns whether the body runs when the flag has this value.
    pub fn holds_for(self, flag: u32) -> bool {
        (flag == 0) == (self == Self::Unless)
    }
}

/// One of a sequence of sections that run one after another.
#[derive(Clone, Copy)]
pub enum RawSection {
    /// Runs a graph's work.
    Graph(GraphHandle),
    /// Records an event.
    Event(EventHandle),
    /// Starts a body, whose condition tests the `u32` at this device address.
    Begin(Condition, usize),
    /// Ends the innermost body.
    End,
}

/// The part of [`Backend`](super::Backend) for graphs. The caller never passes one graph,
/// instantiated or not, to two of these methods at once.
pub trait GraphCalls {
    /// Puts this thread in relaxed capture mode, so that its frees and queries cannot invalidate a
    /// capture that another library has open on another thread.
    fn ignore_other_captures(&self) -> Result<()>;
    /// Makes `calls` with this thread in relaxed capture mode, and then restores its mode.
    fn while_ignoring_other_captures(&self, calls: &mut dyn FnMut()) -> Result<()> {
        calls();
        Ok(())
    }
    /// Starts capturing a stream's work into a graph.
    ///
    /// # Safety
    ///
    /// The stream must be live. Until the capture ends, only one thread at a time may use it.
    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()>;
    /// Returns the point that a capture has reached, or `None` if it has failed or there is none.
    ///
    /// # Safety
    ///
    /// The stream must be live, and no other thread may be using it.
    unsafe fn frontier(&self, stream: StreamHandle) -> Result<Option<Frontier>>;
    /// Sets the nodes that the next captured node will depend on.
    ///
    /// # Safety
    ///
    /// The stream must be capturing, and the nodes must belong to its graph.
    unsafe fn set_frontier(&self, stream: StreamHandle, nodes: &[NodeHandle]) -> Result<()>;
    /// Adds a copy of `child` as a node that depends on the frontier. The frontier does not move.
    ///
    /// # Safety
    ///
    /// The frontier's capture must still be open, and the child must be live.
    unsafe fn add_child(&self, after: &Frontier, child: GraphHandle) -> Result<NodeHandle>;
    /// Ends a capture and returns its graph. The capture is ended even if this fails.
    ///
    /// # Safety
    ///
    /// The stream must be capturing.
    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle>;
    /// Returns whether [`resume_capture`](Self::resume_capture) works. Only a backend with the
    /// quirk `blocking_calls_invalidate_captures` needs it to.
    fn can_resume_captures(&self) -> bool;
    /// Starts capturing again, into the graph of a capture that has ended. The graph keeps its
    /// nodes, and belongs to the capture unless this fails.
    ///
    /// # Safety
    ///
    /// The stream must be live and not capturing, and no other thread may be using it. The graph
    /// must be a live one from `end_capture`, and the nodes must belong to it.
    unsafe fn resume_capture(&self, stream: StreamHandle, at: &Frontier) -> Result<()>;
    /// Returns one new graph that does what the sections do. If this fails, the caller can still
    /// run them one by one.
    ///
    /// # Safety
    ///
    /// The handles must be live, and each `Begin` must have an `End`.
    unsafe fn join_sections(&self, _sections: &[RawSection]) -> Result<GraphHandle> {
        let message = "only CUDA has loops, branches and timed events in its graphs";
        Err(Error::new(ErrorKind::Unsupported, message))
    }
    /// Destroys a graph.
    ///
    /// # Safety
    ///
    /// The graph must be live, and must not be used again.
    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()>;
    /// Replaces the launch in a kernel node with another of the same [mode](super::LaunchMode).
    ///
    /// After an error of the kind `Capture` the node may be half changed. After any other error it
    /// is unchanged.
    ///
    /// # Safety
    ///
    /// The graph must be live, the node must belong to it, and the launch must be sound to run at
    /// each replay.
    unsafe fn set_launch(
        &self,
        graph: GraphHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()>;

    /// Makes a graph ready to launch.
    ///
    /// # Safety
    ///
    /// The graph must be live.
    unsafe fn instantiate(&self, graph: GraphHandle) -> Result<RunnableHandle>;
    /// Destroys an instantiated graph.
    ///
    /// # Safety
    ///
    /// The handle must be live, and no replay of it may be pending.
    unsafe fn destroy_runnable(&self, runnable: RunnableHandle) -> Result<()>;
    /// Queues a replay of an instantiated graph.
    ///
    /// # Safety
    ///
    /// Both handles must be live, and everything that the graph uses must outlive the replay.
    unsafe fn enqueue_graph(&self, stream: StreamHandle, runnable: RunnableHandle) -> Result<()>;
    /// Queues an upload of an instantiated graph, which makes its first replay quicker.
    ///
    /// # Safety
    ///
    /// Both handles must stay live until the upload is complete.
    unsafe fn enqueue_graph_upload(
        &self,
        stream: StreamHandle,
        runnable: RunnableHandle,
    ) -> Result<()>;
    /// Makes later replays of `runnable` do what `graph` does. After a failure, `runnable` may only
    /// be destroyed.
    ///
    /// # Safety
    ///
    /// Both handles must be live.
    unsafe fn update_runnable(&self, runnable: RunnableHandle, graph: GraphHandle) -> Result<()>;
    /// Replaces one launch in an instantiated graph. `node` belongs to the graph that it was
    /// instantiated from.
    ///
    /// # Safety
    ///
    /// `runnable`, `node` and the node's graph must be live, and the launch must be sound to run at
    /// each replay.
    unsafe fn update_launch(
        &self,
        runnable: RunnableHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()>;
}
