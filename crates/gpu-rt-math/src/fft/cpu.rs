//! Transforms on the CPU, through `rustfft` and `realfft`, one axis at a time.

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpu_rt::{Result, Stream};
use num_complex::Complex;
use rayon::ThreadPool;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{FftDirection, FftNum, FftPlanner};

use super::route::{self, Kind, Transform};
use crate::cache::Cache;
use crate::host_task;
use crate::slice::{Scratch, Slice};

/// Another thread is worth waking for this many points.
const POINTS_PER_THREAD: usize = 1 << 14;
const CHUNKS_PER_PART: usize = 16;
/// How many neighbouring columns are gathered at once, so that whole cache lines are used.
const BAND: usize = 8;

/// The plans by kind and shape, which serve any batch.
type Plans<T> = Cache<(Kind, [usize; 3]), Arc<Plan<T>>>;
static SINGLE: Plans<f32> = Cache::new(32);
static DOUBLE: Plans<f64> = Cache::new(32);

/// The transform along the last axis.
enum Last<T> {
    Complex(Arc<dyn rustfft::Fft<T>>),
    ForwardReal(Arc<dyn RealToComplex<T>>),
    InverseReal(Arc<dyn ComplexToReal<T>>),
}

struct Plan<T> {
    last: Last<T>,
    /// The transforms along the other axes, each with its stride in complex numbers.
    outer: Vec<(Arc<dyn rustfft::Fft<T>>, usize)>,
    /// The complex numbers of scratch that one thread needs.
    scratch_len: usize,
}

impl<T: FftNum> Plan<T> {
    fn new(transform: Transform) -> Self {
        let ([planes, rows, len], columns) = (transform.shape, transform.complex_columns());
        let direction = match transform.kind {
            Kind::Forward | Kind::ForwardReal => FftDirection::Forward,
            Kind::Inverse | Kind::InverseReal => FftDirection::Inverse,
        };
        let mut planner = FftPlanner::new();
        let last = match transform.kind {
            Kind::ForwardReal => Last::ForwardReal(RealFftPlanner::new().plan_fft_forward(len)),
            Kind::InverseReal => Last::InverseReal(RealFftPlanner::new().plan_fft_inverse(len)),
            _ => Last::Complex(planner.plan_fft(len, direction)),
        };
        let outer: Vec<_> = [(rows, columns), (planes, rows * columns)]
            .into_iter()
            .filter(|&(len, _)| len > 1)
            .map(|(len, stride)| (planner.plan_fft(len, direction), stride))
            .collect();
        let of_last = match &last {
            Last::Complex(fft) => fft
                .get_inplace_scratch_len()
                .max(fft.get_immutable_scratch_len()),
            // `realfft` overwrites its input, so it gets a copy.
            Last::ForwardReal(fft) => columns + fft.get_scratch_len(),
            Last::InverseReal(fft) => fft.get_scratch_len(),
        };
        let of_outer = (outer.iter())
            .map(|(fft, stride)| BAND.min(*stride) * fft.len() + fft.get_inplace_scratch_len());
        let scratch_len = of_outer.fold(of_last.max(1), usize::max);
        Self {
            last,
            outer,
            scratch_len,
        }
    }
}

/// One run of a plan.
struct Job<'a, T> {
    plan: &'a Plan<T>,
    transform: Transform,
    threads: &'a ThreadPool,
    /// How many threads take part. Each has its own scratch.
    parts: usize,
    /// The addresses of the memory. The input may be the output.
    input: usize,
    output: usize,
    scratch: usize,
}

