//! Drawing a graph.

use std::fmt::Write;

use super::Graph;

impl Graph {
    /// Its steps and edges in Graphviz's DOT language, the same on every backend.
    ///
    /// Steps are numbered in the order of recording. Edges that others imply are left out.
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
