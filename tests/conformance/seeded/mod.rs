//! Generates random kernels from seeds, and compares the CPU backend's results with an NVIDIA
//! GPU's. The kernels mix arithmetic, divergence, warp operations and barriers. Each has exactly
//! one valid result on such a GPU.
//!
//! With no GPU, the CPU's results are compared with recorded digests. A run on a GPU writes the
//! digests to the file that `GPU_RT_TEST_RECORD` names. `GPU_RT_TEST_KERNELS` is how many kernels
//! are compared.

mod blocks;
mod expressions;
mod inputs;
mod kernel;
mod lockstep;
mod random;
mod statements;
mod types;
mod warps;
mod writer;

use std::error::Error;

use gpu_rt::{BackendKind, CompileOptions, CpuOptions, Device, Launch, Result};

use crate::dialect::IS_CLANG;
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, digest};
use inputs::Inputs;
use kernel::{Generated, volume};

cases! {
    a_gpu_agrees_with_the_cpu,
    the_cpu_gives_what_a_gpu_gave,
}

const RECORDED_KERNELS: usize = 1000;
const USUAL_KERNELS: usize = 200;
const KERNELS_IN_A_MODULE: usize = 50;
/// Seeds that are skipped, because a compiler miscompiles their kernels. In 140, g++ 12 takes
/// `0.0f - i` for `-i`, which makes a zero negative. In 665, CUDA 13.0's ptxas gives the CPU's
/// result at `-O0`, and another from `-O1` on.
const MISCOMPILED_SEEDS: [usize; 2] = [140, 665];
const COMMON: &str = include_str!("common.cuh");

/// The bits of the struct `Totals` in `common.cuh`.
type Totals = [u64; 7];
/// The totals before any atomic: zeros, except that every bit of the member `all` is set.
const NO_TOTALS: Totals = [0, 0, 0, 0, 0, u32::MAX as u64, 0];

/// Whether floats are cast to integers that cannot hold them. The value is a column's index in
/// `recorded.txt`.
#[derive(Clone, Copy, PartialEq)]
enum Casts {
    InRange = 1,
    OutOfRange = 2,
}

impl Casts {
    /// Returns the casts that this device supports. With g++, an out-of-range cast is an error.
    fn allowed_on(cpu: &Fixture) -> Result<Self> {
        let is_clang = cpu.evaluate(IS_CLANG)? == 1;
        Ok(if is_clang {
            Self::OutOfRange
        } else {
            Self::InRange
        })
    }
}

fn generate(count: usize) -> Vec<Generated> {
    let seeds = (0..).filter(|seed| !MISCOMPILED_SEEDS.contains(seed));
    seeds.take(count).map(Generated::new).collect()
}

fn wanted_kernels() -> Result<Vec<Generated>, Box<dyn Error>> {
    let count = std::env::var("GPU_RT_TEST_KERNELS");
    Ok(generate(
        count.map_or(Ok(USUAL_KERNELS), |count| count.parse())?,
    ))
}

/// Compiles the kernels as one module and runs them. For each kernel, returns every thread's result
/// followed by the totals.
fn run_module(device: &Device, kernels: &[Generated], casts: Casts) -> Result<Vec<Vec<u64>>> {
    let mut options = CompileOptions::new()
        .header("common.cuh", COMMON)
        .option_for(BackendKind::Cuda, "--fmad=false");
    if casts == Casts::OutOfRange {
        options = options.define("CASTS_OUT_OF_RANGE", 1);
    }
    let source: String = kernels.iter().map(|each| &*each.source).collect();
    let module = device.compile_with(&format!("#include \"common.cuh\"\n{source}"), &options)?;
    let stream = device.stream()?;
    let inputs = stream.upload(&[Inputs::new()])?;
    let run = |each: &Generated| {
        let kernel = module.kernel::<(*const Inputs, *mut u64, *mut Totals)>(&each.name)?;
        let mut out = stream.zeroed(volume(each.grid) * volume(each.block))?;
        let mut totals = stream.upload(&[NO_TOTALS])?;
        let launch = Launch::new(each.grid, each.block).shared_bytes(8 * volume(each.block));
        // SAFETY: each thread has a result, and a word of dynamic shared memory.
        unsafe { stream.launch(&kernel, launch, (&inputs, &mut out, &mut totals))? };
        Ok([&stream.download(&out)?[..], &stream.download(&totals)?[0]].concat())
    };
    kernels.iter().map(run).collect()
}

