//! Running sums, minima and maxima.

use gpu_rt::{Device, Memory, MemoryMut, Result, Stream};

use super::Operation;
use crate::during;
use crate::element::{Number, Type};
use crate::kernels::{Pass, Program, is_serial};
use crate::slice::{Scratch, Slice, check_len};

/// Sets each element of `output` to the result of `operation` on `input` up to and including that
/// index.
///
/// The output may be of a wider type, as for [`sum`](crate::sum), and sums are as accurate and as
/// repeatable as there.
///
/// ```
/// # use gpu_rt_math::{Operation, exclusive_scan, inclusive_scan};
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let (x, mut y) = (stream.upload(&[3, 1, 4, 1])?, stream.zeroed::<i32>(4)?);
/// inclusive_scan(&stream, Operation::Max, &x, &mut y)?;
/// assert_eq!(stream.download(&y)?, [3, 3, 4, 4]);
/// exclusive_scan(&stream, Operation::Sum, &x, &mut y)?;
/// assert_eq!(stream.download(&y)?, [0, 3, 4, 8]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub fn inclusive_scan<T: Number>(
    stream: &Stream,
    operation: Operation,
    input: impl Memory<Element = T>,
    output: impl MemoryMut<Element: Number + From<T>>,
) -> Result<()> {
    during("inclusive_scan", || {
        let (input, output) = (Slice::new(&input)?, Slice::new(&output)?);
        scan(stream, operation, true, input, output)
    })
}

/// Like [`inclusive_scan`], but leaves out the element at the index itself.
///
/// So the first result is 0 for a sum. For a minimum it is infinity or the greatest integer, and for
/// a maximum the opposite.
pub fn exclusive_scan<T: Number>(
    stream: &Stream,
    operation: Operation,
    input: impl Memory<Element = T>,
    output: impl MemoryMut<Element: Number + From<T>>,
) -> Result<()> {
    during("exclusive_scan", || {
        let (input, output) = (Slice::new(&input)?, Slice::new(&output)?);
        scan(stream, operation, false, input, output)
    })
}

fn scan(
    stream: &Stream,
    operation: Operation,
    is_inclusive: bool,
    input: Slice<'_>,
    output: Slice<'_>,
) -> Result<()> {
    check_len("the output", output.len, input.len, "as many as the input")?;
    if input.len == 0 {
        return Ok(());
    }
    let (device, value) = (stream.device(), operation.value_type(output.element));
    let (program, tiles) = tiled(device, operation, value, input);
    let kernels = program
        .alias("Output", output.element)
        .define("IS_INCLUSIVE", is_inclusive)
        .include("scan.cu")
        .load(device)?;
    let words = tree_words(stream, value, tiles)?;
    let arguments = [
        Pass::Read(input),
        Pass::Overwrite(output),
        Pass::Size(input.len),
        Pass::Write(words.slice()),
    ];
    // SAFETY: both slices have that length, and there is a block and a node for each tile.
    unsafe { kernels.launch(stream, "scan", tiles, &arguments) }
}

/// Starts a program with what `scan.cuh` asks for. Also returns the number of tiles in `input`.
pub(super) fn tiled(
    device: &Device,
    operation: Operation,
    value: Type,
    input: Slice<'_>,
) -> (Program, usize) {
    let (vector, rounds) = match is_serial(device) {
        true => (16, 256),
        false => (4, 32 / value.size().max(4)),
    };
    let program = operation
        .define(Program::new(device), value)
        .alias("Input", input.element)
        .define("VECTOR", vector)
        .define("ROUNDS", rounds);
    let tiles = input.len.div_ceil(program.threads * vector * rounds);
    (program, tiles)
}

/// Allocates the counter of tiles, and the nodes of every level of `scan.cuh`'s tree.
pub(super) fn tree_words(stream: &Stream, value: Type, tiles: usize) -> Result<Scratch> {
    let nodes = tiles + tiles / 31;
    Scratch::zeroed(stream, Type::WORD, 1 + nodes * value.size().div_ceil(4))
}
