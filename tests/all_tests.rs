//! The fault and NCCL tests as one program for the bundle, which runs those that `PROGRAM` names.

#[path = "faults/main.rs"]
mod faults;
#[path = "nccl/main.rs"]
mod nccl;

use std::process::ExitCode;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    match &*std::env::var("PROGRAM").unwrap_or_default() {
        "faults" => faults::main(),
        "nccl" => Ok(nccl::main()),
        other => Err(format!("PROGRAM is {other:?}, which is not one of them").into()),
    }
}