/// Runs the kernels. Compiling takes nearly all of the time, so they are split into one module per
/// core.
fn run(device: &Device, kernels: &[Generated], casts: Casts) -> Result<Vec<Vec<u64>>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut results = Vec::new();
    for batch in kernels.chunks(cores * KERNELS_IN_A_MODULE) {
        std::thread::scope(|scope| -> Result<()> {
            let modules = batch.chunks(KERNELS_IN_A_MODULE);
            let threads: Vec<_> = modules
                .map(|module| scope.spawn(move || run_module(device, module, casts)))
                .collect();
            for thread in threads {
                results.extend(thread.join().unwrap()?);
            }
            Ok(())
        })?;
    }
    Ok(results)
}

/// Returns the contents of `recorded.txt`: a line for each kernel, with digests of its source and
/// of its results for both kinds of casts.
fn record(gpu: &Device) -> Result<String> {
    let kernels = generate(RECORDED_KERNELS);
    let (in_range, out_of_range) = (
        run(gpu, &kernels, Casts::InRange)?,
        run(gpu, &kernels, Casts::OutOfRange)?,
    );
    let lines = kernels.iter().enumerate().map(|(index, each)| {
        let results =
            [&in_range, &out_of_range].map(|all| digest(bytemuck::cast_slice(&all[index])));
        format!("{} {}\n", digest(each.source.as_bytes()), results.join(" "))
    });
    Ok(lines.collect())
}

/// Fails with the names of the kernels that differ, and the shortest one's source.
fn expect_none(unlike: &[(&Generated, String)]) {
    if let Some((shortest, how)) = unlike.iter().min_by_key(|(each, _)| each.source.len()) {
        let names: Vec<_> = unlike.iter().map(|(each, _)| &*each.name).collect();
        let (count, names) = (names.len(), names.join(", "));
        panic!(
            "{count} kernels differ: {names}\nin {}, {how}:\n{}",
            shortest.name, shortest.source
        );
    }
}

fn a_gpu_agrees_with_the_cpu(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cuda, "it needs an NVIDIA GPU")?;
    if let Some(path) = std::env::var_os("GPU_RT_TEST_RECORD") {
        std::fs::write(path, record(&f.device)?)?;
    }
    let cpu = Fixture::new(Device::new_cpu(CpuOptions::new().warp_size(32))?, "")?;
    let (kernels, casts) = (wanted_kernels()?, Casts::allowed_on(&cpu)?);
    let (ours, theirs) = (
        run(&cpu.device, &kernels, casts)?,
        run(&f.device, &kernels, casts)?,
    );
    let unlike =
        kernels
            .iter()
            .zip(ours.iter().zip(&theirs))
            .filter_map(|(each, (ours, theirs))| {
                let words: Vec<_> = (0..ours.len()).filter(|&i| ours[i] != theirs[i]).collect();
                Some((
                    each,
                    format!(
                        "{} of {} words differ, from {} on",
                        words.len(),
                        ours.len(),
                        words.first()?
                    ),
                ))
            });
    expect_none(&unlike.collect::<Vec<_>>());
    Ok(())
}

fn the_cpu_gives_what_a_gpu_gave(f: &Fixture) -> Outcome {
    let cpu = f.fresh_cpu(CpuOptions::new().warp_size(32))?;
    let (kernels, casts) = (wanted_kernels()?, Casts::allowed_on(&cpu)?);
    let recorded: Vec<Vec<_>> = include_str!("recorded.txt")
        .lines()
        .map(|line| line.split(' ').collect())
        .collect();
    assert!(
        kernels.len() <= recorded.len(),
        "only {} kernels are recorded",
        recorded.len()
    );
    let is_current =
        |(each, line): (&Generated, &Vec<_>)| digest(each.source.as_bytes()) == line[0];
    assert!(
        kernels.iter().zip(&recorded).all(is_current),
        "the kernels have changed; record them again on a GPU"
    );
    let ours = run(&cpu.device, &kernels, casts)?;
    let unlike =
        kernels
            .iter()
            .zip(ours.iter().zip(&recorded))
            .filter_map(|(each, (ours, line))| {
                let (ours, theirs) = (digest(bytemuck::cast_slice(ours)), line[casts as usize]);
                (ours != theirs).then(|| {
                    (
                        each,
                        format!("the digest is {ours}, and was {theirs} on a GPU"),
                    )
                })
            });
    expect_none(&unlike.collect::<Vec<_>>());
    Ok(())
}
