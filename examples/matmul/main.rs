//! A strided, batched matrix product on `gpu-rt` buffers, through cuBLAS, hipBLAS or a plain loop.
//! It runs once by itself, and then with a kernel in a graph. Set GPU_RT_DEVICE to choose the
//! device.

mod blas;

use std::error::Error;
use std::process::ExitCode;

use blas::{Blas, Shape, Strides};
use gpu_rt::{Device, Launch};

const SHAPE: Shape = Shape {
    batch: 12,
    m: 70,
    n: 50,
    k: 90,
};
/// Matrices of `a` and `c` have gaps between them, and the whole batch shares one `b`.
const STRIDES: Strides = [70 * 90 + 20, 0, 70 * 50 + 12];
/// The value that the gaps in `c` must keep. It is positive, so `relu` leaves it unchanged.
const UNTOUCHED: f32 = 0.5;

const RELU: &str = r#"
extern "C" __global__ void relu(float *x, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = fmaxf(x[i], 0);
}"#;

pub(crate) fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let device = Device::any()?;
    let (stream, other) = (device.stream()?, device.stream()?);
    let relu = device.compile(RELU)?.kernel::<(*mut f32, u32)>("relu")?;
    let blas = Blas::new(&stream)?;
    println!(
        "device: {device} ({}), through {}",
        device.name(),
        blas.name()
    );

    let [batch, n, k] = [SHAPE.batch, SHAPE.n, SHAPE.k].map(usize::from);
    let host_a = small_numbers(batch * STRIDES[0]);
    let host_b = small_numbers(k * n);
    let len = batch * STRIDES[2];
    // The uploads are on another stream. The product waits for them without an explicit event.
    let (mut a, b) = (other.upload(&host_a)?, other.upload(&host_b)?);
    let mut c = other.upload(&vec![UNTOUCHED; len])?;
    blas.multiply(&stream, SHAPE, STRIDES, [a.view(), b.view()], c.view_mut())?;
    compare(
        "the product",
        &other.download(&c)?,
        reference(&host_a, &host_b),
    )?;

    let (layer, ()) = stream.capture_returning(|s| -> Result<(), Box<dyn Error>> {
        blas.multiply(s, SHAPE, STRIDES, [a.view(), b.view()], c.view_mut())?;
        // SAFETY: the kernel touches only the `len` elements of c.
        unsafe { s.launch(&relu, Launch::over(len), (&mut c, len as u32))? };
        Ok(())
    })?;
    // The graph keeps the library's handle.
    drop(blas);
    for replay in 1..=3 {
        let host_a = small_numbers(a.len());
        other.copy(&host_a, &mut a)?;
        stream.replay(&layer)?;
        let expected = reference(&host_a, &host_b).map(|sum| sum.max(0.0));
        compare(&format!("replay {replay}"), &other.download(&c)?, expected)?;
    }
    Ok(())
}

/// Returns small random integers, whose products sum exactly in any order.
fn small_numbers(len: usize) -> Vec<f32> {
    (0..len).map(|_| fastrand::i8(-8..=8).into()).collect()
}

/// Computes the expected contents of `c`, gaps included, on the host.
fn reference(a: &[f32], b: &[f32]) -> impl Iterator<Item = f32> {
    let [batch, m, n, k] = [SHAPE.batch, SHAPE.m, SHAPE.n, SHAPE.k].map(usize::from);
    (0..batch * STRIDES[2]).map(move |index| {
        let (matrix, offset) = (index / STRIDES[2], index % STRIDES[2]);
        let (row, column) = (offset / n, offset % n);
        let term = |step| a[matrix * STRIDES[0] + row * k + step] * b[step * n + column];
        if row < m {
            (0..k).map(term).sum()
        } else {
            UNTOUCHED
        }
    })
}

fn compare(what: &str, found: &[f32], expected: impl Iterator<Item = f32>) -> Result<(), String> {
    match found
        .iter()
        .zip(expected)
        .position(|(&found, expected)| found != expected)
    {
        None => {
            println!("{what}: all {} elements match plain Rust", found.len());
            Ok(())
        }
        Some(index) => Err(format!("{what} differs from plain Rust at element {index}")),
    }
}
