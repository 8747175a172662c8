//! Normalisations and softmaxes along rows.

use gpu_rt::Launch;
use half::{bf16, f16};

use crate::maths::{dot, softmax};
use crate::rig::{LLAMA, Null, QUANT, divisor};

pub const ROWS: usize = 6;
pub const COLS: usize = 1237;
pub const LEN: usize = ROWS * COLS;
/// Large enough that omitting it changes the result.
const EPS: f32 = 0.01;

pub fn by_rows(threads: u32, shared_floats: usize) -> Launch {
    Launch::new(ROWS as u32, threads).shared_bytes(4 * shared_floats)
}

fn over_rms(row: &[f64]) -> Vec<f64> {
    let rms = (dot(row, row) / row.len() as f64 + f64::from(EPS)).sqrt();
    row.iter().map(|x| x / rms).collect()
}

fn standardised(row: &[f64]) -> Vec<f64> {
    let mean = row.iter().sum::<f64>() / row.len() as f64;
    over_rms(&row.iter().map(|x| x - mean).collect::<Vec<_>>())
}

const NORMS: [&str; 4] = [
    "norm_f32<1024>",
    "group_norm_f32<1024>",
    "l2_norm_f32<32>",
    "rms_norm_f32<256, true, true>",
];

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn norms() {
    let k = &LLAMA.compile("norm.cu", &NORMS);
    let (x, cols, row) = (k.random::<f32>(LEN, -1.0..2.0), COLS as i32, COLS as i64);
    let out = k.output::<f32>(LEN);
    run!(
        k,
        NORMS[0],
        by_rows(1024, 64),
        x,
        out,
        cols,
        row,
        0i64,
        0i64,
        EPS
    );
    k.check(&out, x.chunks(COLS).flat_map(standardised), 1e-5);

    let (out, shape) = (k.output::<f32>(LEN), Launch::new(3, 1024).shared_bytes(256));
    run!(k, NORMS[1], shape, x, out, 2 * cols, LEN as i32, EPS);
    k.check(&out, x.chunks(2 * COLS).flat_map(standardised), 1e-5);

    let out = k.output::<f32>(LEN);
    run!(
        k,
        NORMS[2],
        by_rows(32, 0),
        x,
        out,
        cols,
        row,
        0i64,
        0i64,
        EPS
    );
    k.check(
        &out,
        x.chunks(COLS)
            .flat_map(|r| r.iter().map(|x| x / dot(r, r).sqrt())),
        1e-7,
    );

    // Three rows of gains and one of shifts are repeated over the input.
    let (gain, shift) = (
        k.random::<f32>(3 * COLS, 0.5..1.5),
        k.random::<f32>(COLS, -1.0..1.0),
    );
    let (out, width, one) = (k.output::<f32>(LEN), divisor(COLS as u32), divisor(1));
    run!(
        k,
        NORMS[3],
        by_rows(256, 32),
        x,
        out,
        cols,
        row,
        0i64,
        0i64,
        EPS,
        gain,
        row,
        0i64,
        0i64,
        width,
        divisor(3),
        one,
        one,
        shift,
        row,
        0i64,
        0i64,
        width,
        one,
        one,
        one,
        1f32
    );
    let normed = x.chunks(COLS).flat_map(over_rms).enumerate();
    k.check(
        &out,
        normed.map(|(i, x)| x * gain[i % gain.len()] + shift[i % COLS]),
        1e-5,
    );
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn masked_softmax_and_its_gradient() {
    let k = &LLAMA.compile("softmax.cu", &[]);
    // The exponentials overflow an f32 unless the maximum is subtracted.
    let (x, mask) = (
        k.random::<f32>(LEN, 190.0..200.0),
        k.random::<f16>(LEN, -4.0..0.0),
    );
    let (cols, rows, out) = (COLS as i64, ROWS as i64, k.output::<f32>(LEN));
    let sizes = [
        1,
        1,
        cols,
        rows,
        rows,
        cols,
        rows,
        1,
        1,
        2 * cols,
        0,
        0,
        1,
        1,
    ];
    let parameters: Vec<u8> = [
        bytemuck::bytes_of(&sizes),
        bytemuck::bytes_of(&[0.5f32, 0.0, 1.0, 1.0]),
    ]
    .concat();
    run!(
        k,
        "soft_max_f32<true, 0, 0, __half>",
        by_rows(256, 32 + COLS),
        x,
        mask,
        Null,
        out,
        parameters
    );
    let logits: Vec<f64> = (0..LEN).map(|i| x[i] * 0.5 + mask[i]).collect();
    let shares: Vec<f64> = logits
        .chunks(COLS)
        .flat_map(|row| softmax(row, None))
        .collect();
    // A logit near 100 is rounded by up to 4e-6, and no share reaches 0.05.
    k.check(&out, shares.clone(), 5e-7);

    let (y, dy, dx) = (
        k.rounded::<f32>(shares),
        k.random::<f32>(LEN, -1.0..1.0),
        k.output::<f32>(LEN),
    );
    run!(
        k,
        "soft_max_back_f32",
        by_rows(32, 0),
        dy,
        y,
        dx,
        COLS as i32,
        0.5f32
    );
    let through_jacobian = |i: usize| {
        let row = i / COLS * COLS..(i / COLS + 1) * COLS;
        row.map(|j| 0.5 * dy[j] * y[j] * (f64::from(i == j) - y[i]))
            .sum()
    };
    k.check(&dx, (0..LEN).map(through_jacobian), 1e-8);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn softmax_with_sinks() {
    let k = &QUANT.compile("ops/ops.cu", &[]);
    let (x, sinks, out) = (
        k.random::<bf16>(LEN, -4.0..4.0),
        k.random::<bf16>(2, 6.0..9.0),
        k.output::<bf16>(LEN),
    );
    run!(
        k,
        "softmax_with_sinks_kernel<__nv_bfloat16>",
        by_rows(160, 0),
        x,
        sinks,
        Null,
        out,
        1,
        2,
        3,
        COLS as i32,
        1f32
    );
    k.check(
        &out,
        x.chunks(COLS)
            .enumerate()
            .flat_map(|(i, row)| softmax(row, Some(sinks[i / 3]))),
        1e-8,
    );
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn cross_entropy() {
    let k = &LLAMA.compile("cross-entropy-loss.cu", &[]);
    let (x, labels) = (
        k.random::<f32>(LEN, -4.0..4.0),
        k.random::<f32>(LEN, 0.0..2.0 / COLS as f64),
    );
    let out = k.output::<f32>(ROWS);
    run!(
        k,
        "cross_entropy_loss_f32<true>",
        by_rows(32, COLS),
        x,
        labels,
        out,
        COLS as i32,
        ROWS as i32
    );
    let surprise = |row| {
        softmax(row, None)
            .iter()
            .map(|p| -p.ln())
            .collect::<Vec<_>>()
    };
    k.check(
        &out,
        x.chunks(COLS)
            .zip(labels.chunks(COLS))
            .map(|(x, p)| dot(&surprise(x), p) / ROWS as f64),
        1e-5,
    );
}
