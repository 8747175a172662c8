//! Joins graphs, events, loops and branches into one graph, through the driver API.
//!
//! A conditional node tests a value that only a kernel can set. So a *setter* kernel copies the
//! flag to it before the node, and again at the end of a loop's body.

use std::ptr::{null, null_mut};
use std::sync::Mutex;

use cuda_runtime_sys::driver::{
    CUDA_CONDITIONAL_NODE_PARAMS, CUDA_KERNEL_NODE_PARAMS, CUcontext, CUgraph,
    CUgraphConditionalHandle, CUgraphConditionalNodeType, CUgraphNode, CUgraphNodeParams,
    CUgraphNodeType, CUresult, Driver,
};

use super::module;
use crate::backend::{Condition, FunctionHandle, GraphHandle, RawSection};
use crate::error::Result;
use crate::status::{Outcome, check, output};
use crate::sync::lock;

/// The setter, as PTX so that it needs no compiler. The driver supplies the function that it calls.
const SETTER: &str = "
.version 8.0
.target sm_52
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry gpu_rt_set_condition(.param .u64 handle, .param .u64 flag, .param .u32 inverts) {
    .reg .b64 %handle, %flag;
    .reg .b32 %value, %inverts;
    ld.param.u64 %handle, [handle];
    ld.param.u64 %flag, [flag];
    ld.param.u32 %inverts, [inverts];
    ld.volatile.u32 %value, [%flag];
    min.u32 %value, %value, 1;
    xor.b32 %value, %value, %inverts;
    {
        .param .b64 first;
        .param .b32 second;
        st.param.b64 [first], %handle;
        st.param.b32 [second], %value;
        call.uni cudaGraphSetConditional, (first, second);
    }
    ret;
}
";

/// Returns the setter of the current context, which is loaded once and never unloaded.
fn setter(driver: &'static Driver, context: CUcontext) -> Result<FunctionHandle> {
    static LOADED: Mutex<Vec<(usize, FunctionHandle)>> = Mutex::new(Vec::new());
    if let Some(known) = (lock(&LOADED).iter()).find(|known| known.0 == context.addr()) {
        return Ok(known.1);
    }
    // SAFETY: PTX is text, with no headers that could point past its end.
    let module = unsafe { module::load(driver, SETTER.as_bytes())? };
    let function = module.function("gpu_rt_set_condition");
    // SAFETY: nothing has launched the module's kernel, and the module is not used again.
    let function = (function.inspect_err(|_| _ = unsafe { module.unload() }))?.handle;
    lock(&LOADED).push((context.addr(), function));
    Ok(function)
}

/// A live graph whose nodes form one chain.
struct Chain {
    driver: &'static Driver,
    graph: CUgraph,
    last: Option<CUgraphNode>,
}

/// A conditional node's value, and where that comes from.
#[derive(Clone, Copy)]
struct Test {
    handle: CUgraphConditionalHandle,
    condition: Condition,
    flag: usize,
    setter: FunctionHandle,
}

impl Chain {
    /// Appends the node that `add` makes, given where to store it, the graph and its dependencies.
    fn append(
        &mut self,
        add: impl FnOnce(&mut CUgraphNode, CUgraph, *const CUgraphNode, usize) -> Outcome<CUresult>,
    ) -> Result<()> {
        let (after, count) = self.last.as_ref().map_or((null(), 0), |last| (last, 1));
        self.last = Some(output(|node| check(add(node, self.graph, after, count)))?);
        Ok(())
    }

    fn append_setter(&mut self, mut test: Test) -> Result<()> {
        let (driver, mut inverts) = (self.driver, u32::from(test.condition.holds_for(0)));
        let mut arguments = [
            (&raw mut test.handle).cast(),
            (&raw mut test.flag).cast(),
            (&raw mut inverts).cast(),
        ];
        let launch = CUDA_KERNEL_NODE_PARAMS {
            func: test.setter.as_ptr(),
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: 1,
            blockDimY: 1,
            blockDimZ: 1,
            kernelParams: arguments.as_mut_ptr(),
            ..Default::default()
        };
        // SAFETY: `append` passes a live graph and its node. The arguments match the setter's
        // parameters, and the driver copies them during the call.
        self.append(|node, graph, after, count| unsafe {
            driver.cuGraphAddKernelNode_v2(node, graph, after, count, &launch)
        })
    }

    /// Appends a setter and a conditional node. Returns the node's empty body, and its test.
    fn append_conditional(&mut self, condition: Condition, flag: usize) -> Result<(Self, Test)> {
        let driver = self.driver;
        // SAFETY: the pointer is to a live value.
        let ctx = output(|context| check(unsafe { driver.cuCtxGetCurrent(context) }))?;
        let test = Test {
            // SAFETY: the graph and the context are live, and the pointer is to a live value.
            handle: output(|handle| unsafe {
                check(driver.cuGraphConditionalHandleCreate(handle, self.graph, ctx, 0, 0))
            })?,
            condition,
            flag,
            setter: setter(driver, ctx)?,
        };
        self.append_setter(test)?;
        let mut parameters = CUgraphNodeParams {
            type_: CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL,
            ..Default::default()
        };
        parameters.anonymous1.conditional = CUDA_CONDITIONAL_NODE_PARAMS {
            handle: test.handle,
            type_: match condition {
                Condition::While => CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE,
                _ => CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_IF,
            },
            size: 1,
            phGraph_out: null_mut(),
            ctx,
        };
        // SAFETY: `append` passes a live graph and its node, and the edge data is optional.
        self.append(|node, graph, after, count| unsafe {
            driver.cuGraphAddNode_v2(node, graph, after, null(), count, &mut parameters)
        })?;
        let body = Self {
            driver,
            // SAFETY: the call succeeded, so it has pointed this at the node's one body.
            graph: unsafe { *parameters.anonymous1.conditional.phGraph_out },
            last: None,
        };
        Ok((body, test))
    }
}

/// # Safety
///
/// The sections' handles must be live.
pub(crate) unsafe fn join(driver: &'static Driver, sections: &[RawSection]) -> Result<GraphHandle> {
    // SAFETY: the pointer is to a live value.
    let graph = output(|graph| check(unsafe { driver.cuGraphCreate(graph, 0) }))?;
    let (last, mut enclosing) = (None, Vec::new());
    let mut chain = Chain {
        driver,
        graph,
        last,
    };
    let joined = sections.iter().try_for_each(|&section| match section {
        // SAFETY: `append` passes a live graph and its node, and the caller a live child.
        RawSection::Graph(child) => chain.append(|node, graph, after, count| unsafe {
            driver.cuGraphAddChildGraphNode(node, graph, after, count, child.as_ptr())
        }),
        // SAFETY: `append` passes a live graph and its node, and the caller a live event.
        RawSection::Event(event) => chain.append(|node, graph, after, count| unsafe {
            driver.cuGraphAddEventRecordNode(node, graph, after, count, event.as_ptr())
        }),
        RawSection::Begin(condition, flag) => {
            let (body, test) = chain.append_conditional(condition, flag)?;
            enclosing.push((std::mem::replace(&mut chain, body), test));
            Ok(())
        }
        RawSection::End => enclosing.pop().map_or(Ok(()), |(outer, test)| {
            let mut body = std::mem::replace(&mut chain, outer);
            match test.condition {
                Condition::While => body.append_setter(test),
                _ => Ok(()),
            }
        }),
    });
    // SAFETY: the graph is destroyed only if it is not returned. That destroys its bodies too.
    joined.inspect_err(|_| _ = unsafe { driver.cuGraphDestroy(graph) })?;
    Ok(GraphHandle::from_ptr(graph))
}