impl<T: FftNum + bytemuck::Pod> Job<'_, T> {
    /// # Safety
    ///
    /// The addresses must have room for the transform's data and for the scratch of all parts, and
    /// nothing else may use that memory.
    unsafe fn run(&self) {
        let (shape, batch) = (self.transform.shape, self.transform.batch);
        let lines = batch * shape[0] * shape[1];
        let total = lines * self.transform.complex_columns();
        // SAFETY: the parts get different lines or bands, all within the caller's memory.
        let outer_axes = |data| unsafe {
            for (fft, stride) in &self.plan.outer {
                let bands = total / (fft.len() * stride) * stride.div_ceil(BAND);
                self.share(bands, |bands, scratch| {
                    transform_bands(&**fft, data as *mut Complex<T>, *stride, bands, scratch);
                });
            }
        };
        // SAFETY: as above.
        let last_axis = || unsafe {
            self.share(lines, |lines, scratch| self.transform_lines(lines, scratch));
        };
        if self.transform.kind == Kind::InverseReal {
            outer_axes(self.input);
            last_axis();
        } else {
            last_axis();
            outer_axes(self.output);
        }
    }

    /// Cuts `0..count` into chunks, and calls `work` with each and a part's scratch.
    ///
    /// # Safety
    ///
    /// The conditions are those of [`run`](Self::run).
    unsafe fn share(&self, count: usize, work: impl Fn(Range<usize>, &mut [Complex<T>]) + Sync) {
        let (parts, len) = (self.parts.min(count), self.plan.scratch_len);
        // A thread that starts late or runs slowly takes fewer chunks.
        let (chunk, next) = (count.div_ceil(CHUNKS_PER_PART * parts), AtomicUsize::new(0));
        let run = &|part: usize| {
            let start = (self.scratch as *mut Complex<T>).wrapping_add(part * len);
            // SAFETY: only this part uses this piece of the scratch.
            let scratch = unsafe { from_raw_parts_mut(start, len) };
            let firsts = std::iter::repeat_with(|| next.fetch_add(chunk, Ordering::Relaxed));
            for first in firsts.take_while(|&first| first < count) {
                work(first..count.min(first + chunk), scratch);
            }
        };
        self.threads.in_place_scope(|scope| {
            (1..parts).for_each(|part| scope.spawn(move |_| run(part)));
            run(0);
        });
    }

    /// Transforms some lines along the last axis.
    ///
    /// # Safety
    ///
    /// The lines must exist, and nothing else may use them.
    unsafe fn transform_lines(&self, lines: Range<usize>, scratch: &mut [Complex<T>]) {
        const SIZED: &str = "the slices have the plan's lengths";
        let (len, columns) = (self.transform.shape[2], self.transform.complex_columns());
        let reals = |address| (address as *mut T).wrapping_add(lines.start * len);
        let complexes = |address| (address as *mut Complex<T>).wrapping_add(lines.start * columns);
        let (real_count, complex_count) = (lines.len() * len, lines.len() * columns);
        // SAFETY: the caller guarantees the lines. The input and the output do not overlap unless
        // they are the same, and only a complex-to-real transform may write its input.
        unsafe {
            match &self.plan.last {
                Last::Complex(fft) => {
                    let output = from_raw_parts_mut(complexes(self.output), complex_count);
                    if self.input == self.output {
                        return fft.process_with_scratch(output, scratch);
                    }
                    let input = from_raw_parts(complexes(self.input), complex_count);
                    fft.process_immutable_with_scratch(input, output, scratch);
                }
                Last::ForwardReal(fft) => {
                    let input = from_raw_parts(reals(self.input), real_count);
                    let output = from_raw_parts_mut(complexes(self.output), complex_count);
                    let (copy, scratch) = scratch.split_at_mut(columns);
                    let copy = &mut bytemuck::cast_slice_mut(copy)[..len];
                    for (line, output) in input.chunks(len).zip(output.chunks_mut(columns)) {
                        copy.copy_from_slice(line);
                        fft.process_with_scratch(copy, output, scratch)
                            .expect(SIZED);
                    }
                }
                Last::InverseReal(fft) => {
                    let input = from_raw_parts_mut(complexes(self.input), complex_count);
                    let output = from_raw_parts_mut(reals(self.output), real_count);
                    for (line, output) in input.chunks_mut(columns).zip(output.chunks_mut(len)) {
                        // `realfft` refuses the rounding errors that the other axes leave here.
                        line[0].im = T::zero();
                        if len % 2 == 0 {
                            line[columns - 1].im = T::zero();
                        }
                        fft.process_with_scratch(line, output, scratch)
                            .expect(SIZED);
                    }
                }
            }
        }
    }
}

/// Transforms along an axis whose elements are `stride` apart. Each *band* is up to [`BAND`]
/// neighbouring lines along that axis.
///
/// # Safety
///
/// The bands must exist at `data`, and nothing else may use them.
unsafe fn transform_bands<T: FftNum>(
    fft: &dyn rustfft::Fft<T>,
    data: *mut Complex<T>,
    stride: usize,
    bands: Range<usize>,
    scratch: &mut [Complex<T>],
) {
    let (len, per_array) = (fft.len(), stride.div_ceil(BAND));
    for band in bands {
        let (array, first) = (band / per_array, band % per_array * BAND);
        let width = BAND.min(stride - first);
        let (gathered, scratch) = scratch.split_at_mut(width * len);
        let across = |index: usize| {
            // SAFETY: these are the band's own elements at one index of the axis.
            unsafe { from_raw_parts_mut(data.add((array * len + index) * stride + first), width) }
        };
        for index in 0..len {
            (across(index).iter().enumerate())
                .for_each(|(line, z)| gathered[line * len + index] = *z);
        }
        fft.process_with_scratch(gathered, scratch);
        for index in 0..len {
            (across(index).iter_mut().enumerate())
                .for_each(|(line, z)| *z = gathered[line * len + index]);
        }
    }
}

/// Queues a transform on slices of its lengths.
pub(super) fn run(
    stream: &Stream,
    transform: Transform,
    input: Option<Slice<'_>>,
    output: Slice<'_>,
) -> Result<()> {
    match transform.is_double {
        true => enqueue(&DOUBLE, stream, transform, input, output),
        false => enqueue(&SINGLE, stream, transform, input, output),
    }
}

fn enqueue<T: FftNum + bytemuck::Pod>(
    plans: &'static Plans<T>,
    stream: &Stream,
    transform: Transform,
    input: Option<Slice<'_>>,
    output: Slice<'_>,
) -> Result<()> {
    let (key, threads) = ((transform.kind, transform.shape), host_task::threads()?);
    let plan = plans.get(stream.device(), key, |_| Ok(Arc::new(Plan::new(transform))))?;
    let lines = transform.batch * transform.shape[0] * transform.shape[1];
    let parts = (lines * transform.shape[2]).div_ceil(POINTS_PER_THREAD);
    let parts = parts.min(lines).min(threads.current_num_threads());
    let scratch = Scratch::new(stream, output.element, 2 * parts * plan.scratch_len)?;
    let task = move |[input, output, scratch]: [usize; 3]| {
        let job = Job {
            plan: &plan,
            transform,
            threads,
            parts,
            input,
            output,
            scratch,
        };
        // SAFETY: the declared slices have these lengths, and the stream gives them to this task.
        unsafe { job.run() }
    };
    let ([input, output], scratch) = (
        route::accesses(transform.kind, &input, &output),
        scratch.slice(),
    );
    // SAFETY: the task uses the three slices as they are declared.
    unsafe { host_task::enqueue(stream, [input, output, scratch.overwritten()], task) }
}
