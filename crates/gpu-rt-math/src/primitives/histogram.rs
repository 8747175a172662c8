//! Counting elements by value.

use std::ops::RangeInclusive;

use gpu_rt::{Error, Memory, MemoryMut, Result, Stream};

use super::sort::counting_blocks;
use crate::during;
use crate::element::Number;
use crate::kernels::{Pass, Program, is_serial};
use crate::slice::Slice;

/// The precision with which the kernel first places an element in its bin. It leaves 40 bits for the
/// bin, which is more than any device has memory for.
const FRACTION_BITS: u32 = 12;

/// Cuts `range` into a bin of equal width for each element of `counts`, and sets that element to how
/// many of `input` fall in its bin.
///
/// As in NumPy, a bin includes its lower edge, and the last includes its upper edge too. Elements are
/// compared as `f64`. NaNs and those outside the range are not counted.
///
/// ```
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let (pixels, mut counts) = (stream.upload(&[0_u8, 63, 64, 255])?, stream.zeroed(4)?);
/// gpu_rt_math::histogram(&stream, &pixels, 0.0..=256.0, &mut counts)?;
/// assert_eq!(stream.download(&counts)?, [2, 1, 0, 1]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub fn histogram(
    stream: &Stream,
    input: impl Memory<Element: Number>,
    range: RangeInclusive<f64>,
    mut counts: impl MemoryMut<Element = u64>,
) -> Result<()> {
    during("histogram", || {
        let bins = counts.as_view().len();
        if bins == 0 {
            return Ok(());
        }
        let bins = describe_bins(range, bins)?;
        Slice::new(&counts)?.check_apart(&Slice::new(&input)?)?;
        stream.fill(&mut counts, 0)?;
        count(stream, Slice::new(&input)?, bins, Slice::new(&counts)?)
    })
}

/// Returns the fields of `Bins` in `histogram.cu`.
fn describe_bins(range: RangeInclusive<f64>, count: usize) -> Result<[u64; 6]> {
    let (low, high) = range.into_inner();
    let (width, per_unit) = ((high - low) / count as f64, count as f64 / (high - low));
    // The kernel corrects its estimate by one bin at most, so edges must be a few floats apart.
    let least = 16.0 * f64::EPSILON * low.abs().max(high.abs());
    if !(width > least && width.is_finite() && per_unit.is_finite()) {
        return Err(Error::invalid(format!(
            "the range {low:?}..={high:?} cannot be cut into {count} bins of a finite width above 0"
        )));
    }
    let margin = (least / width * f64::from(1 << FRACTION_BITS)) as u64 + 2;
    let [low, high, width, per_unit] = [low, high, width, per_unit].map(f64::to_bits);
    Ok([low, high, width, per_unit, count as u64, margin])
}

fn count(stream: &Stream, input: Slice<'_>, bins: [u64; 6], counts: Slice<'_>) -> Result<()> {
    let device = stream.device();
    let items = if is_serial(device) { 4096 } else { 8 };
    let kernels = Program::new(device)
        .unfused()
        .alias("Input", input.element)
        .define("ITEMS", items)
        .define("FRACTION_BITS", FRACTION_BITS)
        .include("histogram.cu")
        .load(device)?;
    let blocks = kernels.blocks_for(input.len, items);
    let blocks = blocks.min(counting_blocks(stream, input.len));
    let arguments = [
        Pass::Read(input),
        Pass::Size(input.len),
        Pass::Bytes(bytemuck::bytes_of(&bins)),
        Pass::Write(counts),
    ];
    // SAFETY: the kernel reads that many elements, and its bins are below the length of `counts`.
    unsafe { kernels.launch(stream, "histogram", blocks, &arguments) }
}
