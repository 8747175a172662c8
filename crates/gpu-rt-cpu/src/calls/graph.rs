//! Graphs. A graph's handle is the pointer of an `Arc<Mutex<Graph>>`, and a runnable graph's is
//! that of a `Box<Mutex<Arc<Runnable>>>`.

use std::sync::{Arc, Mutex};

use gpu_rt_hal::backend::{
    Frontier, GraphCalls, GraphHandle, NodeHandle, RawLaunch, RunnableHandle, StreamHandle,
};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::{Cpu, enqueue, kernel, queue_of};
use crate::stream::graph::{Capture, Graph, Runnable};
use crate::stream::work::Work;

/// # Safety
///
/// The handle must be a graph of this backend that stays live for `'a`.
unsafe fn graph_of<'a>(graph: GraphHandle) -> &'a Mutex<Graph<Work>> {
    // SAFETY: a live graph's handle points into the `Arc` that its capture made.
    unsafe { &*graph.as_ptr() }
}

/// # Safety
///
/// The handle must be a runnable graph of this backend that stays live for `'a`.
unsafe fn runnable_of<'a>(runnable: RunnableHandle) -> &'a Mutex<Arc<Runnable<Work>>> {
    // SAFETY: a live runnable graph's handle is the `Box` that `instantiate` leaked.
    unsafe { &*runnable.as_ptr() }
}

/// Returns a runnable copy of a graph.
///
/// # Safety
///
/// The handle must be a live graph of this backend.
unsafe fn to_runnable(graph: GraphHandle) -> Arc<Runnable<Work>> {
    // SAFETY: the graph is live, and is borrowed only while it is cloned.
    Arc::new(Runnable::new(lock(unsafe { graph_of(graph) }).clone()))
}

impl GraphCalls for Cpu {
    // On the CPU one capture cannot disturb another, so there is nothing to ignore.
    fn ignore_other_captures(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: the trait requires that the stream is live.
        unsafe { queue_of(stream) }.begin_capture(Capture::new());
        Ok(())
    }

    unsafe fn frontier(&self, stream: StreamHandle) -> Result<Option<Frontier>> {
        // SAFETY: the trait requires a live stream.
        let queue = unsafe { queue_of(stream) };
        Ok(queue.with_capture(|capture| Frontier {
            graph: GraphHandle::from_ptr(Arc::as_ptr(&capture.graph)),
            nodes: capture.frontier.clone(),
        }))
    }

    unsafe fn set_frontier(&self, stream: StreamHandle, nodes: &[NodeHandle]) -> Result<()> {
        // SAFETY: the trait requires a capturing stream, which is live.
        unsafe { queue_of(stream) }.with_capture(|capture| capture.frontier = nodes.to_vec());
        Ok(())
    }

    unsafe fn add_child(&self, after: &Frontier, child: GraphHandle) -> Result<NodeHandle> {
        // SAFETY: the trait requires a live child and a current frontier, whose capture keeps its
        // graph live.
        let (graph, child) = unsafe { (graph_of(after.graph), to_runnable(child)) };
        Ok(lock(graph).add(Work::Graph(child), Vec::new(), after.nodes.clone()))
    }

    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle> {
        // SAFETY: the trait requires a capturing stream, which is live.
        let capture = unsafe { queue_of(stream) }.end_capture();
        Ok(GraphHandle::from_ptr(Arc::into_raw(capture.graph)))
    }

    fn can_resume_captures(&self) -> bool {
        true
    }

    unsafe fn resume_capture(&self, stream: StreamHandle, at: &Frontier) -> Result<()> {
        // SAFETY: the trait requires a live stream, and a graph from `end_capture`. This takes back
        // the reference that it leaked.
        let (queue, graph) = unsafe { (queue_of(stream), Arc::from_raw(at.graph.as_ptr())) };
        let frontier = at.nodes.clone();
        queue.begin_capture(Capture { graph, frontier });
        Ok(())
    }

    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()> {
        // SAFETY: this takes back the reference that `end_capture` leaked, and the trait requires
        // that the handle is not used again.
        drop(unsafe { Arc::<Mutex<Graph<Work>>>::from_raw(graph.as_ptr()) });
        Ok(())
    }

    unsafe fn set_launch(
        &self,
        graph: GraphHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        // SAFETY: the trait requires a live graph, and a launch that may run, whose function and
        // arguments are therefore valid.
        let (graph, (work, arguments)) = unsafe { (graph_of(graph), kernel::work_of(launch)?) };
        lock(graph).replace(node, work, arguments.flatten().copied().collect());
        Ok(())
    }

    unsafe fn instantiate(&self, graph: GraphHandle) -> Result<RunnableHandle> {
        // SAFETY: the trait requires that the graph is live.
        let runnable = Box::new(Mutex::new(unsafe { to_runnable(graph) }));
        Ok(RunnableHandle::from_ptr(Box::into_raw(runnable)))
    }

    unsafe fn destroy_runnable(&self, runnable: RunnableHandle) -> Result<()> {
        // SAFETY: the trait requires a live handle, which is the `Box` that `instantiate` leaked.
        drop(unsafe { Box::<Mutex<Arc<Runnable<Work>>>>::from_raw(runnable.as_ptr()) });
        Ok(())
    }

    unsafe fn enqueue_graph(&self, stream: StreamHandle, runnable: RunnableHandle) -> Result<()> {
        // SAFETY: the trait requires that both handles are live, and that everything the graph uses
        // outlives the replay.
        unsafe { enqueue(stream, Work::Graph(lock(runnable_of(runnable)).clone())) }
    }

    // The graph runs from host memory, so there is nothing to upload.
    unsafe fn enqueue_graph_upload(&self, _: StreamHandle, _: RunnableHandle) -> Result<()> {
        Ok(())
    }

    // Any update would work here. Refusing what a GPU refuses lets tests tell which updates are
    // cheap.
    unsafe fn update_runnable(&self, runnable: RunnableHandle, graph: GraphHandle) -> Result<()> {
        // SAFETY: the trait requires that both handles are live.
        let (mut runnable, new) = unsafe { (lock(runnable_of(runnable)), to_runnable(graph)) };
        if !runnable.graph.has_shape_of(&new.graph) {
            let message = "the graph's shape has changed";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        *runnable = new;
        Ok(())
    }

    unsafe fn update_launch(
        &self,
        runnable: RunnableHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        // SAFETY: the trait requires a live runnable graph, and a launch that may run, whose
        // function and arguments are therefore valid.
        let (runnable, (work, arguments)) =
            unsafe { (runnable_of(runnable), kernel::work_of(launch)?) };
        let arguments = arguments.flatten().copied().collect();
        // `make_mut` copies the graph if a replay is queued, so that the replay keeps its old
        // launch.
        (Arc::make_mut(&mut lock(runnable)).graph).replace(node, work, arguments);
        Ok(())
    }
}
