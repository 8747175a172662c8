//! Compares kernels on the CPU backend with parallel Rust loops that the compiler vectorises.

use std::ops::Mul;

use gpu_rt::{ArgumentFor, CpuOptions, Device, Launch, Module, Parameter, Stream};
use rayon::prelude::*;

use crate::measure::{Contestant, Times, Unit, compare, repeat, verify};
use crate::{Result, cpu_edges, cpu_modules, cpu_sums};

pub const SOURCE: &str = include_str!("cpu.cu");
const SIDE: usize = 4000;
const LEN: usize = SIDE * SIDE;
const ROUNDS: usize = 9;
/// The target: a kernel may take at most this many times as long as the Rust loop.
const MOST_TIME_OVER_RUST: f64 = 2.0;

/// A kernel's index type, `int` or `unsigned`. Both are measured, because only `int` lets the
/// compiler assume that no index wraps.
trait Index: Parameter + ArgumentFor<Self> + From<u16> + Mul<Output = Self> + Copy {}
impl Index for i32 {}
impl Index for u32 {}

pub fn run() -> Result<()> {
    let options = CpuOptions::new().checked(false).warp_size(32);
    let device = Device::new_cpu(options)?;
    let (stream, module) = (device.stream()?, device.compile(SOURCE)?);
    let input: Vec<f32> = (0..LEN).map(|_| fastrand::f32()).collect();
    saxpy::<i32>(&stream, &module, "int", &input)?;
    saxpy::<u32>(&stream, &module, "unsigned", &input)?;
    stencil::<i32>(&stream, &module, "int", &input)?;
    stencil::<u32>(&stream, &module, "unsigned", &input)?;
    cpu_sums::run(&device, &Device::new_cpu(options.checked(true))?)?;
    cpu_edges::run(&device)?;
    cpu_modules::run(&device)?;
    cpu_sums::run_volatile(&device)
}

/// Compares contestants for [`ROUNDS`] rounds, each of which is one operation.
pub fn compare_runs<const N: usize>(title: &str, all: [Contestant<'_>; N]) -> Result<[Times; N]> {
    compare(title, Unit::Each(1), ROUNDS, all)
}

/// Times the kernel that `launch` queues against the function `rust`, and reports the ratio.
fn beside_rust(
    title: &str,
    stream: &Stream,
    mut launch: impl FnMut() -> gpu_rt::Result<()>,
    mut rust: impl FnMut(),
) -> Result<()> {
    let mut ours = || repeat(1, || Ok(launch().and_then(|()| stream.synchronize())?));
    let mut theirs = || {
        repeat(1, || {
            rust();
            Ok(())
        })
    };
    let [ours, theirs] = compare_runs(title, [("gpu-rt", &mut ours), ("Rust", &mut theirs)])?;
    ours.time_over(&theirs, MOST_TIME_OVER_RUST);
    Ok(())
}

fn saxpy<I: Index>(stream: &Stream, module: &Module, index: &str, x: &[f32]) -> Result<()> {
    let kernel = module.kernel::<(f32, *const f32, *mut f32, I)>(&format!("saxpy<{index}>"))?;
    let (our_x, mut our_y, mut y) = (stream.upload(x)?, stream.zeroed(LEN)?, vec![0.0; LEN]);
    let len = I::from(SIDE as u16) * I::from(SIDE as u16);
    beside_rust(
        &format!("saxpy, {index}"),
        stream,
        // SAFETY: both buffers have `LEN` elements.
        || unsafe { stream.launch(&kernel, Launch::over(LEN), (2.0, &our_x, &mut our_y, len)) },
        || {
            let rows = y.par_chunks_mut(SIDE).zip(x.par_chunks(SIDE));
            rows.for_each(|(y, x)| y.iter_mut().zip(x).for_each(|(y, x)| *y += 2.0 * x));
        },
    )?;
    verify(stream.download(&our_y)? == y, "saxpy's result")
}

fn stencil<I: Index>(stream: &Stream, module: &Module, index: &str, input: &[f32]) -> Result<()> {
    let kernel = module.kernel::<(*const f32, *mut f32, I, I)>(&format!("stencil<{index}>"))?;
    let (our_input, mut our_output, mut output) =
        (stream.upload(input)?, stream.zeroed(LEN)?, vec![0.0; LEN]);
    let (side, blocks) = (I::from(SIDE as u16), SIDE.div_ceil(16) as u32);
    let shape = Launch::new((blocks, blocks), (16, 16));
    beside_rust(
        &format!("2D stencil, {index}"),
        stream,
        // SAFETY: both buffers have `SIDE` rows of `SIDE` elements.
        || unsafe { stream.launch(&kernel, shape, (&our_input, &mut our_output, side, side)) },
        || {
            let rows = output.par_chunks_mut(SIDE).enumerate();
            rows.skip(1).take(SIDE - 2).for_each(|(y, output)| {
                let [above, row, below] = [y - 1, y, y + 1].map(|y| &input[y * SIDE..][..SIDE]);
                for (x, output) in output[..SIDE - 1].iter_mut().enumerate().skip(1) {
                    *output = 0.2 * (row[x] + row[x - 1] + row[x + 1] + above[x] + below[x]);
                }
            });
        },
    )?;
    verify(
        stream.download(&our_output)? == output,
        "the stencil's result",
    )
}
