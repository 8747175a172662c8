//! Stable sorts.

use gpu_rt::{Memory, MemoryMut, Result, Stream};

use super::check_holds;
use super::custom::fill_with_indices;
use crate::during;
use crate::element::{Integer, Number, Type};
use crate::kernels::{Pass, Program, is_serial};
use crate::slice::{Scratch, Slice, check_len};

/// The number of values that a byte of a key can have.
const DIGITS: usize = 256;

/// The direction of a sort.
///
/// In both, equal keys keep their order. The two zeros of a float are equal. All NaNs are equal too,
/// and greater than any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least first, and NaNs last.
    Ascending,
    /// NaNs first, and then the greatest.
    Descending,
}

/// Sorts `keys` in place. It takes as much temporary memory again.
///
/// ```
/// # use gpu_rt_math::{Order, sort};
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let mut x = stream.upload(&[2.5, -1.0, 0.5])?;
/// sort(&stream, &mut x, Order::Ascending)?;
/// assert_eq!(stream.download(&x)?, [-1.0, 0.5, 2.5]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub fn sort(stream: &Stream, keys: impl MemoryMut<Element: Number>, order: Order) -> Result<()> {
    during("sort", || {
        radix_sort(stream, Slice::new(&keys)?, None, order)
    })
}

/// Sorts `keys` in place, and moves each of `values` with its key.
pub fn sort_by_key(
    stream: &Stream,
    keys: impl MemoryMut<Element: Number>,
    values: impl MemoryMut,
    order: Order,
) -> Result<()> {
    during("sort_by_key", || {
        let (keys, len) = (Slice::new(&keys)?, values.as_view().len());
        check_len("values", len, keys.len, "one for each key")?;
        radix_sort(stream, keys, Some(Slice::of_words(&values)?), order)
    })
}

/// Sets `indices` to the positions of `keys` in sorted order.
pub fn argsort(
    stream: &Stream,
    keys: impl Memory<Element: Number>,
    indices: impl MemoryMut<Element: Integer>,
    order: Order,
) -> Result<()> {
    during("argsort", || {
        let (keys, output) = (Slice::new(&keys)?, Slice::new(&indices)?);
        check_len("indices", output.len, keys.len, "one for each key")?;
        check_holds("an index", output.element, keys.len.saturating_sub(1))?;
        let keys = Scratch::copy_of(stream, keys)?;
        fill_with_indices(stream, output)?;
        radix_sort(stream, keys.slice(), Some(output), order)
    })
}

/// Sorts keys in place. `values` must have the same number of integer words for each key.
fn radix_sort(
    stream: &Stream,
    keys: Slice<'_>,
    values: Option<Slice<'_>>,
    order: Order,
) -> Result<()> {
    if keys.len == 0 {
        return Ok(());
    }
    let (device, passes) = (stream.device(), keys.element.size());
    let word = values.map_or(Type::BYTE, |values| values.element);
    // A tile must fit in shared memory, and a thread's share of it in registers.
    let items = match (is_serial(device), passes.max(word.size()), values) {
        (true, ..) => 4096,
        (_, 8, _) => 14,
        (_, _, Some(_)) => 20,
        _ => 28,
    };
    let infinity: u64 = match keys.element {
        Type::F16 => 0x7c00,
        Type::Bf16 => 0x7f80,
        Type::F32 => f32::INFINITY.to_bits().into(),
        Type::F64 => f64::INFINITY.to_bits(),
        _ => 0,
    };
    let kernels = Program::new(device)
        .alias("Key", Type::Unsigned(passes as u8))
        .define("INFINITY_BITS", format_args!("{infinity}u"))
        .alias("Word", word)
        .define("WORDS", values.map_or(0, |values| values.len / keys.len))
        .define("ITEMS", items)
        .include("sort.cu")
        .load(device)?;
    let sign = u64::from(matches!(keys.element, Type::Signed(_))) << (8 * passes - 1);
    let flipped = match order {
        Order::Ascending => sign.to_ne_bytes(),
        Order::Descending => (!sign).to_ne_bytes(),
    };

    // The passes go back and forth, and the last must write the caller's memory. Another thread's
    // graph may change the keys between two of them, and a pass then leaves gaps. So the spares start
    // with values.
    let spare = |own: Slice<'_>| match passes {
        1 => Scratch::copy_of(stream, own),
        _ => Scratch::zeroed(stream, own.element, own.len),
    };
    let (spare_keys, spare_values) = (spare(keys)?, values.map(spare).transpose()?);
    let spare = (
        spare_keys.slice(),
        spare_values.as_ref().map(Scratch::slice),
    );
    let tiles = keys.len.div_ceil(kernels.threads * items);
    let words = Scratch::zeroed(stream, Type::WORD, (passes + 1 + tiles) * DIGITS)?;
    let (len, flipped) = (Pass::Size(keys.len), Pass::Bytes(&flipped));
    let words = Pass::Write(words.slice());

    let blocks = tiles.min(counting_blocks(stream, keys.len));
    // SAFETY: the kernel reads that many keys, and adds to the first `passes * DIGITS` words.
    unsafe {
        kernels.launch(
            stream,
            "sort_count",
            blocks,
            &[Pass::Read(keys), len, flipped, words],
        )?
    };
    for pass in 0..passes {
        let (from, to) = match (passes - pass) % 2 {
            0 => ((keys, values), spare),
            _ => (spare, (keys, values)),
        };
        let arguments = [
            Pass::Read(from.0),
            Pass::Overwrite(to.0),
            from.1.map_or(Pass::Null, Pass::Read),
            to.1.map_or(Pass::Null, Pass::Overwrite),
            len,
            flipped,
            Pass::Size(pass),
            words,
        ];
        // SAFETY: there is a block and a row of words for each tile. The kernel checks each place
        // that it writes.
        unsafe { kernels.launch(stream, "sort_pass", tiles, &arguments)? };
    }
    Ok(())
}

/// Returns how many blocks should count `len` items, each in 32-bit counters of its own.
pub(super) fn counting_blocks(stream: &Stream, len: usize) -> usize {
    let multiprocessors = stream.device().properties().multiprocessor_count as usize;
    (8 * multiprocessors).max(len.div_ceil(1 << 31))
}
