//! The CPU device, beside the crates that it calls and beside rayon loops.
//!
//! That device's memory is the host's, so the Rust code works on a job's own buffers.

use std::cell::RefCell;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use gpu_rt::{CpuOptions, Device, Stream};
use gpu_rt_math::Complex;
use rayon::prelude::*;

use super::fft::{Kind, Transform};
use super::job::{Job, Way};
use super::matmul::{Product, SMALL};
use super::precision::Precision::{F16, F32, F64};
use super::primitives::{BINS, Primitive, ROW, bin_of};
use super::{finish, row};
use crate::Result;

const LEN: usize = 1 << 24;
/// The elements that a rayon task takes, where a loop needs pieces.
const PIECE: usize = 1 << 16;
const MOST_TIME_OVER_CRATE: f64 = 1.2;
const MOST_TIME_OVER_RAYON: f64 = 2.0;

pub fn run() -> Result<()> {
    use Primitive::*;
    let stream = Device::new_cpu(CpuOptions::new().checked(false))?.stream()?;
    for shape in [SMALL[0], SMALL[1], [1024; 3]] {
        row(|| product::<f32>(&stream, Product::new(F32, shape)));
        row(|| Product::new(F16, shape).job(&stream)?.race(&[]).map(drop));
    }
    row(|| product::<f64>(&stream, Product::new(F64, [512; 3])));
    for (batch, len) in [(1024, 1 << 10), (1, 1 << 16), (1, 1 << 20)] {
        row(|| complex_fft(&stream, batch, len));
    }
    row(|| real_fft(&stream, 1 << 20));
    for primitive in [
        Sum, RowSums, Argmax, Scan, SortU32, Select, Histogram, Saxpy, Uniform,
    ] {
        row(|| {
            let job = primitive.job(&stream, LEN)?;
            // SAFETY: the job is for this primitive and `LEN`, and runs one way at a time.
            let work = || unsafe { with_rayon(primitive, job.addresses()) };
            if matches!(primitive, Uniform) {
                // That generator does far less work than Philox, so it sets no target.
                return job
                    .race(&[Way::new("rayon and fastrand", work, || Ok(()))])
                    .map(drop);
            }
            beside(&job, "rayon", MOST_TIME_OVER_RAYON, &work)
        });
    }
    finish()
}

fn beside(
    job: &Job<'_>,
    name: &'static str,
    at_most: f64,
    work: &dyn Fn() -> Result<()>,
) -> Result<()> {
    if let (ours, Some(theirs)) = job.race(&[Way::new(name, work, || Ok(()))])? {
        ours.time_over(&theirs, at_most);
    }
    Ok(())
}

fn product<T: From<f32> + 'static>(stream: &Stream, product: Product) -> Result<()> {
    assert_eq!(size_of::<T>(), product.precision.size());
    let job = product.job(stream)?;
    let ([m, k, n], [a, b, _, c]) = (product.shape, job.addresses());
    beside(&job, "gemm", MOST_TIME_OVER_CRATE, &|| {
        // SAFETY: the job holds row-major matrices of this shape and type, and runs one way at a time.
        #[rustfmt::skip]
        unsafe {
            gemm::gemm::<T>(
                m, n, k, c as _, 1, n as _, false, a as _, 1, k as _, b as _, 1, n as _,
                0.0.into(), 1.0.into(), false, false, false, gemm::Parallelism::Rayon(0),
            );
        };
        Ok(())
    })
}

/// Shares a batch among the cores, as gpu-rt-math does.
fn complex_fft(stream: &Stream, batch: usize, len: usize) -> Result<()> {
    let transform = Transform {
        batch,
        ..Transform::new(Kind::Forward, len)
    };
    let job = transform.job(stream)?;
    let fft = rustfft::FftPlanner::<f32>::new().plan_fft_forward(len);
    let parts = batch.min(rayon::current_num_threads());
    let scratch = RefCell::new(vec![
        vec![Complex::ZERO; fft.get_immutable_scratch_len()];
        parts
    ]);
    let ([input, output, ..], share) = (job.addresses(), batch.div_ceil(parts) * len);
    beside(&job, "rustfft", MOST_TIME_OVER_CRATE, &|| {
        // SAFETY: both buffers hold that many complex numbers, and the job runs one way at a time.
        let (input, output) = unsafe { (read(input, batch * len), write(output, batch * len)) };
        let (fft, scratch) = (&*fft, &mut *scratch.borrow_mut());
        let pieces = input.par_chunks(share).zip(output.par_chunks_mut(share));
        pieces.zip(scratch).for_each(|((input, output), scratch)| {
            fft.process_immutable_with_scratch(input, output, scratch);
        });
        Ok(())
    })
}

