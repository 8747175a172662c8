//! The command, the examples and the fault, model and NCCL tests as one program for the bundle.
//!
//! It runs the part that `PROGRAM` names. A part can start itself again, since its child inherits
//! that variable.

#[path = "../../crates/gpu-rt-cli/src/main.rs"]
mod command;
#[path = "../../examples/edges/main.rs"]
mod edges;
#[path = "../faults/main.rs"]
mod faults;
#[path = "../../examples/heat/main.rs"]
mod heat;
#[path = "../../examples/matmul/main.rs"]
mod matmul;
#[path = "../model/main.rs"]
mod model;
#[path = "../nccl/main.rs"]
mod nccl;
#[path = "../../examples/pipeline/main.rs"]
mod pipeline;
#[path = "../../examples/rotate/main.rs"]
mod rotate;
#[path = "../../examples/spectrum/main.rs"]
mod spectrum;
#[path = "../../examples/with_cudarc/main.rs"]
mod with_cudarc;

use std::process::ExitCode;

// The command's files look for these in the crate's root.
use command::{cache, output};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    Ok(match &*std::env::var("PROGRAM").unwrap_or_default() {
        "edges" => edges::main(),
        "faults" => faults::main()?,
        "gpu-rt" => command::main(),
        "heat" => heat::main(),
        "matmul" => matmul::main(),
        "model" => model::main(),
        "nccl" => nccl::main(),
        "pipeline" => pipeline::main(),
        "rotate" => rotate::main(),
        "spectrum" => spectrum::main(),
        "with_cudarc" => with_cudarc::main(),
        other => return Err(format!("PROGRAM is {other:?}, which is not one of them").into()),
    })
}
