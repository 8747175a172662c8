//! Launches `epilogue.cu`, to finish a product or to copy a factor.

use gpu_rt::{Result, Stream};
use num_complex::Complex;

use super::Activation;
use super::product::Product;
use crate::element::Type;
use crate::kernels::{Pass, Program, is_serial};
use crate::matrix::{Layout, Strided};
use crate::slice::Scratch;

/// A temporary batch of matrices with no gaps.
pub(super) struct Packed {
    memory: Scratch,
    layout: Layout,
}

impl Packed {
    /// Allocates matrices of the same shape and order as `layout`.
    pub(super) fn new(stream: &Stream, mut layout: Layout, element: Type) -> Result<Self> {
        // A matrix that repeats is stored once, and its stride of 0 repeats it again.
        let repeats = layout.batch_stride == 0;
        layout.batch = if repeats { 1 } else { layout.batch };
        let memory = Scratch::new(stream, element, layout.len())?;
        let mut layout = layout.packed();
        layout.batch_stride *= usize::from(!repeats);
        Ok(Self { memory, layout })
    }

    /// Copies a factor, and applies its conjugation.
    pub(super) fn copy_of(stream: &Stream, factor: Strided<'_>, element: Type) -> Result<Self> {
        let copy = Self::new(stream, factor.layout, element)?;
        let onto_copy = Product {
            a: factor,
            b: factor,
            c: copy.strided(),
            alpha: Complex::ONE,
            beta: Complex::ZERO,
            bias: None,
            activation: Activation::None,
            allows_tf32: false,
            allows_flush_to_zero: false,
        };
        finish(stream, Some(factor), &onto_copy)?;
        Ok(copy)
    }

    pub(super) fn strided(&self) -> Strided<'_> {
        let (slice, layout) = (self.memory.slice(), self.layout);
        Strided { slice, layout }
    }
}

/// Queues a checked product with `sums`, or else zeros, in the place of `alpha * a * b`. `sums` has
/// the shape and order of `c`.
pub(super) fn finish(
    stream: &Stream,
    sums: Option<Strided<'_>>,
    product: &Product<'_>,
) -> Result<()> {
    let (device, c) = (stream.device(), product.c);
    let source = sums.unwrap_or(c);
    let run = if is_serial(device) { 1024 } else { 1 };
    let kernels = Program::new(device)
        .alias("Source", source.slice.element)
        .alias("Target", c.slice.element)
        .alias("Value", c.slice.element.computed())
        .define("Activation", format_args!("{:?}", product.activation))
        .define("CONJUGATE", u8::from(source.layout.is_conjugate))
        .define("RUN", run)
        .include("epilogue.cu")
        .load(device)?;
    let (from, to) = (source.layout, c.layout);
    #[rustfmt::skip]
    let shape = [
        to.batch, to.lines, to.line_len,
        from.leading, from.batch_stride, to.leading, to.batch_stride,
        usize::from(!to.is_row_major),
    ];
    let (shape, [_, beta]) = (shape.map(|size| size as u64), product.scales());
    let arguments = [
        Pass::Bytes(bytemuck::bytes_of(&shape)),
        sums.map_or(Pass::Null, |sums| Pass::Read(sums.slice)),
        match product.overwrites_c() {
            true => Pass::Overwrite(c.slice),
            false => Pass::Write(c.slice),
        },
        product.bias.map_or(Pass::Null, Pass::Read),
        Pass::Bytes(beta.bytes()),
    ];
    let blocks = kernels.blocks_for(to.batch * to.lines * to.line_len.div_ceil(run), 4);
    // SAFETY: both layouts fit their slices, the matrices of `c` are disjoint, and the bias has an
    // element for each column.
    unsafe { kernels.launch(stream, "epilogue", blocks, &arguments) }
}
