//! Graphs.

use std::ptr::{null, null_mut};

use cuda_runtime_sys::driver::CUDA_KERNEL_NODE_PARAMS;

use super::sys::{self, cudaStreamCaptureMode, cudaStreamCaptureStatus};
use super::{Cuda, major};
use crate::backend::{
    Frontier, Geometry, GraphCalls, GraphHandle, NodeHandle, RawLaunch, RunnableHandle,
    StreamHandle,
};
use crate::error::Result;
use crate::status::{check, output};

fn pointers(nodes: &[NodeHandle]) -> Vec<sys::cudaGraphNode_t> {
    nodes.iter().map(|node| node.as_ptr()).collect()
}

fn parameters_of(launch: &RawLaunch<'_>) -> CUDA_KERNEL_NODE_PARAMS {
    let Geometry {
        grid,
        block,
        shared_bytes,
        ..
    } = launch.geometry;
    CUDA_KERNEL_NODE_PARAMS {
        func: launch.function.as_ptr(),
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: block[0],
        blockDimY: block[1],
        blockDimZ: block[2],
        sharedMemBytes: shared_bytes,
        kernelParams: launch.arguments.table(),
        ..Default::default()
    }
}

impl GraphCalls for Cuda {
    fn ignore_other_captures(&self) -> Result<()> {
        let mut mode = cudaStreamCaptureMode::cudaStreamCaptureModeRelaxed;
        // SAFETY: the pointer is to a live value.
        self.check(unsafe { self.runtime.cudaThreadExchangeStreamCaptureMode(&mut mode) })
    }

    // In the stricter modes, allocating would end the capture.
    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()> {
        let mode = cudaStreamCaptureMode::cudaStreamCaptureModeRelaxed;
        self.check(self.runtime.cudaStreamBeginCapture(stream.as_ptr(), mode))
    }

    unsafe fn frontier(&self, stream: StreamHandle) -> Result<Option<Frontier>> {
        let (mut status, mut graph, mut nodes, mut count) =
            (Default::default(), null_mut(), null(), 0);
        self.check(major::capture_info(
            &self.runtime,
            stream.as_ptr(),
            &mut status,
            &mut graph,
            &mut nodes,
            &mut count,
        ))?;
        Ok(
            (status == cudaStreamCaptureStatus::cudaStreamCaptureStatusActive).then(|| Frontier {
                graph: GraphHandle::from_ptr(graph),
                nodes: (0..count)
                    .map(|index| NodeHandle::from_ptr(*nodes.add(index)))
                    .collect(),
            }),
        )
    }

    unsafe fn set_frontier(&self, stream: StreamHandle, nodes: &[NodeHandle]) -> Result<()> {
        self.check(major::set_dependencies(
            &self.runtime,
            stream.as_ptr(),
            &mut pointers(nodes),
        ))
    }

    unsafe fn add_child(&self, after: &Frontier, child: GraphHandle) -> Result<NodeHandle> {
        let (graph, after) = (after.graph.as_ptr(), pointers(&after.nodes));
        let node = output(|node| {
            self.check(self.runtime.cudaGraphAddChildGraphNode(
                node,
                graph,
                after.as_ptr(),
                after.len(),
                child.as_ptr(),
            ))
        })?;
        Ok(NodeHandle::from_ptr(node))
    }

    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle> {
        let graph =
            output(|graph| self.check(self.runtime.cudaStreamEndCapture(stream.as_ptr(), graph)))?;
        Ok(GraphHandle::from_ptr(graph))
    }

    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()> {
        self.check(self.runtime.cudaGraphDestroy(graph.as_ptr()))
    }

    unsafe fn set_launch(
        &self,
        _graph: GraphHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        check(
            self.driver
                .cuGraphKernelNodeSetParams_v2(node.as_ptr(), &parameters_of(launch)),
        )
    }

    unsafe fn instantiate(&self, graph: GraphHandle) -> Result<RunnableHandle> {
        let runnable = output(|runnable| {
            self.check(
                self.runtime
                    .cudaGraphInstantiateWithFlags(runnable, graph.as_ptr(), 0),
            )
        })?;
        Ok(RunnableHandle::from_ptr(runnable))
    }

    unsafe fn destroy_runnable(&self, runnable: RunnableHandle) -> Result<()> {
        self.check(self.runtime.cudaGraphExecDestroy(runnable.as_ptr()))
    }

    unsafe fn enqueue_graph(&self, stream: StreamHandle, runnable: RunnableHandle) -> Result<()> {
        self.check(
            self.runtime
                .cudaGraphLaunch(runnable.as_ptr(), stream.as_ptr()),
        )
    }

    unsafe fn enqueue_graph_upload(
        &self,
        stream: StreamHandle,
        runnable: RunnableHandle,
    ) -> Result<()> {
        self.check(
            self.runtime
                .cudaGraphUpload(runnable.as_ptr(), stream.as_ptr()),
        )
    }

    unsafe fn update_runnable(&self, runnable: RunnableHandle, graph: GraphHandle) -> Result<()> {
        self.check(self.runtime.cudaGraphExecUpdate(
            runnable.as_ptr(),
            graph.as_ptr(),
            &mut Default::default(),
        ))
    }

    unsafe fn update_launch(
        &self,
        runnable: RunnableHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        check(self.driver.cuGraphExecKernelNodeSetParams_v2(
            runnable.as_ptr(),
            node.as_ptr(),
            &parameters_of(launch),
        ))
    }
}
