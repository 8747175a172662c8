//! Graphs.

use std::ptr::{null, null_mut};
use std::sync::Mutex;

use super::sys::{self, hipError_t, hipStreamCaptureMode, hipStreamCaptureStatus};
use super::{Hip, distrusted, kernel};
use crate::backend::{
    DeviceCalls, Frontier, Geometry, GraphCalls, GraphHandle, NodeHandle, RawLaunch,
    RunnableHandle, StreamHandle,
};
use crate::error::{Error, ErrorKind, Result};
use crate::status::output;
use crate::sync::lock;

/// Before 7.12 the runtime recurses once for each node of a chain. Only the pages that it touches take memory.
const INSTANTIATION_STACK_BYTES: usize = 512 << 20;

/// The runtime frees a runnable graph before it forgets the address, which a new one may have taken.
static RUNNABLES: Mutex<()> = Mutex::new(());

fn pointers(nodes: &[NodeHandle]) -> Vec<sys::hipGraphNode_t> {
    nodes.iter().map(|node| node.as_ptr()).collect()
}

fn parameters_of(launch: &RawLaunch<'_>) -> Result<sys::hipKernelNodeParams> {
    kernel::check_grid(&launch.geometry)?;
    let Geometry {
        grid,
        block,
        shared_bytes,
        ..
    } = launch.geometry;
    let [grid, block] = [grid, block].map(|[x, y, z]| sys::dim3 { x, y, z });
    Ok(sys::hipKernelNodeParams {
        // A module's function goes where a host function's address would.
        func: launch.function.as_ptr(),
        gridDim: grid,
        blockDim: block,
        sharedMemBytes: shared_bytes,
        kernelParams: launch.arguments.table(),
        extra: null_mut(),
    })
}

impl GraphCalls for Hip {
    fn ignore_other_captures(&self) -> Result<()> {
        let mut mode = hipStreamCaptureMode::hipStreamCaptureModeRelaxed;
        // SAFETY: the pointer is to a live value.
        self.check(unsafe { self.runtime.hipThreadExchangeStreamCaptureMode(&mut mode) })
    }

    // In the stricter modes, allocating would end the capture.
    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()> {
        let mode = hipStreamCaptureMode::hipStreamCaptureModeRelaxed;
        self.check(self.runtime.hipStreamBeginCapture(stream.as_ptr(), mode))
    }

    unsafe fn frontier(&self, stream: StreamHandle) -> Result<Option<Frontier>> {
        let (mut status, mut graph, mut nodes, mut count) =
            (Default::default(), null_mut(), null(), 0);
        self.check(self.runtime.hipStreamGetCaptureInfo_v2(
            stream.as_ptr(),
            &mut status,
            &mut 0,
            &mut graph,
            &mut nodes,
            &mut count,
        ))?;
        Ok(
            (status == hipStreamCaptureStatus::hipStreamCaptureStatusActive).then(|| Frontier {
                graph: GraphHandle::from_ptr(graph),
                nodes: (0..count)
                    .map(|index| NodeHandle::from_ptr(*nodes.add(index)))
                    .collect(),
            }),
        )
    }

    unsafe fn set_frontier(&self, stream: StreamHandle, nodes: &[NodeHandle]) -> Result<()> {
        let (mut nodes, replace) = (
            pointers(nodes),
            sys::hipStreamUpdateCaptureDependenciesFlags::hipStreamSetCaptureDependencies.0 as _,
        );
        self.check(self.runtime.hipStreamUpdateCaptureDependencies(
            stream.as_ptr(),
            nodes.as_mut_ptr(),
            nodes.len(),
            replace,
        ))
    }

    unsafe fn add_child(&self, after: &Frontier, child: GraphHandle) -> Result<NodeHandle> {
        let (graph, after) = (after.graph.as_ptr(), pointers(&after.nodes));
        let node = output(|node| {
            self.check(self.runtime.hipGraphAddChildGraphNode(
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
            output(|graph| self.check(self.runtime.hipStreamEndCapture(stream.as_ptr(), graph)))?;
        Ok(GraphHandle::from_ptr(graph))
    }

    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()> {
        self.check(self.runtime.hipGraphDestroy(graph.as_ptr()))
    }

    unsafe fn set_launch(
        &self,
        _graph: GraphHandle,
        node: NodeHandle,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        let parameters = parameters_of(launch)?;
        let set = |given: &_| {
            self.runtime
                .hipGraphKernelNodeSetParams(node.as_ptr(), given)
        };
        if self.succeeded(set(&parameters), hipError_t::hipErrorLaunchFailure)? {
            return Ok(());
        }
        // The block was checked against the old kernel's bounds, so the kernel is changed first.
        self.check(set(&sys::hipKernelNodeParams {
            blockDim: sys::dim3 { x: 1, y: 1, z: 1 },
            ..parameters
        }))?;
        (self.check(set(&parameters))).map_err(|error| match error.kind() {
            ErrorKind::DeviceLost => error,
            _ => error.with_kind(ErrorKind::Capture),
        })
    }

    unsafe fn instantiate(&self, graph: GraphHandle) -> Result<RunnableHandle> {
        let instantiate = || {
            let _alone = lock(&RUNNABLES);
            let runnable = output(|runnable| {
                self.check(
                    self.runtime
                        .hipGraphInstantiateWithFlags(runnable, graph.as_ptr(), 0),
                )
            })?;
            Ok(RunnableHandle::from_ptr(runnable))
        };
        if self.release() >= (7, 12) {
            return instantiate();
        }
        let ordinal = self.selected_device()?;
        let instantiate = || {
            self.select_device(ordinal)?;
            self.ignore_other_captures()?;
            instantiate()
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(INSTANTIATION_STACK_BYTES);
            let thread = (thread.spawn_scoped(scope, instantiate))
                .map_err(|cause| Error::io("start a thread", cause))?;
            (thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    unsafe fn destroy_runnable(&self, runnable: RunnableHandle) -> Result<()> {
        let _alone = lock(&RUNNABLES);
        self.check(self.runtime.hipGraphExecDestroy(runnable.as_ptr()))
    }

    unsafe fn enqueue_graph(&self, stream: StreamHandle, runnable: RunnableHandle) -> Result<()> {
        self.check(
            self.runtime
                .hipGraphLaunch(runnable.as_ptr(), stream.as_ptr()),
        )
    }

    unsafe fn enqueue_graph_upload(
        &self,
        stream: StreamHandle,
        runnable: RunnableHandle,
    ) -> Result<()> {
        self.check(
            self.runtime
                .hipGraphUpload(runnable.as_ptr(), stream.as_ptr()),
        )
    }

    // `hipGraphExecUpdate` counts edges without comparing them, and can keep a child's old work.
    unsafe fn update_runnable(&self, _: RunnableHandle, _: GraphHandle) -> Result<()> {
        distrusted("updating a whole graph")
    }

    // `hipGraphExecKernelNodeSetParams` leaks at each call, and does not flush the new arguments.
    unsafe fn update_launch(
        &self,
        _: RunnableHandle,
        _: NodeHandle,
        _: &RawLaunch<'_>,
    ) -> Result<()> {
        distrusted("updating a launch")
    }
}
