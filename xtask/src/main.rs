//! Maintenance commands, run as `cargo xtask <command>`.

mod api;
mod bindings;
mod bundle;
mod cargo;
mod check_abi;
mod doubles;
mod libraries;
mod mutants;
mod pins;
mod process;
mod regen;
#[cfg(test)]
mod toy;
mod unit;
mod vendor;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// Maintenance commands for the gpu-rt workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Unpack the pinned vendor headers to headers/vendor/.
    Vendor(vendor::Args),
    /// Generate the bindings from the pinned headers, show what changed, and run check-abi.
    Regen(regen::Args),
    /// Have a C compiler judge the committed bindings against the pinned headers.
    CheckAbi(check_abi::Args),
    /// Write each crate's public API to api/, so that a change to it is seen.
    Api(api::Args),
    /// Build the tests, the examples and the benchmark into a folder for a machine with no Rust.
    Bundle(bundle::Args),
    /// Build the test doubles against the pinned headers, into target/doubles/.
    Doubles(vendor::Args),
    /// Remove each kind of wait from a copy of gpu-rt, and check that the tests notice.
    Mutants,
}

fn main() -> ExitCode {
    let root = workspace_root();
    let command = Command::parse();
    if !matches!(
        command,
        Command::Api(_) | Command::Bundle(_) | Command::Mutants
    ) {
        // SAFETY: no other thread has started.
        unsafe { forget_compiler_settings() };
    }
    let outcome = match command {
        Command::Vendor(args) => vendor::run(root, &args, vendor::NewPins::Refuse),
        Command::Regen(args) => regen::run(root, &args),
        Command::CheckAbi(args) => check_abi::run(root, &args),
        Command::Api(args) => api::run(root, &args),
        Command::Bundle(args) => bundle::run(root, &args),
        Command::Doubles(args) => doubles::run(root, &args),
        Command::Mutants => mutants::run(root),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Removes the variables through which bindgen, `cc` and clang would take flags from this machine.
///
/// # Safety
///
/// No other thread may read or write the environment during the call.
unsafe fn forget_compiler_settings() {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("BINDGEN_EXTRA_CLANG_ARGS")
            || text.contains("CFLAGS")
            || ["CPATH", "C_INCLUDE_PATH"].contains(&&*text)
        {
            // SAFETY: the caller guarantees that no other thread reads or writes the environment.
            unsafe { env::remove_var(&name) };
        }
    }
}

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is a folder of the workspace")
}
