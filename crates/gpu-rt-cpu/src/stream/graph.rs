//! Graphs of work, their capture, and the order in which they run.
//!
//! The types are generic over the work `W`, because a graph is itself one kind of work.

use std::collections::BinaryHeap;
use std::mem::discriminant;
use std::sync::{Arc, Mutex};

use gpu_rt_hal::backend::NodeHandle;
use gpu_rt_hal::sync::lock;

#[derive(Clone)]
struct Node<W> {
    work: W,
    arguments: Vec<u8>,
    after: Vec<NodeHandle>,
}

/// A graph's nodes. A node's handle is its index.
#[derive(Clone)]
pub(crate) struct Graph<W>(Vec<Node<W>>);

impl<W> Graph<W> {
    pub(crate) fn add(
        &mut self,
        work: W,
        arguments: Vec<u8>,
        after: Vec<NodeHandle>,
    ) -> NodeHandle {
        self.0.push(Node {
            work,
            arguments,
            after,
        });
        NodeHandle(self.0.len() - 1)
    }

    pub(crate) fn replace(&mut self, node: NodeHandle, work: W, arguments: Vec<u8>) {
        let node = &mut self.0[node.0];
        (node.work, node.arguments) = (work, arguments);
    }

    /// Returns whether both graphs have the same edges and the same kind of work at each node.
    pub(crate) fn has_shape_of(&self, other: &Self) -> bool {
        let is_alike = |(a, b): (&Node<W>, &Node<W>)| {
            a.after == b.after && discriminant(&a.work) == discriminant(&b.work)
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(is_alike)
    }
}

/// The graph that a capturing stream is building.
pub(crate) struct Capture<W> {
    pub(crate) graph: Arc<Mutex<Graph<W>>>,
    /// The nodes that the next node will depend on.
    pub(crate) frontier: Vec<NodeHandle>,
}

impl<W> Capture<W> {
    pub(crate) fn new() -> Self {
        let (graph, frontier) = (Arc::new(Mutex::new(Graph(Vec::new()))), Vec::new());
        Self { graph, frontier }
    }

    pub(crate) fn add(&mut self, work: W, arguments: Vec<u8>) {
        let after = std::mem::take(&mut self.frontier);
        self.frontier = vec![lock(&self.graph).add(work, arguments, after)];
    }
}

/// An instantiated graph, which runs one node at a time.
#[derive(Clone)]
pub(crate) struct Runnable<W> {
    pub(crate) graph: Graph<W>,
    order: Vec<usize>,
}

impl<W> Runnable<W> {
    /// Sorts the nodes. Among those that are ready, the last recorded runs first, so that a missing
    /// edge gives a wrong result.
    pub(crate) fn new(graph: Graph<W>) -> Self {
        let mut unmet: Vec<usize> = graph.0.iter().map(|node| node.after.len()).collect();
        let mut followers = vec![Vec::new(); unmet.len()];
        for (index, node) in graph.0.iter().enumerate() {
            node.after
                .iter()
                .for_each(|earlier| followers[earlier.0].push(index));
        }
        let mut ready: BinaryHeap<usize> = (0..unmet.len())
            .filter(|&index| unmet[index] == 0)
            .collect();
        let mut order = Vec::new();
        while let Some(index) = ready.pop() {
            order.push(index);
            for &follower in &followers[index] {
                unmet[follower] -= 1;
                ready.extend((unmet[follower] == 0).then_some(follower));
            }
        }
        Self { graph, order }
    }

    /// Returns each node's work and packed arguments, in running order.
    pub(crate) fn steps(&self) -> impl Iterator<Item = (&W, &[u8])> {
        let nodes = self.order.iter().map(|&index| &self.graph.0[index]);
        nodes.map(|node| (&node.work, &node.arguments[..]))
    }
}
