//! Measures gpu-rt beside its rivals, interleaved in one run on random data.

mod c_api;
mod cpu;
mod cuda;
mod measure;

use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Whether every target was met.
fn run() -> Result<bool> {
    let cores = std::thread::available_parallelism()?;
    println!(
        "{cores} cores; median (least to most) of {} rounds",
        measure::ROUNDS
    );
    Ok(cuda::run()? & cpu::run()?)
}
