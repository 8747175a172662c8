//! Maintenance commands, run as `cargo xtask <command>`.

mod bundle;
mod pins;
mod regen;
mod vendor;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// Maintenance commands for the gpu-rt workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Unpack the pinned vendor headers to headers/vendor/.
    Vendor(vendor::Args),
    /// Generate the bindings from the pinned headers.
    Regen(regen::Args),
    /// Build the tests, the example and the benchmark into a folder for a machine with no Rust.
    Bundle(bundle::Args),
}

fn main() -> ExitCode {
    let root = workspace_root();
    let outcome = match Command::parse() {
        Command::Vendor(args) => vendor::run(root, &args),
        Command::Regen(args) => regen::run(root, &args),
        Command::Bundle(args) => bundle::run(root, &args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is a folder of the workspace")
}
