//! Fourier transforms, beside cuFFT and cudarc.

use std::f64::consts::TAU;
use std::ptr::null_mut;

use cudarc::cufft::sys::{cufftType as CudarcType, float2};
use cudarc::cufft::{CudaFft, FftDirection};
use cufft_sys::v13::{CUFFT_FORWARD, CUFFT_INVERSE, Cufft, cufftHandle, cufftType};
use gpu_rt::bytemuck::cast_slice;
use gpu_rt::{Buffer, Stream};
use gpu_rt_math::{Complex, Element, Fft, Float};
use rayon::prelude::*;

use super::job::{Job, OURS, Way, lend};
use super::precision::Precision::{self, F32, F64};
use super::precision::samples;
use super::{cuda_13_folder, finish, row};
use crate::Result;
use crate::apis::Apis;

/// Transforms of up to this many points take about as long as their launch.
const SMALL: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Forward,
    Inverse,
    /// A forward transform of real `f32`.
    Real,
}

/// A batch of transforms, out of place. One row makes them one-dimensional.
#[derive(Clone, Copy)]
pub struct Transform {
    pub kind: Kind,
    pub precision: Precision,
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Transform {
    /// Describes one transform of `f32`.
    pub fn new(kind: Kind, len: usize) -> Self {
        Self {
            kind,
            precision: F32,
            batch: 1,
            rows: 1,
            columns: len,
        }
    }

    pub fn output_columns(self) -> usize {
        match self.kind {
            Kind::Real => self.columns / 2 + 1,
            _ => self.columns,
        }
    }

    /// Returns a job whose memory is the input and the output.
    pub fn job(self, stream: &Stream) -> Result<Job<'_>> {
        let (precision, points) = (self.precision, self.rows * self.columns);
        let parts = if self.kind == Kind::Real { 1 } else { 2 };
        let input = precision.random(self.batch * points * parts);
        let output_len = self.batch * self.rows * self.output_columns();
        let element = |index| (index, self.by_definition(&input, index));
        let expected: Vec<_> = samples(output_len, 8).map(element).collect();
        Job::new(
            self.title(),
            stream,
            vec![stream.upload(&input)?],
            &[2 * output_len * precision.size()],
            move |stream, inputs, outputs| match precision {
                F64 => self.queue::<f64>(stream, &inputs[0], &mut outputs[0]),
                _ => self.queue::<f32>(stream, &inputs[0], &mut outputs[0]),
            },
            move |name, outputs| {
                let is_scaled = name == OURS && self.kind == Kind::Inverse;
                let factor = if is_scaled { points as f64 } else { 1.0 };
                expected.iter().all(|&(index, value)| {
                    let found = self.read(cast_slice(&outputs[0]), index);
                    (found * factor - value).norm() <= precision.tolerance(points)
                })
            },
        )
    }

    fn title(self) -> String {
        let count = match (self.batch, self.rows) {
            (1, 1) => String::new(),
            (1, rows) => format!("2^{} x ", rows.ilog2()),
            (batch, _) => format!("{batch} times "),
        };
        let kind = ["forward", "inverse, which only gpu-rt scales", "real"][self.kind as usize];
        let (bits, precision) = (self.columns.ilog2(), self.precision.name());
        format!("FFT of {count}2^{bits}, {precision}, {kind}")
    }

    fn queue<T: Float>(
        self,
        stream: &Stream,
        input: &Buffer<u8>,
        output: &mut Buffer<u8>,
    ) -> gpu_rt::Result<()>
    where
        Complex<T>: Element,
    {
        let (fft, output) = (Fft::new([self.rows, self.columns]), output.cast_mut()?);
        match self.kind {
            Kind::Forward => fft.forward::<T>(stream, input.cast()?, output),
            Kind::Inverse => fft.inverse::<T>(stream, input.cast()?, output),
            Kind::Real => fft.forward_real::<T>(stream, input.cast()?, output),
        }
    }

    fn read(self, bytes: &[u8], index: usize) -> Complex<f64> {
        let part = |part| self.precision.read(bytes, 2 * index + part);
        Complex::new(part(0), part(1))
    }

