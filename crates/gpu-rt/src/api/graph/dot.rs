//! Describing a graph for Graphviz.

use std::fmt::Write;

use super::Graph;

impl Graph {
    /// Returns the graph's steps and edges in Graphviz's DOT language. The format is the same on
    /// every backend.
    ///
    /// Steps are numbered in the order of recording. An edge that other edges imply is left out.
    pub fn to_dot(&self) -> String {
        let mut dot = String::from("digraph {\n");
        for (index, step) in self.recorded.plan.steps.iter().enumerate() {
            let label = step
                .contents
                .label
                .replace('\\', "\\\\")
                .replace('"', "\\\"");
            let _ = writeln!(dot, "  {index} [label=\"{label}\"];");
            for earlier in &step.after {
                let _ = writeln!(dot, "  {earlier} -> {index};");
            }
        }
        dot + "}\n"
    }
}
