//! Kernels on the CPU backend, beside parallel Rust loops that the compiler vectorises.

use std::ops::Mul;

use gpu_rt::{ArgumentFor, CpuOptions, Device, Launch, Module, Parameter, Stream};
use rayon::prelude::*;

use crate::Result;
use crate::measure::{compare, seconds};

const SOURCE: &str = include_str!("kernels.cu");
const SIDE: usize = 4000;
const LEN: usize = SIDE * SIDE;
const SUMMED: usize = 1 << 20;
const WAITS_PER_THREAD: usize = 8;
/// No more than twice Rust's time.
const TARGET: Option<f64> = Some(0.5);
const MILLISECONDS: (&str, &dyn Fn(f64) -> f64) = ("ms", &|seconds| seconds * 1e3);

/// Kernels count in either, and only `int` tells the compiler that no index wraps.
trait Index: Parameter + ArgumentFor<Self> + From<u16> + Mul<Output = Self> + Copy {}
impl Index for i32 {}
impl Index for u32 {}

/// Whether every target was met.
pub fn run() -> Result<bool> {
    let options = CpuOptions::new().checked(false).warp_size(32);
    let device = Device::new_cpu(options)?;
    println!("{}", device.name());
    let (stream, module) = (device.stream()?, device.compile(SOURCE)?);
    let input: Vec<f32> = (0..LEN).map(|_| fastrand::f32()).collect();
    let mut met = saxpy::<i32>(&stream, &module, "int", &input)?;
    met &= saxpy::<u32>(&stream, &module, "unsigned", &input)?;
    met &= stencil::<i32>(&stream, &module, "int", &input)?;
    met &= stencil::<u32>(&stream, &module, "unsigned", &input)?;
    for name in ["sum_with_barriers", "sum_with_shuffles"] {
        sums(&device, name, name)?;
    }
    sums(
        &Device::new_cpu(options.checked(true))?,
        "sum_with_barriers",
        "the first, checked",
    )?;
    Ok(met)
}

fn verify<T: PartialEq>(ours: &[T], theirs: &[T]) -> Result<()> {
    (ours == theirs)
        .then_some(())
        .ok_or("a kernel's results differ from Rust's".into())
}

fn saxpy<I: Index>(stream: &Stream, module: &Module, index: &str, x: &[f32]) -> Result<bool> {
    let kernel = module.kernel::<(f32, *const f32, *mut f32, I)>(&format!("saxpy<{index}>"))?;
    let (our_x, mut our_y, mut y) = (stream.upload(x)?, stream.zeroed(LEN)?, vec![0.0; LEN]);
    let met = compare(
        &format!("saxpy, {index}"),
        "Rust",
        TARGET,
        MILLISECONDS,
        || {
            let (ours, ()) = seconds(|| {
                // SAFETY: both buffers have `LEN` elements.
                unsafe {
                    stream.launch(
                        &kernel,
                        Launch::over(LEN),
                        (
                            2.0,
                            &our_x,
                            &mut our_y,
                            I::from(SIDE as u16) * I::from(SIDE as u16),
                        ),
                    )?
                };
                Ok(stream.synchronize()?)
            })?;
            let (theirs, ()) = seconds(|| {
                let rows = y.par_chunks_mut(SIDE).zip(x.par_chunks(SIDE));
                rows.for_each(|(y, x)| y.iter_mut().zip(x).for_each(|(y, x)| *y += 2.0 * x));
                Ok(())
            })?;
            Ok([ours, theirs])
        },
    )?;
    verify(&stream.download(&our_y)?, &y).map(|()| met)
}

fn stencil<I: Index>(stream: &Stream, module: &Module, index: &str, input: &[f32]) -> Result<bool> {
    let kernel = module.kernel::<(*const f32, *mut f32, I, I)>(&format!("stencil<{index}>"))?;
    let (our_input, mut our_output, mut output) =
        (stream.upload(input)?, stream.zeroed(LEN)?, vec![0.0; LEN]);
    let (side, blocks) = (I::from(SIDE as u16), SIDE.div_ceil(16) as u32);
    let met = compare(
        &format!("2D stencil, {index}"),
        "Rust",
        TARGET,
        MILLISECONDS,
        || {
            let (ours, ()) = seconds(|| {
                let shape = Launch::new((blocks, blocks), (16, 16));
                // SAFETY: both buffers have `SIDE` rows of `SIDE` elements.
                unsafe {
                    stream.launch(&kernel, shape, (&our_input, &mut our_output, side, side))?
                };
                Ok(stream.synchronize()?)
            })?;
            let (theirs, ()) = seconds(|| {
                let rows = output
                    .par_chunks_mut(SIDE)
                    .enumerate()
                    .skip(1)
                    .take(SIDE - 2);
                rows.for_each(|(y, output)| {
                    let [above, row, below] = [y - 1, y, y + 1].map(|y| &input[y * SIDE..][..SIDE]);
                    for (x, output) in output[..SIDE - 1].iter_mut().enumerate().skip(1) {
                        *output = 0.2 * (row[x] + row[x - 1] + row[x + 1] + above[x] + below[x]);
                    }
                });
                Ok(())
            })?;
            Ok([ours, theirs])
        },
    )?;
    verify(&stream.download(&our_output)?, &output).map(|()| met)
}

/// Rust has nothing to wait for, so this shows what waiting costs, and has no target.
fn sums(device: &Device, name: &str, title: &str) -> Result<()> {
    let (stream, kernel) = (
        device.stream()?,
        device
            .compile(SOURCE)?
            .kernel::<(*const u32, *mut u32)>(name)?,
    );
    let input: Vec<u32> = (0..SUMMED).map(|_| fastrand::u32(..1 << 20)).collect();
    let (our_input, mut our_sums) = (stream.upload(&input)?, stream.zeroed(SUMMED / 256)?);
    let cores = f64::from(device.properties().multiprocessor_count);
    let each_wait = |seconds: f64| seconds * 1e9 * cores / (SUMMED * WAITS_PER_THREAD) as f64;
    compare(title, "Rust", None, ("ns a wait", &each_wait), || {
        let (ours, ()) = seconds(|| {
            // SAFETY: there is an input for each thread, and a sum for each block.
            unsafe { stream.launch(&kernel, Launch::over(SUMMED), (&our_input, &mut our_sums))? };
            Ok(stream.synchronize()?)
        })?;
        let (theirs, sums) = seconds(|| {
            Ok(input
                .par_chunks(256)
                .map(|block| block.iter().sum())
                .collect::<Vec<u32>>())
        })?;
        verify(&stream.download(&our_sums)?, &sums)?;
        Ok([ours, theirs])
    })
    .map(drop)
}
