//! Random numbers that are the same on every backend.

use std::fmt::{self, Debug};
use std::ops::{Bound, Range, RangeBounds};

use gpu_rt::{Buffer, Device, Error, MemoryMut, Result, Stream};

use crate::during;
use crate::element::{Float, Integer};
use crate::kernels::{MAX_BLOCKS, Pass, Program, is_serial};
use crate::slice::Slice;

/// A source of random numbers on one device. It is not for cryptography.
///
/// The numbers depend only on the seed, on how many fills came before, and on each number's index.
/// They are the same on every backend. The count of fills is kept on the device, so each replay of a
/// graph gives new numbers: those that calling again would give.
///
/// ```
/// # use gpu_rt_math::Generator;
/// let device = gpu_rt::Device::any()?;
/// let (stream, random) = (device.stream()?, Generator::new(&device, 7)?);
/// let mut dice = stream.zeroed::<u8>(100)?;
/// let roll = stream.capture(|s| random.integers(s, &mut dice, 1..=6))?;
/// stream.replay(&roll)?;
/// let first = stream.download(&dice)?;
/// stream.replay(&roll)?;
/// assert_ne!(stream.download(&dice)?, first);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub struct Generator {
    seed: u64,
    /// The count of fills, as `take_sequence` in `random.cu` keeps it.
    state: Buffer<u64>,
}

impl Generator {
    /// Creates a generator that has made no numbers yet.
    pub fn new(device: &Device, seed: u64) -> Result<Self> {
        during("Generator::new", || {
            // A capture does not record a new stream, so a replay cannot reset the state.
            let state = device.stream()?.zeroed(1)?;
            Ok(Self { seed, state })
        })
    }

    /// Fills `output` with numbers that are spread evenly over `range`, which excludes its end.
    pub fn uniform<T: Float>(
        &self,
        stream: &Stream,
        output: impl MemoryMut<Element = T>,
        range: Range<T>,
    ) -> Result<()> {
        during("Generator::uniform", || {
            let width = T::from_f64(range.end.into() - range.start.into());
            if !(width.into() > 0.0 && width.into().is_finite()) {
                let message = format!("the range {range:?} must have a finite width above 0");
                return Err(Error::invalid(message));
            }
            let parameters = [range.start, width, range.end.below()];
            let parameters = bytemuck::bytes_of(&parameters);
            let distribution = match (range.start.into(), range.end.into()) {
                (0.0, 1.0) => "Unit",
                _ => "Uniform",
            };
            self.fill(stream, Slice::new(&output)?, distribution, parameters)
        })
    }

    /// Fills `output` with normally distributed numbers, of this mean and standard deviation.
    pub fn normal<T: Float>(
        &self,
        stream: &Stream,
        output: impl MemoryMut<Element = T>,
        mean: T,
        deviation: T,
    ) -> Result<()> {
        during("Generator::normal", || {
            if !(mean.into().is_finite() && (0.0..f64::INFINITY).contains(&deviation.into())) {
                return Err(Error::invalid(format!(
                    "the mean {mean:?} must be finite, and the deviation {deviation:?} finite and not negative"
                )));
            }
            let parameters = [mean, deviation];
            let parameters = bytemuck::bytes_of(&parameters);
            self.fill(stream, Slice::new(&output)?, "Normal", parameters)
        })
    }

    /// Fills `output` with integers that are spread evenly over `range`, such as `1..=6` or `..`.
    pub fn integers<T: Integer>(
        &self,
        stream: &Stream,
        output: impl MemoryMut<Element = T>,
        range: impl RangeBounds<T>,
    ) -> Result<()> {
        during("Generator::integers", || {
            let type_end = i128::from(T::TYPE.greatest()) + 1;
            let start = match range.start_bound() {
                Bound::Included(start) => start.to_i128(),
                Bound::Excluded(before) => before.to_i128() + 1,
                Bound::Unbounded => type_end - (1 << (8 * size_of::<T>())),
            };
            let end = match range.end_bound() {
                Bound::Included(last) => last.to_i128() + 1,
                Bound::Excluded(end) => end.to_i128(),
                Bound::Unbounded => type_end,
            };
            if start >= end {
                return Err(Error::invalid(format!("the range {start}..{end} is empty")));
            }
            // The kernel's arithmetic wraps in the same way.
            let parameters = [start as u64, (end - start) as u64];
            let parameters = bytemuck::bytes_of(&parameters);
            self.fill(stream, Slice::new(&output)?, "Integers", parameters)
        })
    }

    /// Fills `output` from a distribution of `random.cu`, whose fields are in `parameters`.
    fn fill(
        &self,
        stream: &Stream,
        output: Slice<'_>,
        distribution: &str,
        parameters: &[u8],
    ) -> Result<()> {
        if output.len == 0 {
            return Ok(());
        }
        let device = stream.device();
        let items = if is_serial(device) { 1024 } else { 4 };
        let kernels = Program::new(device)
            .unfused()
            .define("ITEMS", items)
            .define("BLOCK_BITS", MAX_BLOCKS.ilog2())
            .define("Distribution", distribution)
            .alias("Output", output.element)
            .include("random.cu")
            .load(device)?;
        // Each block starts with an atomic on the state, so there are not many.
        let most = 16 * device.properties().multiprocessor_count as usize;
        let blocks = kernels.blocks_for(output.len, 4 * items).min(most);
        let arguments = [
            Pass::Overwrite(output),
            Pass::Size(output.len),
            Pass::Bytes(bytemuck::bytes_of(&self.seed)),
            Pass::Write(Slice::new(&self.state)?),
            Pass::Bytes(parameters),
        ];
        // SAFETY: the kernel writes exactly `output.len` elements, and one word of state.
        unsafe { kernels.launch(stream, "random_fill", blocks, &arguments) }
    }
}

impl Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Generator({}, seed {})", self.state.device(), self.seed)
    }
}
