//! A layer of a neural network, `relu(x * weights + bias)`, on a batch of matrices.
//!
//! `gpu-rt-math` runs it through cuBLAS, hipBLAS or the `gemm` crate, first once and then in a graph.
//! Set GPU_RT_DEVICE to choose the device.

#![forbid(unsafe_code)]

use std::error::Error;
use std::process::ExitCode;

use gpu_rt::{Buffer, Device, Stream};
use gpu_rt_math::{Activation, Matmul, Matrix};

const BATCH: usize = 12;
/// Each matrix of `x` is `M` by `K`, and the weights are `K` by `N`.
const M: usize = 70;
const K: usize = 90;
const N: usize = 50;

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
    let stream = device.stream()?;
    println!("device: {device} ({})", device.name());

    let [host_x, host_weights, host_bias] = [BATCH * M * K, K * N, N].map(small_numbers);
    let (weights, bias) = (stream.upload(&host_weights)?, stream.upload(&host_bias)?);
    let (mut x, mut y) = (stream.upload(&host_x)?, stream.zeroed(BATCH * M * N)?);

    let layer = |stream: &Stream, x: &Buffer<f32>, y: &mut Buffer<f32>| {
        Matmul::new().bias(&bias).activation(Activation::Relu).run(
            stream,
            Matrix::new(x, M, K).batched(BATCH, M * K),
            // The whole batch shares this matrix.
            Matrix::new(&weights, K, N),
            Matrix::new(y, M, N).batched(BATCH, M * N),
        )
    };
    let check = |what: &str, x: &[f32], y: Vec<f32>| {
        if y != reference(x, &host_weights, &host_bias) {
            return Err(format!("{what} differs from plain Rust"));
        }
        println!("{what}: all {} elements match plain Rust", y.len());
        Ok(())
    };

    layer(&stream, &x, &mut y)?;
    check("the product", &host_x, stream.download(&y)?)?;

    // Each replay reads what `x` holds at that time.
    let graph = stream.capture(|stream| layer(stream, &x, &mut y))?;
    for replay in 1..=3 {
        let host_x = small_numbers(x.len());
        stream.copy(&host_x, &mut x)?;
        stream.replay(&graph)?;
        check(&format!("replay {replay}"), &host_x, stream.download(&y)?)?;
    }
    Ok(())
}

/// Returns small random integers, whose products sum exactly in any order.
fn small_numbers(len: usize) -> Vec<f32> {
    (0..len).map(|_| fastrand::i8(-8..=8).into()).collect()
}

/// Computes the layer on the host.
fn reference(x: &[f32], weights: &[f32], bias: &[f32]) -> Vec<f32> {
    let element = |index: usize| {
        let (row, column) = (index / N, index % N);
        let terms = (0..K).map(|step| x[row * K + step] * weights[step * N + column]);
        (terms.sum::<f32>() + bias[column]).max(0.0)
    };
    (0..BATCH * M * N).map(element).collect()
}