    /// Computes one element of the output as a plain sum, unscaled.
    fn by_definition(self, input: &[u8], index: usize) -> Complex<f64> {
        let (rows, columns) = (self.rows, self.columns);
        let (line, v) = (index / self.output_columns(), index % self.output_columns());
        let (start, u) = (line / rows * rows * columns, line % rows);
        let turn = if self.kind == Kind::Inverse {
            TAU
        } else {
            -TAU
        };
        let fraction = |product: usize, len: usize| (product % len) as f64 / len as f64;
        let term = |i: usize| {
            let value = match self.kind {
                Kind::Real => self.precision.read(input, start + i).into(),
                _ => self.read(input, start + i),
            };
            let turns = fraction(i / columns * u, rows) + fraction(i % columns * v, columns);
            value * Complex::cis(turn * turns)
        };
        (0..rows * columns).into_par_iter().map(term).sum()
    }
}

pub fn run(apis: &Apis) -> Result<()> {
    let Some(folder) = cuda_13_folder(apis)? else {
        return Ok(());
    };
    let cufft = Cufft::load_near(&folder)?;
    for kind in [Kind::Forward, Kind::Inverse] {
        let of = |bits: u32| Transform::new(kind, 1 << bits);
        let double = Transform {
            precision: F64,
            ..of(20)
        };
        let square = Transform {
            rows: 1 << 11,
            ..of(11)
        };
        for transform in [of(10), of(12), of(16), of(20), of(24), double, square] {
            row(|| compare(apis, &cufft, transform));
        }
    }
    row(|| compare(apis, &cufft, Transform::new(Kind::Real, 1 << 20)));
    finish()
}

fn compare(apis: &Apis, cufft: &Cufft, transform: Transform) -> Result<()> {
    let (job, plan) = (
        transform.job(&apis.stream)?,
        Plan::new(apis, cufft, transform)?,
    );
    let ([input, output, ..], kind) = (job.addresses(), transform.kind);
    let direction = match kind {
        Kind::Inverse => CUFFT_INVERSE.cast_signed(),
        _ => CUFFT_FORWARD,
    };
    // SAFETY: the plan and the job's memory are both for this transform, and outlive the way.
    let bare = [Way::c(apis, "C", || unsafe {
        Ok(match (kind, transform.precision) {
            (Kind::Real, _) => cufft.cufftExecR2C(plan.1, input as _, output as _),
            (_, F64) => cufft.cufftExecZ2Z(plan.1, input as _, output as _, direction),
            _ => cufft.cufftExecC2C(plan.1, input as _, output as _, direction),
        }?)
    })];
    job.compare_speed(&bare, (kind != Kind::Inverse).then_some(0.98))?;
    let len = transform.rows * transform.columns;
    if kind != Kind::Forward || len > SMALL {
        return Ok(());
    }
    row(|| job.compare_graphs(apis, &bare));

    // SAFETY: the small transforms are of `f32`, so both buffers hold `len` pairs of them.
    let [input, output] = [input, output].map(|at| unsafe { lend::<float2>(apis, at, len) });
    let fft = CudaFft::plan_1d(len as i32, CudarcType::CUFFT_C2C, 1, apis.cudarc.clone())?;
    let cudarc = Way::cudarc(apis, "cudarc", || {
        let (input, output) = (&mut **input.borrow_mut(), &mut **output.borrow_mut());
        Ok(fft.exec_c2c(input, output, FftDirection::Forward)?)
    });
    job.compare_host_time(&cudarc, bare.first())
}

/// A plan that queues on the C API's stream.
struct Plan<'a>(&'a Cufft, cufftHandle);

impl<'a> Plan<'a> {
    fn new(apis: &Apis, cufft: &'a Cufft, transform: Transform) -> Result<Self> {
        let kind = match (transform.kind, transform.precision) {
            (Kind::Real, _) => cufftType::CUFFT_R2C,
            (_, F64) => cufftType::CUFFT_Z2Z,
            _ => cufftType::CUFFT_C2C,
        };
        let mut shape = [transform.rows as i32, transform.columns as i32];
        let shape = &mut shape[usize::from(transform.rows == 1)..];
        let mut raw = cufftHandle::default();
        // SAFETY: `shape` has a length for each dimension. With no embedding, cuFFT ignores the strides.
        #[rustfmt::skip]
        unsafe {
            cufft.cufftPlanMany(
                &mut raw, shape.len() as _, shape.as_mut_ptr(),
                null_mut(), 1, 0, null_mut(), 1, 0, kind, transform.batch as _,
            )?;
        };
        let plan = Self(cufft, raw);
        // SAFETY: the plan and the stream are live.
        unsafe { cufft.cufftSetStream(raw, apis.c_stream.cast())? };
        Ok(plan)
    }
}

impl Drop for Plan<'_> {
    fn drop(&mut self) {
        // SAFETY: this owns the plan, and every call of it has been waited for.
        let _ = unsafe { self.0.cufftDestroy(self.1) };
    }
}
