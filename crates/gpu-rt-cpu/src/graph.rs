//! Graphs: work with edges, and an order in which to run it.

use std::collections::BinaryHeap;
use std::mem::discriminant;
use std::sync::{Arc, Mutex};

use gpu_rt_hal::backend::NodeHandle;
use gpu_rt_hal::sync::lock;

use super::work::Work;

#[derive(Clone)]
struct Node {
    work: Work,
    arguments: Vec<u8>,
    after: Vec<NodeHandle>,
}

/// A node's handle is its index.
#[derive(Clone, Default)]
pub(super) struct Graph(Vec<Node>);

impl Graph {
    pub(super) fn add(
        &mut self,
        work: Work,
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

    pub(super) fn replace(&mut self, node: NodeHandle, work: Work, arguments: Vec<u8>) {
        let node = &mut self.0[node.0];
        (node.work, node.arguments) = (work, arguments);
    }

    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        let is_alike = |(a, b): (&Node, &Node)| {
            a.after == b.after && discriminant(&a.work) == discriminant(&b.work)
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(is_alike)
    }
}

#[derive(Default)]
pub(super) struct Capture {
    pub(super) graph: Arc<Mutex<Graph>>,
    pub(super) frontier: Vec<NodeHandle>,
}

impl Capture {
    pub(super) fn add(&mut self, work: Work, arguments: Vec<u8>) {
        let after = std::mem::take(&mut self.frontier);
        self.frontier = vec![lock(&self.graph).add(work, arguments, after)];
    }
}

#[derive(Clone)]
pub(super) struct Program {
    pub(super) graph: Graph,
    order: Vec<usize>,
}

impl Program {
    /// Of the nodes that are ready, the last recorded runs first, so that a missing edge shows.
    pub(super) fn new(graph: Graph) -> Self {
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

    pub(super) fn steps(&self) -> impl Iterator<Item = (&Work, &[u8])> {
        let nodes = self.order.iter().map(|&index| &self.graph.0[index]);
        nodes.map(|node| (&node.work, &node.arguments[..]))
    }
}
