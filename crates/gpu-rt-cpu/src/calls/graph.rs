//! Graphs. A graph's handle leads to a locked `Graph`, and a runnable one's to a locked `Program`.

use std::sync::{Arc, Mutex};

use gpu_rt_hal::backend::{
    Frontier, GraphCalls, GraphHandle, NodeHandle, RawLaunch, RunnableHandle, StreamHandle,
};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::{Cpu, borrow, kernel};
use crate::graph::{Graph, Program};
use crate::queue::Queue;
use crate::work::Work;

/// # Safety
///
/// The graph is live for `'a`.
unsafe fn graph_of<'a>(graph: GraphHandle) -> &'a Mutex<Graph> {
    &*graph.as_ptr()
}

/// # Safety
///
/// The runnable graph is live for `'a`.
unsafe fn program_of<'a>(runnable: RunnableHandle) -> &'a Mutex<Arc<Program>> {
    &*runnable.as_ptr()
}

/// # Safety
///
/// The graph is live.
unsafe fn compiled(graph: GraphHandle) -> Arc<Program> {
    Arc::new(Program::new(lock(graph_of(graph)).clone()))
}

impl GraphCalls for Cpu {
    // Captures here never affect each other.
    fn ignore_other_captures(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()> {
        borrow::<Queue>(stream.as_ptr()).begin_capture();
        Ok(())
    }

    unsafe fn frontier(&self, stream: StreamHandle) -> Result<Option<Frontier>> {
        Ok(
            borrow::<Queue>(stream.as_ptr()).with_capture(|capture| Frontier {
                graph: GraphHandle::from_ptr(Arc::as_ptr(&capture.graph)),
                nodes: capture.frontier.clone(),
            }),
        )
    }

    unsafe fn set_frontier(&self, stream: StreamHandle, nodes: &[NodeHandle]) -> Result<()> {
        borrow::<Queue>(stream.as_ptr()).with_capture(|capture| capture.frontier = nodes.to_vec());
        Ok(())
    }

    unsafe fn add_child(&self, after: &Frontier, child: GraphHandle) -> Result<NodeHandle> {
        let work = Work::Graph(compiled(child));
        Ok(lock(graph_of(after.graph)).add(work, Vec::new(), after.nodes.clone()))
    }

    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle> {
        let capture = borrow::<Queue>(stream.as_ptr()).end_capture();
        Ok(GraphHandle::from_ptr(Arc::into_raw(capture.graph)))
    }

    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()> {
        drop(Arc::<Mutex<Graph>>::from_raw(graph.as_ptr()));
        Ok(())
    }

    unsafe fn set_launch(
        &self,
        graph: GraphHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        let (work, arguments) = kernel::work_of(launch)?;
        lock(graph_of(graph)).replace(node, work, arguments.flatten().copied().collect());
        Ok(())
    }

    unsafe fn instantiate(&self, graph: GraphHandle) -> Result<RunnableHandle> {
        Ok(RunnableHandle::from_ptr(Box::into_raw(Box::new(
            Mutex::new(compiled(graph)),
        ))))
    }

    unsafe fn destroy_runnable(&self, runnable: RunnableHandle) -> Result<()> {
        drop(Box::<Mutex<Arc<Program>>>::from_raw(runnable.as_ptr()));
        Ok(())
    }

    unsafe fn enqueue_graph(&self, stream: StreamHandle, runnable: RunnableHandle) -> Result<()> {
        self.enqueue(stream, Work::Graph(Arc::clone(&lock(program_of(runnable)))))
    }

    // It is already where it runs.
    unsafe fn enqueue_graph_upload(&self, _: StreamHandle, _: RunnableHandle) -> Result<()> {
        Ok(())
    }

    // Any graph would do. It refuses what a GPU would, so that tests can tell which updates are cheap.
    unsafe fn update_runnable(&self, runnable: RunnableHandle, graph: GraphHandle) -> Result<()> {
        let (mut program, new) = (lock(program_of(runnable)), compiled(graph));
        if !program.graph.has_shape_of(&new.graph) {
            return Err(Error::new(
                ErrorKind::Capture,
                "the graph's shape has changed",
            ));
        }
        *program = new;
        Ok(())
    }

    unsafe fn update_launch(
        &self,
        runnable: RunnableHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        let (work, arguments) = kernel::work_of(launch)?;
        // A replay that is queued keeps the program that it was given.
        let mut program = lock(program_of(runnable));
        Arc::make_mut(&mut program).graph.replace(
            node,
            work,
            arguments.flatten().copied().collect(),
        );
        Ok(())
    }
}
