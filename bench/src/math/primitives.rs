//! Reductions, scans, sorts and random numbers, beside CUB and cuRAND.

use std::ops::Range;

use gpu_rt::bytemuck::{Pod, cast_slice, cast_vec};
use gpu_rt::{Buffer, Stream};
use gpu_rt_math::{self as math, Argument, Generator, Matrix, Operation, Order};
use rayon::prelude::*;

use super::cub::Compiler;
use super::job::{Job, OURS};
use super::{finish, row};
use crate::Result;
use crate::apis::{Apis, random};

/// The length of a row of [`Primitive::RowSums`].
pub const ROW: usize = 4096;
pub const BINS: usize = 256;

/// An operation on `len` elements. Each lists the memory of its job, which has `len` elements of
/// `f32` unless it says otherwise.
#[derive(Clone, Copy, Debug)]
pub enum Primitive {
    /// The input, and one sum.
    Sum,
    /// The input, and a sum for each row.
    RowSums,
    /// The input, and a `u64` index with 8 spare bytes after it.
    Argmax,
    /// The input, and its inclusive sums.
    Scan,
    /// The original `u32` keys, and those to sort.
    SortU32,
    /// The original keys, and those to sort.
    SortF32,
    /// The original `u32` keys and values, and those to sort.
    SortPairs,
    /// The `u32` input, `u8` flags, the `u32` output, and one `u64` count.
    Select,
    /// An input from -1 to 1, and [`BINS`] counts. gpu-rt's are `u64`, and the others' `u32`.
    Histogram,
    /// The original `y`, `x`, and the `y` to add `2 x` to.
    Saxpy,
    /// The output, from 0 to 1.
    Uniform,
}

pub fn run(apis: &Apis) -> Result<()> {
    use Primitive::*;
    let Some(compiler) = Compiler::find()? else {
        println!("skipped: it needs nvcc, in PATH or /usr/local/cuda/bin");
        return Ok(());
    };
    let targets = [
        (Sum, Some(0.95)),
        (Scan, Some(0.9)),
        (SortU32, Some(0.8)),
        (SortF32, Some(0.8)),
        (Uniform, Some(1.0)),
        (SortPairs, None),
        (Argmax, None),
        (Select, None),
        (Histogram, None),
    ];
    // Every compiler ends before the first timing starts.
    let libraries: Vec<_> = (targets.par_iter())
        .map(|&(primitive, _)| compiler.build(primitive))
        .collect();
    for ((primitive, target), library) in targets.into_iter().zip(&libraries) {
        for len in [1 << 24].into_iter().chain(target.map(|_| 1 << 28)) {
            row(|| {
                let library = library.as_ref().map_err(ToString::to_string)?;
                let job = primitive.job(&apis.stream, len)?;
                // SAFETY: the job is for the library's primitive and this length, and outlives the way.
                let rival = unsafe { library.way(apis, job.addresses(), len)? };
                job.compare_speed(&[rival], target)
            });
        }
    }
    finish()
}

impl Primitive {
    pub fn job(self, stream: &Stream, len: usize) -> Result<Job<'_>> {
        let title = |name: &str| format!("{name}, 2^{} elements", len.ilog2());
        match self {
            Self::Sum => sums(title("Sum of f32"), stream, 1, len),
            Self::RowSums => sums(title("Row sums of f32"), stream, len / ROW, ROW),
            Self::Argmax => argmax(title("Argmax of f32"), stream, len),
            Self::Scan => scan(title("Inclusive sums of f32"), stream, len),
            Self::SortU32 => sort(title("Sort of u32"), stream, random(len), false),
            Self::SortF32 => sort(title("Sort of f32"), stream, cast_vec(floats(len)), true),
            Self::SortPairs => sort_pairs(title("Sort of u32 pairs"), stream, len),
            Self::Select => select(title("Select half of u32"), stream, len),
            Self::Histogram => histogram(title("Histogram of f32, 256 bins"), stream, len),
            Self::Saxpy => saxpy(title("Map, saxpy"), stream, len),
            Self::Uniform => uniform(title("Uniform f32"), stream, len),
        }
    }
}

fn sums(title: String, stream: &Stream, rows: usize, columns: usize) -> Result<Job<'_>> {
    let x = whole_floats(rows * columns);
    let sum = |x: &[f32]| sum_over(columns, |i| x[i] as i64) as f32;
    let expected: Vec<_> = x.chunks(columns).map(sum).collect();
    Job::new(
        title,
        stream,
        vec![upload(stream, &x)?],
        &[(4 * rows).next_multiple_of(8)],
        move |stream, inputs, outputs| {
            let x = Matrix::new(inputs[0].cast::<f32>()?, rows, columns);
            math::sum(stream, x, outputs[0].cast_mut::<f32>()?.slice_mut(..rows)?)
        },
        move |_, outputs| cast_slice(&outputs[0]).starts_with(&expected),
    )
}

