//! Graphs in the mock CUDA (see `mod.rs`). An instantiated graph is a copy of the graph that it was
//! made from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cuda_runtime_sys::driver::CUDA_KERNEL_NODE_PARAMS;

use super::{Functions, Given, INVALID_VALUE, Machine, Status, Work, kernels};

/// Each node's work and dependencies, by handle. Handles increase in the order of recording.
pub(super) type Graph = BTreeMap<usize, (Work, Vec<usize>)>;

impl Machine {
    fn graph(&mut self, handle: usize) -> Result<&mut Graph, u32> {
        if !self.graphs.contains_key(&handle) {
            return Err(self.refuse("the graph", handle));
        }
        Ok(self.graphs.get_mut(&handle).unwrap())
    }

    fn add_graph(&mut self, graph: Graph) -> usize {
        let handle = self.new_handle();
        self.graphs.insert(handle, graph);
        handle
    }

    pub(super) fn add_node(
        &mut self,
        graph: usize,
        work: Work,
        after: Vec<usize>,
    ) -> Result<usize, u32> {
        let node = self.new_handle();
        self.graph(graph)?.insert(node, (work, after));
        Ok(node)
    }

    /// Runs later nodes first, as far as the edges allow, so that a missing edge gives a wrong
    /// result.
    fn run_graph(&mut self, graph: &Graph) {
        fn run(machine: &mut Machine, graph: &Graph, node: usize, done: &mut BTreeSet<usize>) {
            if done.insert(node) {
                let (work, after) = &graph[&node];
                (after.iter()).for_each(|&earlier| run(machine, graph, earlier, done));
                work(machine);
            }
        }
        let mut done = BTreeSet::new();
        (graph.keys().rev()).for_each(|&node| run(self, graph, node, &mut done));
    }
}

fn destroy(machine: &mut Machine, given: Given<'_>) -> Status {
    machine.graphs.remove(&given.word(0));
    Ok(())
}

fn set_launch(graph: &mut Graph, node: usize, asked: CUDA_KERNEL_NODE_PARAMS) -> Status {
    // SAFETY: the CUDA call requires `kernelParams` to point to each of the kernel's arguments.
    let work = unsafe { kernels::step(asked.func as usize, *asked.kernelParams.cast()) };
    graph.get_mut(&node).ok_or(INVALID_VALUE)?.0 = Arc::new(work);
    Ok(())
}

pub(super) const FUNCTIONS: Functions = &[
    ("cudaThreadExchangeStreamCaptureMode", |_, _| Ok(())),
    ("cudaStreamBeginCapture", |machine, given| {
        let graph = machine.add_graph(Graph::new());
        machine.stream(given.word(0))?.capture = Some((graph, Vec::new()));
        Ok(())
    }),
    ("cudaStreamIsCapturing", |machine, given| {
        let is_capturing = machine.stream(given.word(0))?.capture.is_some();
        given.give(1, u32::from(is_capturing))
    }),
    ("cudaStreamGetCaptureInfo", |machine, given| {
        let capture = machine.stream(given.word(0))?.capture.as_ref();
        let (graph, frontier) = capture.ok_or(INVALID_VALUE)?;
        (given.give(1, 1_u32).and(given.give(3, *graph)))
            .and(given.give(4, frontier.as_ptr()))
            .and(given.give(6, frontier.len()))
    }),
    ("cudaStreamUpdateCaptureDependencies", |machine, given| {
        let capture = machine.stream(given.word(0))?.capture.as_mut();
        capture.ok_or(INVALID_VALUE)?.1 = given.list(1, given.word(3));
        Ok(())
    }),
    ("cudaStreamEndCapture", |machine, given| {
        let capture = machine.stream(given.word(0))?.capture.take();
        given.give(1, capture.ok_or(INVALID_VALUE)?.0)
    }),
    ("cudaGraphAddChildGraphNode", |machine, given| {
        let child = machine.graph(given.word(4))?.clone();
        let work: Work = Arc::new(move |machine| machine.run_graph(&child));
        let after = given.list(2, given.word(3));
        given.give(0, machine.add_node(given.word(1), work, after)?)
    }),
    ("cudaGraphInstantiateWithFlags", |machine, given| {
        let graph = machine.graph(given.word(1))?.clone();
        given.give(0, machine.add_graph(graph))
    }),
    ("cudaGraphExecUpdate", |machine, given| {
        *machine.graph(given.word(0))? = machine.graph(given.word(1))?.clone();
        Ok(())
    }),
    ("cuGraphKernelNodeSetParams_v2", |machine, given| {
        // Instantiated copies share node handles with their graph. The graph is older, so it is
        // found first.
        let mut graphs = machine.graphs.values_mut();
        let graph = graphs.find(|graph| graph.contains_key(&given.word(0)));
        set_launch(graph.ok_or(INVALID_VALUE)?, given.word(0), given.read(1))
    }),
    ("cuGraphExecKernelNodeSetParams_v2", |machine, given| {
        set_launch(machine.graph(given.word(0))?, given.word(1), given.read(2))
    }),
    ("cudaGraphUpload", |_, _| Ok(())),
    ("cudaGraphLaunch", |machine, given| {
        let graph = machine.graph(given.word(0))?.clone();
        machine.enqueue(given.word(1), move |machine| machine.run_graph(&graph))
    }),
    ("cudaGraphDestroy", destroy),
    ("cudaGraphExecDestroy", destroy),
];
