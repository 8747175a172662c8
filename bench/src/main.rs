//! The benchmark. It compares gpu-rt with the plain CUDA calls and cudarc, interleaved in one run
//! on random data.
//!
//! Each [`Part`] has a module. [`measure`] does the timing and checks each figure against its
//! target.

mod allocation;
mod apis;
mod build_time;
mod c_api;
mod chart;
mod compiling;
mod cpu;
mod cpu_edges;
mod cpu_modules;
mod cpu_sums;
mod engines;
mod growth;
mod jobs;
mod launches;
mod machine;
mod math;
mod measure;
mod overhead;
mod pocl;
mod sweep;
mod threads;
mod transfers;
mod waiting;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::{Parser, ValueEnum};
use gpu_rt::{BackendKind, Device};

use apis::Apis;

type Error = Box<dyn std::error::Error + Send + Sync>;
type Result<T> = std::result::Result<T, Error>;

const MIB: usize = 1 << 20;
/// The exit status when every result was right, and a target was missed.
const MISSED: u8 = 3;

/// Measures gpu-rt beside the plain CUDA calls and cudarc.
///
/// The exit status is 1 after an error or a wrong result, and 3 if only targets were missed.
#[derive(Parser)]
struct Args {
    /// What to measure [default: everything].
    parts: Vec<Part>,
    /// Where `sweep` draws its chart.
    #[arg(long, value_name = "FILE", default_value = "transfers.svg")]
    chart: PathBuf,
    /// The largest size of the sweeps.
    #[arg(long, value_name = "MIB", default_value_t = 4096)]
    largest: usize,
    /// Times one API's compiling and loading of a kernel, for `compiling`.
    #[arg(long, hide = true)]
    compile_as: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// 512 MiB and 16 MiB, up and down.
    Transfers,
    /// Transfers of every size.
    Sweep,
    /// Transfers of every size, on two cores.
    SweepOnTwoCores,
    /// Launches, a tensor library's small operation, and graphs.
    Launches,
    /// What inference engines need of graphs and launches.
    Engines,
    /// Sixteen threads that share weights, or make and drop streams.
    Threads,
    /// Device and pinned memory.
    Allocation,
    /// From source to kernel, in a second process.
    Compiling,
    /// `.await`, and the CPU time of waiting.
    Waiting,
    /// A pipeline and a whole job.
    Jobs,
    /// gpu-rt-math's products, beside cuBLASLt, cuBLAS and cudarc.
    Matmul,
    /// gpu-rt-math's transforms, beside cuFFT and cudarc.
    Fft,
    /// gpu-rt-math's sums, scans, sorts and random numbers, beside CUB and cuRAND. It needs nvcc.
    Primitives,
    /// Captures, pending futures and awaited downloads, at one size and at ten times that. It runs
    /// on any device.
    Growth,
    /// The time that gpu-rt adds to a call, on a mock CUDA. It needs no GPU.
    Overhead,
    /// The CPU backend beside plain Rust, and beside PoCL if that is installed. It needs no GPU.
    Cpu,
    /// gpu-rt-math on the CPU, beside the crates that it calls and rayon. It needs no GPU.
    MathCpu,
    /// A clean release build. It needs cargo and the repository, and no GPU.
    BuildTime,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let result = match (&args.compile_as, &args.parts[..]) {
        (Some(contestant), _) => compiling::run_child(contestant).map(|()| ExitCode::SUCCESS),
        (_, []) => run_in_child_processes(Part::value_variants(), &args),
        (_, &[part]) => run(part, &args).map(|()| match measure::has_missed() {
            true => MISSED.into(),
            false => ExitCode::SUCCESS,
        }),
        (_, parts) => run_in_child_processes(parts, &args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

/// Runs each part in a process of its own, so that no part finds anything warmed up by another.
fn run_in_child_processes(parts: &[Part], args: &Args) -> Result<ExitCode> {
    println!("{}", machine::describe()?);
    println!("{}", measure::LEGEND);
    let (mut missed, mut failed) = (Vec::new(), Vec::new());
    for value in parts.iter().filter_map(Part::to_possible_value) {
        let name = value.get_name().to_owned();
        println!("\n# {name}");
        let mut child = Command::new(std::env::current_exe()?);
        child.args([&name, "--largest", &args.largest.to_string(), "--chart"]);
        match child.arg(&args.chart).status()?.code() {
            Some(0) => {}
            Some(code) if code == MISSED.into() => missed.push(name),
            _ => failed.push(name),
        }
    }
    if !missed.is_empty() {
        println!("\nTargets were missed in: {}", missed.join(", "));
    }
    match (&failed[..], &missed[..]) {
        ([], []) => Ok(ExitCode::SUCCESS),
        ([], _) => Ok(MISSED.into()),
        _ => Err(format!("these parts failed: {}", failed.join(", ")).into()),
    }
}

fn run(part: Part, args: &Args) -> Result<()> {
    let largest = args.largest.saturating_mul(MIB);
    match part {
        Part::Transfers => on_cuda(transfers::run),
        Part::Sweep => on_cuda(|apis| sweep::run(apis, largest, Some(&args.chart))),
        Part::SweepOnTwoCores => {
            machine::keep_cores(2)?;
            on_cuda(|apis| sweep::run(apis, largest, None))
        }
        Part::Launches => on_cuda(launches::run),
        Part::Engines => on_cuda(engines::run),
        Part::Threads => on_cuda(threads::run),
        Part::Allocation => on_cuda(allocation::run),
        Part::Compiling => on_cuda(|_| compiling::run()),
        Part::Waiting => on_cuda(waiting::run),
        Part::Jobs => on_cuda(jobs::run),
        Part::Matmul => on_cuda(math::matmul::run),
        Part::Fft => on_cuda(math::fft::run),
        Part::Primitives => on_cuda(math::primitives::run),
        Part::Growth => growth::run(&Device::any()?),
        // SAFETY: this process has started no thread, and has not used CUDA.
        Part::Overhead => unsafe { overhead::run() },
        Part::Cpu => cpu::run(),
        Part::MathCpu => math::cpu::run(),
        Part::BuildTime => build_time::run(),
    }
}

/// Runs `part` on the default device, or skips it if that is not a CUDA device.
fn on_cuda(part: impl FnOnce(&Apis) -> Result<()>) -> Result<()> {
    let device = Device::any()?;
    if device.backend() != BackendKind::Cuda {
        println!("skipped: it needs CUDA, and the device is {device}");
        return Ok(());
    }
    part(&Apis::on(device)?)
}