fn argmax(title: String, stream: &Stream, len: usize) -> Result<Job<'_>> {
    let x = floats(len);
    let expected = (0..len).fold(0, |best, i| if x[i] > x[best] { i } else { best });
    Job::new(
        title,
        stream,
        vec![upload(stream, &x)?],
        &[16],
        |stream, inputs, outputs| {
            let index = outputs[0].cast_mut::<u64>()?.slice_mut(..1)?;
            math::argmax(stream, inputs[0].cast::<f32>()?, index)
        },
        move |_, outputs| outputs[0][0] == expected as u64,
    )
}

fn scan(title: String, stream: &Stream, len: usize) -> Result<Job<'_>> {
    let x = whole_floats(len);
    Job::new(
        title,
        stream,
        vec![upload(stream, &x)?],
        &[4 * len],
        |stream, inputs, outputs| {
            let (x, y) = (inputs[0].cast::<f32>()?, outputs[0].cast_mut::<f32>()?);
            math::inclusive_scan(stream, Operation::Sum, x, y)
        },
        move |_, outputs| {
            let y: &[f32] = cast_slice(&outputs[0]);
            y[0] == x[0] && holds_for_all(len - 1, |i| y[i + 1] == y[i] + x[i + 1])
        },
    )
}

fn sort(title: String, stream: &Stream, keys: Vec<u32>, are_floats: bool) -> Result<Job<'_>> {
    // This does not depend on the order, and is much quicker than sorting on the host.
    let checksum = |keys: &[u32]| {
        sum_over(keys.len(), |i| {
            fastrand::Rng::with_seed(keys[i].into()).i64(..)
        })
    };
    let expected = checksum(&keys);
    let job = Job::new(
        title,
        stream,
        vec![upload(stream, &keys)?],
        &[4 * keys.len()],
        move |stream, _, outputs| match are_floats {
            true => math::sort(stream, outputs[0].cast_mut::<f32>()?, Order::Ascending),
            false => math::sort(stream, outputs[0].cast_mut::<u32>()?, Order::Ascending),
        },
        move |_, outputs| {
            let keys: &[u32] = cast_slice(&outputs[0]);
            let is_in_order = |i: usize| match are_floats {
                true => f32::from_bits(keys[i]) <= f32::from_bits(keys[i + 1]),
                false => keys[i] <= keys[i + 1],
            };
            holds_for_all(keys.len() - 1, is_in_order) && checksum(keys) == expected
        },
    );
    job.map(Job::in_place)
}

fn sort_pairs(title: String, stream: &Stream, len: usize) -> Result<Job<'_>> {
    let (original, indices) = (random::<u32>(len), Vec::from_iter(0..len as u32));
    let job = Job::new(
        title,
        stream,
        vec![upload(stream, &original)?, upload(stream, &indices)?],
        &[4 * len; 2],
        |stream, _, outputs| {
            let (keys, values) = outputs.split_at_mut(1);
            let (keys, values) = (keys[0].cast_mut::<u32>()?, values[0].cast_mut::<u32>()?);
            math::sort_by_key(stream, keys, values, Order::Ascending)
        },
        move |_, outputs| {
            let [keys, indices] = [0, 1].map(|output| cast_slice::<_, u32>(&outputs[output]));
            holds_for_all(len, |i| {
                let follows = i == 0 || (keys[i - 1], indices[i - 1]) < (keys[i], indices[i]);
                follows && original.get(indices[i] as usize) == Some(&keys[i])
            })
        },
    );
    job.map(Job::in_place)
}

fn select(title: String, stream: &Stream, len: usize) -> Result<Job<'_>> {
    let x = random::<u32>(len);
    let flags: Vec<_> = x.iter().map(|&x| x as u8 & 1).collect();
    let expected: Vec<_> = x.iter().copied().filter(|x| x & 1 != 0).collect();
    Job::new(
        title,
        stream,
        vec![upload(stream, &x)?, upload(stream, &flags)?],
        &[4 * len, 8],
        |stream, inputs, outputs| {
            let (kept, count) = outputs.split_at_mut(1);
            let (kept, count) = (kept[0].cast_mut::<u32>()?, count[0].cast_mut::<u64>()?);
            math::select(stream, inputs[0].cast::<u32>()?, &inputs[1], kept, count)
        },
        move |_, outputs| {
            outputs[1] == [expected.len() as u64] && cast_slice(&outputs[0]).starts_with(&expected)
        },
    )
}

