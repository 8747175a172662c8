//! Picks the library for a transform, and does with kernels what the libraries leave out.
//!
//! Every slice here is of real numbers, so a complex number is two elements.

use gpu_rt::{BackendKind, Device, Result, Stream};

use crate::element::{Scalar, Type};
use crate::kernels::{Kernels, Pass, Program, is_serial};
use crate::slice::{Scratch, Slice};
use crate::vendor::left_out;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Forward,
    Inverse,
    ForwardReal,
    InverseReal,
}

/// An unscaled transform that is not empty.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Transform {
    pub(super) kind: Kind,
    pub(super) shape: [usize; 3],
    pub(super) batch: usize,
    pub(super) is_double: bool,
}

impl Transform {
    /// Returns the length of the last axis of the complex data.
    pub(super) fn complex_columns(&self) -> usize {
        match self.kind {
            Kind::Forward | Kind::Inverse => self.shape[2],
            Kind::ForwardReal | Kind::InverseReal => self.shape[2] / 2 + 1,
        }
    }
}

/// Queues `transform` times `factor`, on slices of its lengths. With no `input` it is in place.
#[inline]
pub(super) fn run(
    stream: &Stream,
    transform: Transform,
    mut factor: f64,
    input: Option<Slice<'_>>,
    output: Slice<'_>,
) -> Result<()> {
    let source = input.unwrap_or(output);
    let is_real = matches!(transform.kind, Kind::ForwardReal | Kind::InverseReal);
    if is_real && transform.shape[..2] != [1, 1] && stream.device().backend() == BackendKind::Hip {
        return through_complex(stream, transform, factor, source, output);
    }
    // The GPUs' libraries need even real data to be aligned as a complex number is.
    let is_aligned = |slice: Slice<'_>| slice.is_aligned_to(2 * slice.element.size());
    let input_copy = if transform.kind == Kind::InverseReal {
        Some(hermitian_copy(
            stream,
            transform,
            source,
            std::mem::replace(&mut factor, 1.0),
        )?)
    } else if !is_aligned(source) || may_overwrite(transform.kind, &source) {
        Some(Scratch::copy_of(stream, source)?)
    } else {
        None
    };
    let output_copy =
        (!is_aligned(output)).then(|| Scratch::new(stream, output.element, output.len));
    let output_copy = output_copy.transpose()?;
    let input = input_copy.as_ref().map(Scratch::slice).or(input);
    let unscaled = output_copy.as_ref().map_or(output, Scratch::slice);

    match stream.device().backend() {
        #[cfg(feature = "cufft")]
        BackendKind::Cuda => super::gpu::on_cuda(stream, transform, input, unscaled)?,
        #[cfg(feature = "hipfft")]
        BackendKind::Hip => super::gpu::on_hip(stream, transform, input, unscaled)?,
        #[cfg(feature = "rustfft")]
        BackendKind::Cpu => super::cpu::run(stream, transform, input, unscaled)?,
        _ => return Err(left_out(stream.device(), "fft")),
    }
    match output_copy.is_some() {
        true => scale(stream, Some(unscaled), output, factor),
        false if factor != 1.0 => scale(stream, None, output, factor),
        false => Ok(()),
    }
}