fn real_fft(stream: &Stream, len: usize) -> Result<()> {
    let job = Transform::new(Kind::Real, len).job(stream)?;
    let fft = realfft::RealFftPlanner::<f32>::new().plan_fft_forward(len);
    let spare = RefCell::new((fft.make_input_vec(), fft.make_scratch_vec()));
    let [input, output, ..] = job.addresses();
    beside(&job, "realfft", MOST_TIME_OVER_CRATE, &|| {
        // SAFETY: the buffers hold the signal and its spectrum, and the job runs one way at a time.
        let (input, output) = unsafe { (read(input, len), write(output, len / 2 + 1)) };
        let (copy, scratch) = &mut *spare.borrow_mut();
        // `realfft` overwrites its input, and the job must keep it.
        copy.copy_from_slice(input);
        Ok(fft.process_with_scratch(copy, output, scratch)?)
    })
}

/// # Safety
///
/// The memory must be that of a job of `primitive` and [`LEN`], and nothing else may be using it.
unsafe fn with_rayon(primitive: Primitive, [a, b, c, d]: [u64; 4]) -> Result<()> {
    // SAFETY: each slice has the type and length that the primitive lists, and the caller lends them.
    unsafe {
        match primitive {
            Primitive::Sum => write::<f32>(b, 1)[0] = read::<f32>(a, LEN).par_iter().sum(),
            Primitive::RowSums => row_sums(read(a, LEN), ROW, write(b, LEN / ROW)),
            Primitive::Argmax => write(b, 1)[0] = argmax(read(a, LEN)),
            Primitive::Scan => scan(read(a, LEN), write(b, LEN)),
            Primitive::SortU32 => write::<u32>(b, LEN).par_sort(),
            Primitive::Select => write(d, 1)[0] = select(read(a, LEN), read(b, LEN), write(c, LEN)),
            Primitive::Histogram => write(b, 1)[0] = histogram(read(a, LEN)),
            Primitive::Saxpy => saxpy(read(b, LEN), write(c, LEN)),
            Primitive::Uniform => uniform(write(a, LEN)),
            _ => return Err(format!("{primitive:?} has no rayon loop").into()),
        }
    }
    Ok(())
}

fn row_sums(x: &[f32], columns: usize, sums: &mut [f32]) {
    (x.par_chunks(columns).zip(sums)).for_each(|(row, sum)| *sum = row.iter().sum());
}

fn argmax(x: &[f32]) -> u64 {
    let first_greatest = |a: (usize, f32), b: (usize, f32)| if b.1 > a.1 { b } else { a };
    let items = x.par_iter().copied().enumerate();
    items.reduce(|| (0, f32::MIN), first_greatest).0 as u64
}

fn scan(x: &[f32], y: &mut [f32]) {
    let (mut starts, mut total) = (vec![0.0; x.len().div_ceil(PIECE)], 0.0);
    row_sums(x, PIECE, &mut starts);
    for start in &mut starts {
        (*start, total) = (total, total + *start);
    }
    let pieces = x.par_chunks(PIECE).zip(y.par_chunks_mut(PIECE));
    pieces.zip(starts).for_each(|((x, y), mut sum)| {
        for (x, y) in x.iter().zip(y) {
            sum += x;
            *y = sum;
        }
    });
}

fn select(x: &[u32], flags: &[u8], mut output: &mut [u32]) -> u64 {
    let count = |flags: &[u8]| flags.iter().filter(|&&flag| flag != 0).count();
    let counts: Vec<_> = flags.par_chunks(PIECE).map(count).collect();
    let places: Vec<_> = (counts.iter())
        .filter_map(|&count| output.split_off_mut(..count))
        .collect();
    let pieces = x.par_chunks(PIECE).zip(flags.par_chunks(PIECE));
    pieces.zip(places).for_each(|((x, flags), places)| {
        let kept = x.iter().zip(flags).filter(|&(_, &flag)| flag != 0);
        kept.zip(places).for_each(|((x, _), place)| *place = *x);
    });
    counts.iter().sum::<usize>() as u64
}

fn histogram(x: &[f32]) -> [u32; BINS] {
    let count = |piece: &[f32]| {
        let mut counts = [0; BINS];
        piece.iter().for_each(|&x| counts[bin_of(x)] += 1);
        counts
    };
    let add = |a: [u32; BINS], b: [u32; BINS]| std::array::from_fn(|bin| a[bin] + b[bin]);
    x.par_chunks(PIECE).map(count).reduce(|| [0; BINS], add)
}

fn saxpy(x: &[f32], y: &mut [f32]) {
    y.par_iter_mut().zip(x).for_each(|(y, x)| *y += 2.0 * x);
}

fn uniform(output: &mut [f32]) {
    output.par_chunks_mut(PIECE).for_each(|piece| {
        let mut random = fastrand::Rng::new();
        piece.fill_with(|| random.f32());
    });
}

/// # Safety
///
/// `address` must hold `len` elements, which nothing writes while the slice is used.
unsafe fn read<'a, T>(address: u64, len: usize) -> &'a [T] {
    // SAFETY: the caller guarantees the elements, and that they do not change.
    unsafe { from_raw_parts(address as _, len) }
}

/// # Safety
///
/// `address` must hold `len` elements, which nothing else uses while the slice is used.
unsafe fn write<'a, T>(address: u64, len: usize) -> &'a mut [T] {
    // SAFETY: the caller guarantees the elements, and that this is their only user.
    unsafe { from_raw_parts_mut(address as _, len) }
}
