//! The examples as one program, which runs the one that `PROGRAM` names.

#[path = "../../examples/edges/main.rs"]
mod edges;
#[path = "../../examples/heat/main.rs"]
mod heat;
#[path = "../../examples/matmul/main.rs"]
mod matmul;
#[path = "../../examples/pipeline/main.rs"]
mod pipeline;
#[path = "../../examples/rotate/main.rs"]
mod rotate;
#[path = "../../examples/with_cudarc/main.rs"]
mod with_cudarc;

use std::process::ExitCode;

fn main() -> ExitCode {
    match &*std::env::var("PROGRAM").unwrap_or_default() {
        "edges" => edges::main(),
        "heat" => heat::main(),
        "matmul" => matmul::main(),
        "pipeline" => pipeline::main(),
        "rotate" => rotate::main(),
        "with_cudarc" => with_cudarc::main(),
        other => {
            eprintln!("error: PROGRAM is {other:?}, which is not one of them");
            ExitCode::FAILURE
        }
    }
}