/// Returns the bin of a number from [`floats`], for which this arithmetic is exact.
pub fn bin_of(x: f32) -> usize {
    ((x + 1.0) * (BINS / 2) as f32) as usize
}

fn histogram(title: String, stream: &Stream, len: usize) -> Result<Job<'_>> {
    let (x, mut expected) = (floats(len), [0_u32; BINS]);
    x.iter().for_each(|&x| expected[bin_of(x)] += 1);
    Job::new(
        title,
        stream,
        vec![upload(stream, &x)?],
        &[8 * BINS],
        |stream, inputs, outputs| {
            math::histogram(
                stream,
                inputs[0].cast::<f32>()?,
                -1.0..=1.0,
                outputs[0].cast_mut()?,
            )
        },
        move |name, outputs| match name {
            OURS => outputs[0] == expected.map(u64::from),
            _ => cast_slice(&outputs[0]).starts_with(&expected),
        },
    )
}

fn saxpy(title: String, stream: &Stream, len: usize) -> Result<Job<'_>> {
    let (y, x) = (floats(len), floats(len));
    let job = Job::new(
        title,
        stream,
        vec![upload(stream, &y)?, upload(stream, &x)?],
        &[4 * len],
        |stream, inputs, outputs| {
            let (x, mut y) = (inputs[1].cast::<f32>()?, outputs[0].cast_mut::<f32>()?);
            let arguments = [
                Argument::scalar("a", 2.0_f32),
                Argument::input("x", &x),
                Argument::in_place("y", &mut y),
            ];
            // SAFETY: the code uses only its variables.
            unsafe { math::map(stream, "y += a * x", &arguments) }
        },
        move |_, outputs| {
            let found: &[f32] = cast_slice(&outputs[0]);
            holds_for_all(len, |i| found[i] == y[i] + 2.0 * x[i])
        },
    );
    job.map(Job::in_place)
}

fn uniform(title: String, stream: &Stream, len: usize) -> Result<Job<'_>> {
    let generator = Generator::new(stream.device(), fastrand::u64(..))?;
    Job::new(
        title,
        stream,
        Vec::new(),
        &[4 * len],
        move |stream, _, outputs| {
            generator.uniform(stream, outputs[0].cast_mut::<f32>()?, 0.0..1.0)
        },
        // The generators differ, so this checks the range and two points of the distribution.
        move |_, outputs| {
            let x: &[f32] = cast_slice(&outputs[0]);
            let share_below = |limit| sum_over(len, |i| (x[i] < limit).into()) as f32 / len as f32;
            holds_for_all(len, |i| (0.0..=1.0).contains(&x[i]))
                && [0.25, 0.75]
                    .iter()
                    .all(|&limit| (share_below(limit) - limit).abs() < 1e-3)
        },
    )
}

fn upload<T: Pod>(stream: &Stream, values: &[T]) -> gpu_rt::Result<Buffer<u8>> {
    stream.upload(cast_slice(values))
}

/// Returns random multiples of 2^-23 from -1 up to 1.
fn floats(len: usize) -> Vec<f32> {
    from_random_bits(len, |bits| {
        (bits.cast_signed() >> 8) as f32 / (1 << 23) as f32
    })
}

/// Returns small random integers with a mean of 0, whose sums are exact in any order.
fn whole_floats(len: usize) -> Vec<f32> {
    from_random_bits(len, |bits| (bits % 255) as f32 - 127.0)
}

fn from_random_bits(len: usize, convert: fn(u32) -> f32) -> Vec<f32> {
    let mut values = random::<u32>(len);
    (values.par_iter_mut()).for_each(|value| *value = convert(*value).to_bits());
    cast_vec(values)
}

/// Returns the wrapping sum of `term` over `0..len`, computed on all cores.
fn sum_over(len: usize, term: impl Fn(usize) -> i64 + Sync) -> i64 {
    // This is not generic, so that rayon's code is compiled once.
    fn in_pieces(len: usize, sum: &(dyn Fn(Range<usize>) -> i64 + Sync)) -> i64 {
        const PIECE: usize = 1 << 16;
        let piece = |index| sum(index * PIECE..len.min((index + 1) * PIECE));
        let sums = (0..len.div_ceil(PIECE)).into_par_iter().map(piece);
        sums.reduce(|| 0, i64::wrapping_add)
    }
    in_pieces(len, &|range| range.map(&term).fold(0, i64::wrapping_add))
}

fn holds_for_all(len: usize, holds: impl Fn(usize) -> bool + Sync) -> bool {
    sum_over(len, |index| holds(index).into()) == len as i64
}
