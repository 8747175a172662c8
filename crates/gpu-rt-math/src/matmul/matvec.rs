//! Launches `matvec.cu`, for a 16-bit matrix times one vector.
//!
//! A language model's decoding is a chain of these, each only microseconds long. The kernel applies
//! the whole epilogue, and starts fetching its matrix while the kernel before it still runs.

use gpu_rt::{Result, Stream};

use super::product::Product;
use crate::kernels::{MAX_BLOCKS, Pass, Program};
use crate::matrix::Strided;

/// These are the same as in the kernel.
const RUN: usize = 8;
const IN_FLIGHT: usize = 4;
/// One block takes a whole row. The libraries share a longer one between blocks.
const LONGEST_ROW: usize = 1 << 15;

/// A product as a matrix with contiguous rows, times a contiguous vector.
pub(super) struct Matvec<'a> {
    matrix: Strided<'a>,
    x: Strided<'a>,
    y: Strided<'a>,
    bias_stride: usize,
}

impl<'a> Matvec<'a> {
    /// Returns the form of a checked product that is not empty, if the kernel suits it.
    #[inline]
    pub(super) fn of(product: &Product<'a>) -> Option<Self> {
        let Product { a, b, c, .. } = *product;
        if a.slice.element.size() != 2 || c.layout.batch != 1 {
            return None;
        }
        // The bias has an element for each column of `c`.
        let (matrix, x, y, bias_stride) = match c.layout.shape() {
            (_, 1) => (a, b, c, 0),
            (1, _) => (b.transposed(), a.transposed(), c.transposed(), 1),
            _ => return None,
        };
        let (rows, len) = matrix.layout.shape();
        let is_contiguous = matrix.layout.is_row_major && x.slice.len == len;
        let has_whole_runs = len % RUN == 0 && matrix.layout.leading % RUN == 0;
        let is_aligned = [matrix, x]
            .iter()
            .all(|factor| factor.slice.is_aligned_to(2 * RUN));
        let suits = is_contiguous
            && has_whole_runs
            && is_aligned
            && len <= LONGEST_ROW
            && rows <= MAX_BLOCKS;
        suits.then_some(Self {
            matrix,
            x,
            y,
            bias_stride,
        })
    }

    pub(super) fn run(&self, stream: &Stream, product: &Product<'_>) -> Result<()> {
        let (device, Self { matrix, x, y, .. }) = (stream.device(), self);
        let kernels = Program::new(device)
            .programmatic()
            .alias("Input", x.slice.element)
            .alias("Target", y.slice.element)
            .define("Activation", format_args!("{:?}", product.activation))
            .include("matvec.cu")
            .load(device)?;
        let (rows, runs) = (matrix.layout.lines, matrix.layout.line_len / RUN);
        let group = runs
            .div_ceil(IN_FLIGHT)
            .next_power_of_two()
            .min(kernels.threads);
        let y_stride = if y.layout.is_row_major {
            y.layout.leading
        } else {
            1
        };
        #[rustfmt::skip]
        let shape = [rows, runs, matrix.layout.leading, y_stride, self.bias_stride, group.ilog2() as usize];
        let (shape, [alpha, beta]) = (shape.map(|size| size as u64), product.scales());
        let arguments = [
            Pass::Bytes(bytemuck::bytes_of(&shape)),
            Pass::Read(matrix.slice),
            Pass::Read(x.slice),
            match product.overwrites_c() {
                true => Pass::Overwrite(y.slice),
                false => Pass::Write(y.slice),
            },
            product.bias.map_or(Pass::Null, Pass::Read),
            Pass::Bytes(alpha.bytes()),
            Pass::Bytes(beta.bytes()),
        ];
        let blocks = (rows * group).div_ceil(kernels.threads);
        // SAFETY: the layouts fit their slices, and the rows and `x` are aligned runs. Every thread
        // waits for the kernel before, and until then only gives hints.
        unsafe { kernels.launch(stream, "matvec", blocks, &arguments) }
    }
}
