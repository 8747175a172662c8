//! Captures, instantiates and launches graphs.

use std::ptr::{null, null_mut};

use super::vendor::graph as vendor;
use super::{GpuBackend, names};
use crate::backend::{
    Frontier, GraphCalls, GraphHandle, NodeHandle, RawLaunch, RawSection, RunnableHandle,
    StreamHandle,
};
use crate::error::Result;
use crate::status::output;

fn pointers(nodes: &[NodeHandle]) -> Vec<names::GraphNode> {
    nodes.iter().map(|node| node.as_ptr()).collect()
}

impl GpuBackend {
    /// Sets this thread's capture mode, and returns the old one.
    fn exchange_capture_mode(&self, mut mode: names::CaptureMode) -> Result<names::CaptureMode> {
        // SAFETY: the pointer is to a live value.
        unsafe {
            call!(self.(cudaThreadExchangeStreamCaptureMode | hipThreadExchangeStreamCaptureMode)(
                &mut mode
            ))?;
        }
        Ok(mode)
    }
}

impl GraphCalls for GpuBackend {
    fn ignore_other_captures(&self) -> Result<()> {
        self.exchange_capture_mode(names::CAPTURE_RELAXED).map(drop)
    }

    fn while_ignoring_other_captures(&self, calls: &mut dyn FnMut()) -> Result<()> {
        struct Restore<'a>(&'a GpuBackend, names::CaptureMode);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                let _ = self.0.exchange_capture_mode(self.1);
            }
        }
        let _restore = Restore(self, self.exchange_capture_mode(names::CAPTURE_RELAXED)?);
        calls();
        Ok(())
    }

    // The mode is relaxed because, in the stricter modes, an allocation would invalidate the
    // capture.
    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()> {
        let (stream, mode) = (stream.as_ptr(), names::CAPTURE_RELAXED);
        // SAFETY: the caller passes a live stream that no other thread is using.
        unsafe { call!(self.(cudaStreamBeginCapture | hipStreamBeginCapture)(stream, mode)) }
    }

    unsafe fn frontier(&self, stream: StreamHandle) -> Result<Option<Frontier>> {
        let (runtime, mut status) = (&self.runtime, Default::default());
        let (mut graph, mut nodes, mut len) = (null_mut(), null(), 0);
        // SAFETY: the caller passes a live stream.
        self.check(unsafe {
            vendor::capture_info(
                runtime,
                stream,
                &mut status,
                &mut graph,
                &mut nodes,
                &mut len,
            )
        })?;
        // SAFETY: in an active capture the runtime's array holds `len` nodes. It stays valid until
        // the next call on the stream, which only this thread is using.
        let node_at = |index| NodeHandle::from_ptr(unsafe { *nodes.add(index) });
        Ok((status == names::CAPTURE_ACTIVE).then(|| Frontier {
            graph: GraphHandle::from_ptr(graph),
            nodes: (0..len).map(node_at).collect(),
        }))
    }

    unsafe fn set_frontier(&self, stream: StreamHandle, nodes: &[NodeHandle]) -> Result<()> {
        let runtime = &self.runtime;
        // SAFETY: the caller passes a capturing stream, and nodes of its graph.
        self.check(unsafe { vendor::set_dependencies(runtime, stream, &mut pointers(nodes)) })
    }

    unsafe fn add_child(&self, after: &Frontier, child: GraphHandle) -> Result<NodeHandle> {
        let (graph, after) = (after.graph.as_ptr(), pointers(&after.nodes));
        // SAFETY: the caller passes a live child and a current frontier, whose graph and nodes are
        // therefore live. The length is the vector's.
        let node = output(|node| unsafe {
            call!(self.(cudaGraphAddChildGraphNode | hipGraphAddChildGraphNode)(
                node, graph, after.as_ptr(), after.len(), child.as_ptr()
            ))
        })?;
        Ok(NodeHandle::from_ptr(node))
    }

    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle> {
        // SAFETY: the caller passes a capturing stream, and the pointer is to a live value.
        let graph = output(|graph| unsafe {
            call!(self.(cudaStreamEndCapture | hipStreamEndCapture)(stream.as_ptr(), graph))
        })?;
        Ok(GraphHandle::from_ptr(graph))
    }

    fn can_resume_captures(&self) -> bool {
        vendor::can_resume_captures(self)
    }

    unsafe fn resume_capture(&self, stream: StreamHandle, at: &Frontier) -> Result<()> {
        let (stream, graph, mode) = (stream.as_ptr(), at.graph.as_ptr(), names::CAPTURE_RELAXED);
        let nodes = pointers(&at.nodes);
        // HIP refuses an empty list unless its pointer is null.
        let (len, nodes) = match nodes.len() {
            0 => (0, std::ptr::null()),
            len => (len, nodes.as_ptr()),
        };
        let edges = std::ptr::null();
        // SAFETY: the caller passes a live stream that is not capturing, and a live graph with
        // nodes of its own. The length is the list's.
        unsafe {
            call!(self.(cudaStreamBeginCaptureToGraph | hipStreamBeginCaptureToGraph)(
                stream, graph, nodes, edges, len, mode
            ))
        }
    }

    unsafe fn join_sections(&self, sections: &[RawSection]) -> Result<GraphHandle> {
        // HIP has no conditional nodes.
        // SAFETY: the caller passes live handles.
        cuda_only!("joining a graph's sections", unsafe {
            crate::cuda::sections::join(self.driver, sections)
        })
    }

    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()> {
        // SAFETY: the caller passes a live graph, and does not use it again.
        unsafe { call!(self.(cudaGraphDestroy | hipGraphDestroy)(graph.as_ptr())) }
    }

    unsafe fn set_launch(
        &self,
        _graph: GraphHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        // SAFETY: the caller passes a node of a live graph, and a launch that may run at each
        // replay.
        unsafe { vendor::set_launch(self, node, launch) }
    }

    unsafe fn instantiate(&self, graph: GraphHandle) -> Result<RunnableHandle> {
        vendor::run_instantiation(self, || {
            // SAFETY: the caller passes a live graph, and the pointer is to a live value.
            let runnable = output(|runnable| unsafe {
                call!(self.(cudaGraphInstantiateWithFlags | hipGraphInstantiateWithFlags)(
                    runnable, graph.as_ptr(), 0
                ))
            })?;
            Ok(RunnableHandle::from_ptr(runnable))
        })
    }

    unsafe fn destroy_runnable(&self, runnable: RunnableHandle) -> Result<()> {
        // SAFETY: the caller passes a live runnable graph that has no pending replay.
        vendor::run_destruction(|| unsafe {
            call!(self.(cudaGraphExecDestroy | hipGraphExecDestroy)(runnable.as_ptr()))
        })
    }

    unsafe fn enqueue_graph(&self, stream: StreamHandle, runnable: RunnableHandle) -> Result<()> {
        let (runnable, stream) = (runnable.as_ptr(), stream.as_ptr());
        // SAFETY: the caller passes live handles, and keeps all that the graph uses until the
        // replay is complete.
        unsafe { call!(self.(cudaGraphLaunch | hipGraphLaunch)(runnable, stream)) }
    }

    unsafe fn enqueue_graph_upload(
        &self,
        stream: StreamHandle,
        runnable: RunnableHandle,
    ) -> Result<()> {
        let (runnable, stream) = (runnable.as_ptr(), stream.as_ptr());
        // SAFETY: the caller keeps both handles live until the upload is complete.
        unsafe { call!(self.(cudaGraphUpload | hipGraphUpload)(runnable, stream)) }
    }

    unsafe fn update_runnable(&self, runnable: RunnableHandle, graph: GraphHandle) -> Result<()> {
        // HIP's update counts edges without comparing them, and can keep a child graph's old work.
        // SAFETY: the caller passes two live handles, and the other pointer is to a live struct.
        cuda_only!("updating a whole graph", unsafe {
            let (runnable, graph, info) =
                (runnable.as_ptr(), graph.as_ptr(), &mut Default::default());
            self.check(self.runtime.cudaGraphExecUpdate(runnable, graph, info))
        })
    }

    unsafe fn update_launch(
        &self,
        runnable: RunnableHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        // HIP's update leaks at each call, and does not flush the new arguments.
        // SAFETY: the caller passes two live handles, and a launch that may run at each replay. The
        // driver copies the arguments during the call, while `launch` borrows them.
        cuda_only!("updating a launch", unsafe {
            let (runnable, node) = (runnable.as_ptr(), node.as_ptr());
            let (driver, parameters) = (self.driver, &vendor::parameters_of(launch));
            crate::status::check(
                driver.cuGraphExecKernelNodeSetParams_v2(runnable, node, parameters),
            )
        })
    }
}
