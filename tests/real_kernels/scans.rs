//! Scans, sorts and transforms along rows.

use gpu_rt::Launch;
use half::f16;

use crate::maths::linear;
use crate::rig::LLAMA;
use crate::rows::{COLS, LEN, ROWS, by_rows};

const SUMS: [&str; 2] = ["cumsum_kernel<float>", "cumsum_cub_kernel<float, 256>"];

fn descending(row: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..row.len()).collect();
    order.sort_by(|&a, &b| row[b].total_cmp(&row[a]));
    order.into_iter().map(|i| i as f64).collect()
}

fn running_sums(row: &[f64]) -> impl Iterator<Item = f64> {
    (1..=row.len()).map(|end| row[..end].iter().sum())
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn argmax() {
    let k = &LLAMA.compile("argmax.cu", &[]);
    let (x, out) = (
        k.rounded::<f32>(k.permutation(LEN).iter().map(|&i| i as f64 - 9e3)),
        k.output::<i32>(ROWS),
    );
    run!(k, "argmax_f32", by_rows(224, 0), x, out, COLS as i64);
    k.check(&out, x.chunks(COLS).map(|row| descending(row)[0]), 0.0);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn argsort() {
    let k = &LLAMA.compile("argsort.cu", &[]);
    let (x, out) = (
        k.rounded::<f32>(k.permutation(LEN).iter().map(|&i| i as f64 - 3e3)),
        k.output::<i32>(LEN),
    );
    run!(
        k,
        "k_argsort_f32_i32<GGML_SORT_ORDER_DESC>",
        by_rows(256, 2048),
        x,
        out,
        COLS as i32,
        2048
    );
    k.check(&out, x.chunks(COLS).flat_map(descending), 0.0);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn cumulative_sums() {
    let k = &LLAMA.compile("cumsum.cu", &SUMS);
    // Sums of these integers are exact in any order.
    let x = k.rounded::<f32>(k.bytes(LEN).iter().map(|&b| f64::from(b as i8)));
    let (cols, rows, one, out) = (COLS as i64, ROWS as i64, 1i64, k.output::<f32>(LEN));
    run!(
        k,
        SUMS[0],
        by_rows(96, 96 + 3 + 2),
        x,
        out,
        cols,
        rows,
        one,
        one,
        one,
        cols,
        0i64,
        0i64,
        one,
        cols,
        0i64,
        0i64
    );
    k.check(&out, x.chunks(COLS).flat_map(running_sums), 0.0);

    let out = k.output::<f32>(LEN);
    run!(
        k,
        SUMS[1],
        by_rows(256, 0),
        x,
        out,
        cols,
        rows,
        one,
        one,
        cols,
        0i64,
        0i64,
        cols,
        0i64,
        0i64
    );
    k.check(&out, x.chunks(COLS).flat_map(running_sums), 0.0);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn hadamard_transform() {
    let k = &LLAMA.compile("fwht.cu", &[]);
    let (x, out) = (
        k.random::<f16>(7 * 128, -1.0..1.0),
        k.output::<f32>(7 * 128),
    );
    run!(
        k,
        "fwht_cuda<128, __half>",
        Launch::new(2, (32, 4)),
        x,
        out,
        7i64,
        0.125f32
    );
    let entry = |i: u32| 0.125 * (-1f64).powi(((i / 128) & (i % 128)).count_ones() as i32);
    let matrix: Vec<f64> = (0..128 * 128).map(entry).collect();
    k.check(&out, linear(&x, &matrix, &[], 128), 1e-6);
}
