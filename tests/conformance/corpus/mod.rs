//! Kernels written the way applications write them, each checked against plain Rust.
//!
//! Every `.cu` file compiles from this folder with no options. Every kernel is free of races and
//! stray accesses, and is right on wavefronts of 32 and of 64.

mod attention;
mod hip_style;
mod images;
mod matrices;
mod neural;
mod quantised;
mod reductions;
mod scans_and_sorts;
mod simulation;

use std::ops::Range;

use bytemuck::Pod;
use gpu_rt::{Arguments, CompileOptions, Launch, Module, Parameters, Result, Stream};
use half::{bf16, f16};

use crate::harness::Case;
use crate::support::Fixture;

pub const FAMILIES: &[&[Case]] = &[
    attention::CASES,
    hip_style::CASES,
    images::CASES,
    matrices::CASES,
    neural::CASES,
    quantised::CASES,
    reductions::CASES,
    scans_and_sorts::CASES,
    simulation::CASES,
];

/// The compiled kernels of one `.cu` file, and the stream that they run on.
struct Kernels<'a> {
    module: Module,
    stream: &'a Stream,
}

impl<'a> Kernels<'a> {
    fn compile(f: &'a Fixture, source: &str) -> Result<Self> {
        let options = CompileOptions::new().header("common.cuh", include_str!("common.cuh"));
        Ok(Self {
            module: f.device.compile_with(source, &options)?,
            stream: &f.stream,
        })
    }

    /// Looks up the kernel `name` and launches it.
    ///
    /// # Safety
    ///
    /// The launch must meet the conditions of [`Stream::launch`].
    unsafe fn run<P: Parameters>(
        &self,
        name: &str,
        shape: Launch,
        arguments: impl Arguments<P>,
    ) -> Result<()> {
        let kernel = self.module.kernel::<P>(name)?;
        // SAFETY: the caller guarantees the conditions of `launch` for this kernel, shape and
        // arguments.
        unsafe { self.stream.launch(&kernel, shape, arguments) }
    }
}

/// A floating-point element.
trait Real: Pod + Into<f64> {
    /// The suffix of the names of the kernels for this type.
    const SUFFIX: &str;
    /// The largest relative error of rounding a normal number to this type.
    const ROUNDING: f64;
    fn nearest(value: f64) -> Self;
}

macro_rules! real {
    ($($type:ident: $nearest:expr,)*) => {$(
        impl Real for $type {
            const SUFFIX: &str = stringify!($type);
            const ROUNDING: f64 = 1.0 / (1u64 << $type::MANTISSA_DIGITS) as f64;
            fn nearest(value: f64) -> Self {
                $nearest(value)
            }
        }
    )*};
}
real! {
    f64: |value| value,
    f32: |value| value as f32,
    f16: f16::from_f64,
    bf16: bf16::from_f64,
}

fn reals<T: Real>(len: usize, range: Range<f64>, seed: u64) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len)
        .map(|_| T::nearest(range.start + rng.f64() * (range.end - range.start)))
        .collect()
}

fn integers(len: usize, range: Range<i32>, seed: u64) -> Vec<i32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.i32(range.clone())).collect()
}

fn widened<T: Real>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn softmax(scores: &[f64]) -> Vec<f64> {
    let total: f64 = scores.iter().map(|score| score.exp()).sum();
    scores.iter().map(|score| score.exp() / total).collect()
}

/// Checks that each value is within `relative` times the expected value, plus `absolute`. A NaN
/// never passes.
#[track_caller]
fn assert_close<T: Real>(found: &[T], expected: &[f64], relative: f64, absolute: f64) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in widened(found).into_iter().zip(expected).enumerate() {
        let allowed = relative * expected.abs() + absolute;
        assert!(
            (found - expected).abs() <= allowed,
            "{} element {index} is {found}, not within {allowed:e} of {expected}",
            T::SUFFIX
        );
    }
}
