//! Keeping the elements that flags pick.

use gpu_rt::{Error, Memory, MemoryMut, Result, Stream};

use super::scan::{tiled, tree_words};
use super::{Operation, check_holds};
use crate::during;
use crate::element::{Integer, Type};
use crate::kernels::Pass;
use crate::slice::{Slice, check_len};

/// Copies the elements of `input` whose flags are not zero to the start of `output`, in order, and
/// sets the one element of `count` to their number.
///
/// `output` must have room for all of `input`. The rest of it keeps its values.
///
/// ```
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let (x, flags) = (stream.upload(&[1.5, 2.5, 3.5])?, stream.upload(&[1_u8, 0, 1])?);
/// let (mut kept, mut count) = (stream.zeroed(3)?, stream.zeroed::<usize>(1)?);
/// gpu_rt_math::select(&stream, &x, &flags, &mut kept, &mut count)?;
/// let count = stream.download(&count)?[0];
/// assert_eq!(stream.download(kept.slice(..count)?)?, [1.5, 3.5]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub fn select<M: Memory>(
    stream: &Stream,
    input: M,
    flags: impl Memory<Element: Integer>,
    output: impl MemoryMut<Element = M::Element>,
    count: impl MemoryMut<Element: Integer>,
) -> Result<()> {
    during("select", || {
        let (len, room) = (input.as_view().len(), output.as_view().len());
        let (flags, count) = (Slice::new(&flags)?, Slice::new(&count)?);
        check_len("flags", flags.len, len, "as many as the input")?;
        check_len("count", count.len, 1, "it is one number")?;
        check_holds("the count", count.element, len)?;
        if room < len {
            let message = format!("the output has {room} elements, and the input has {len}");
            return Err(Error::invalid(message));
        }
        let (input, output) = (Slice::of_words(&input)?, Slice::of_words(&output)?);
        let size = size_of::<M::Element>();
        launch(stream, size, [input, flags, output, count])
    })
}

fn launch(
    stream: &Stream,
    item_size: usize,
    [input, flags, output, count]: [Slice<'_>; 4],
) -> Result<()> {
    let word_size = input.element.size().min(output.element.size());
    let place = Type::Unsigned(if flags.len >> 31 == 0 { 4 } else { 8 });
    let (program, tiles) = tiled(stream.device(), Operation::Sum, place, flags);
    let kernels = program
        .alias("Word", Type::Unsigned(word_size as u8))
        .define("WORDS", item_size / word_size)
        .alias("Count", count.element)
        .include("select.cu")
        .load(stream.device())?;
    // With no items, one block still sets the count.
    let tiles = tiles.max(1);
    let words = tree_words(stream, place, tiles)?;
    let arguments = [
        Pass::Read(input),
        Pass::Read(flags),
        Pass::Write(output),
        Pass::Overwrite(count),
        Pass::Size(flags.len),
        Pass::Write(words.slice()),
    ];
    // SAFETY: the input and the output have at least an item for each flag, and their words are
    // aligned. There is a block and a node for each tile.
    unsafe { kernels.launch(stream, "select_flagged", tiles, &arguments) }
}