/// Queues a real transform as a complex one.
///
/// Before ROCm 10.1, rocFFT's plans of several dimensions share tables by a key that leaves out what a
/// real transform needs. So such a transform can be wrong while another plan exists.
fn through_complex(
    stream: &Stream,
    transform: Transform,
    factor: f64,
    input: Slice<'_>,
    output: Slice<'_>,
) -> Result<()> {
    let (kernels, ..) = kernels(stream.device(), output.element)?;
    let [planes, rows, len] = transform.shape;
    let lines = transform.batch * planes * rows;
    let resize = |source: Slice<'_>,
                  from: [usize; 2],
                  target: Slice<'_>,
                  to: [usize; 2],
                  doubled_end,
                  factor: f64| {
        let blocks = kernels.blocks_for(lines * to[0], 4);
        let [from, to] = [from, to].map(|line| line.map(|count| count as u64));
        let factor = Scalar::of_type(output.element, factor.into());
        let arguments = [
            Pass::Read(source),
            Pass::Bytes(bytemuck::bytes_of(&from)),
            Pass::Overwrite(target),
            Pass::Bytes(bytemuck::bytes_of(&to)),
            Pass::Size(lines),
            Pass::Size(doubled_end),
            Pass::Bytes(factor.bytes()),
        ];
        // SAFETY: each slice holds that many lines of the form that is passed with it.
        unsafe { kernels.launch(stream, "fft_resize", blocks, &arguments) }
    };
    let (real, half, whole) = ([len, 1], [transform.complex_columns(), 2], [len, 2]);
    // A real signal is the real part of the inverse of its positive frequencies, counted twice.
    let (kind, from, to, doubled_end) = match transform.kind {
        Kind::ForwardReal => (Kind::Forward, real, half, 0),
        _ => (Kind::Inverse, half, real, len.div_ceil(2)),
    };
    let data = Scratch::new(stream, output.element, 2 * lines * len)?;
    resize(input, from, data.slice(), whole, doubled_end, 1.0)?;
    run(
        stream,
        Transform { kind, ..transform },
        1.0,
        None,
        data.slice(),
    )?;
    resize(data.slice(), whole, output, to, 0, factor)
}

/// Returns whether the library may use a transform's input as scratch. It then gets a copy.
#[inline]
fn may_overwrite(kind: Kind, input: &Slice<'_>) -> bool {
    kind == Kind::InverseReal
        || kind == Kind::ForwardReal && input.bytes.device().backend() == BackendKind::Hip
}

/// Returns the accesses of a library's transform to its input and its output.
#[inline]
pub(super) fn accesses<'a>(
    kind: Kind,
    input: &'a Option<Slice<'_>>,
    output: &'a Slice<'_>,
) -> [gpu_rt::Access<'a>; 2] {
    match input {
        None => [output.written(), output.written()],
        Some(input) if may_overwrite(kind, input) => [input.written(), output.overwritten()],
        Some(input) => [input.read(), output.overwritten()],
    }
}

/// Returns the kernels of `fft.cu`, with their `ITEMS` and `RUN`.
fn kernels(device: &Device, real: Type) -> Result<(Kernels, usize, usize)> {
    let (items, run) = if is_serial(device) {
        (8192, 1024)
    } else {
        (8, 1)
    };
    let program = Program::new(device)
        .alias("Real", real)
        .define("ITEMS", items)
        .define("RUN", run);
    Ok((program.include("fft.cu").load(device)?, items, run))
}

/// Sets `target` to `source`, or else to itself, times `factor`.
fn scale(stream: &Stream, source: Option<Slice<'_>>, target: Slice<'_>, factor: f64) -> Result<()> {
    let (kernels, items, _) = kernels(stream.device(), target.element)?;
    let factor = Scalar::of_type(target.element, factor.into());
    let arguments = [
        source.map_or(Pass::Null, Pass::Read),
        source.map_or(Pass::Write(target), |_| Pass::Overwrite(target)),
        Pass::Size(target.len),
        Pass::Bytes(factor.bytes()),
    ];
    let blocks = kernels.blocks_for(target.len, items);
    // SAFETY: both slices have that length.
    unsafe { kernels.launch(stream, "fft_scale", blocks, &arguments) }
}

fn hermitian_copy(
    stream: &Stream,
    transform: Transform,
    spectra: Slice<'_>,
    factor: f64,
) -> Result<Scratch> {
    let (kernels, _, run) = kernels(stream.device(), spectra.element)?;
    let copy = Scratch::new(stream, spectra.element, spectra.len)?;
    let ([planes, rows, real_columns], columns) = (transform.shape, transform.complex_columns());
    let shape = [transform.batch, planes, rows, columns, real_columns].map(|len| len as u64);
    let factor = Scalar::of_type(spectra.element, factor.into());
    let arguments = [
        Pass::Read(spectra),
        Pass::Overwrite(copy.slice()),
        Pass::Bytes(bytemuck::bytes_of(&shape)),
        Pass::Bytes(factor.bytes()),
    ];
    let blocks = kernels.blocks_for(transform.batch * planes * rows * columns.div_ceil(run), 4);
    // SAFETY: both slices hold spectra of that shape.
    unsafe { kernels.launch(stream, "fft_hermitian", blocks, &arguments)? };
    Ok(copy)
}
