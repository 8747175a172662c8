//! Matrix products, mostly with quantised weights.

use gpu_rt::Launch;
use half::{bf16, f16};

use crate::maths::{
    Format, e2m1, e4m3, e4m3_codes, e8m0, iq4_nl, linear, q4_k, q8_0, q8_1, quantised,
};
use crate::rig::{LLAMA, Null, Number, QUANT, Rig, divisor};

/// Bounds the rounding in an f32 sum of several hundred products, each near 1 or below.
const SUM: f64 = 5e-5;

fn gemv<T: Number>(k: &Rig, name: &str, threads: u32, batch: usize) {
    let [weights, x, bias] = [13 * 778, batch * 778, 13].map(|len| k.random::<T>(len, -1.0..1.0));
    let out = k.output::<T>(batch * 13);
    run!(
        k,
        name,
        Launch::new(13, threads),
        weights,
        x,
        bias,
        out,
        13,
        778,
        true
    );
    k.check(&out, linear(&x, &weights, &bias, 778), SUM);
}

fn mxfp4<T: Number>(k: &Rig, name: &str, shape: Launch, [m, n, depth]: [usize; 3]) {
    let [x, bias] = [m * depth, n].map(|len| k.random::<T>(len, -1.0..1.0));
    let (codes, scales) = (
        k.bytes(n * depth / 2),
        k.random::<u8>(n * depth / 32, 121.0..126.0),
    );
    let out = k.output::<T>(m * n);
    run!(
        k,
        name,
        shape,
        x,
        k.tensor(&codes),
        scales,
        bias,
        out,
        m as i32,
        n as i32,
        depth as i32,
        true
    );
    let codes = codes.iter().flat_map(|b| [b & 15, b >> 4]).enumerate();
    let weights: Vec<f64> = codes
        .map(|(i, q)| e2m1(q) * e8m0(scales[i / 32] as u8))
        .collect();
    k.check(&out, linear(&x, &weights, &bias, depth), SUM);
}

/// Multiplies 13 quantised rows by a Q8_1 vector, with `__dp4a`.
fn ggml(k: &Rig, name: &str, format: Format, block: u32) {
    let ((weight_bytes, weights), (x_bytes, x)) =
        (quantised(k, format, 13 * 1280), quantised(k, q8_1, 1280));
    let (out, no_fusion, one) = (k.output::<f32>(13), vec![0u8; 80], divisor(1));
    run!(
        k,
        name,
        Launch::new(13, (32, 4)),
        k.tensor(&weight_bytes),
        k.tensor(&x_bytes),
        Null,
        no_fusion,
        out,
        1280u32,
        one,
        1280 / block,
        40u32,
        13u32,
        one,
        0u32,
        0u32,
        0u32,
        one,
        0u32,
        0u32,
        0u32,
        0u32
    );
    k.check(&out, linear(&x, &weights, &[], 1280), SUM);
}

const GGML: [&str; 3] = [
    "mul_mat_vec_q<GGML_TYPE_Q8_0, 1, false>",
    "mul_mat_vec_q<GGML_TYPE_IQ4_NL, 1, false>",
    "mul_mat_vec_q<GGML_TYPE_Q4_K, 1, false>",
];

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn batched_gemv() {
    let k = &QUANT.compile("gemv/gemv.cu", &[]);
    gemv::<f16>(k, "gemv_kernel_batched<__half, __half2, 128, 3>", 128, 3);
    gemv::<bf16>(
        k,
        "gemv_kernel_batched<__nv_bfloat16, __nv_bfloat162, 32, 1>",
        32,
        1,
    );
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn ggml_vectors() {
    let k = &LLAMA.compile("mmvq.cu", &GGML);
    ggml(k, GGML[0], q8_0, 32);
    ggml(k, GGML[1], iq4_nl, 32);
    ggml(k, GGML[2], q4_k, 256);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn mxfp4_vectors() {
    let k = &QUANT.compile("mxfp4/mxfp4_gemm.cu", &[]);
    mxfp4::<f16>(
        k,
        "mxfp4_gemm::mxfp4_vecmat<__half>",
        Launch::new((4, 3), 256),
        [3, 13, 37 * 32],
    );
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn mxfp4_with_wmma() {
    let k = &QUANT.compile("mxfp4/mxfp4_gemm_wmma.cu", &[]);
    let shape = Launch::new((2, 2), 256).shared_bytes(24 << 10);
    mxfp4::<f16>(
        k,
        "mxfp4_wmma::mxfp4_matmul_wmma_kernel<__half>",
        shape,
        [71, 83, 160],
    );
    mxfp4::<bf16>(
        k,
        "mxfp4_wmma::mxfp4_matmul_wmma_kernel<__nv_bfloat16>",
        shape,
        [71, 83, 160],
    );
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn fp8_tiles() {
    let k = &QUANT.compile("blockwise_fp8/blockwise_fp8_gemm.cu", &[]);
    // Each 16 by 64 block of the weights has a scale.
    let (x, codes) = (
        k.random::<f16>(37 * 151, -1.0..1.0),
        e4m3_codes(k, 45 * 151),
    );
    let (scales, out) = (
        k.random::<f32>(3 * 3, 0.001..0.003),
        k.output::<f16>(37 * 45),
    );
    run!(
        k,
        "fp8_gemm::fp8_matmul_tiled<__half, 32, 32, 32>",
        Launch::new((2, 2), (32, 32)),
        x,
        k.tensor(&codes),
        scales,
        out,
        37,
        45,
        151,
        3,
        16,
        64
    );
    let weight = |i: usize| e4m3(codes[i]) * scales[i / 151 / 16 * 3 + i % 151 / 64];
    k.check(
        &out,
        linear(
            &x,
            &(0..codes.len()).map(weight).collect::<Vec<_>>(),
            &[],
            151,
        ),
        SUM,
    );
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn affine_four_bits() {
    let k = &QUANT.compile("afq/afq_gemm.cu", &[]);
    let (x, bytes) = (k.random::<bf16>(3 * 448, -1.0..1.0), k.bytes(13 * 448 / 2));
    let (scales, offsets) = (
        k.random::<bf16>(13 * 7, 0.05..0.125),
        k.random::<bf16>(13 * 7, -1.0..-0.5),
    );
    let words: Vec<u32> = bytes
        .chunks(4)
        .map(|b| u32::from_le_bytes(b.try_into().unwrap()))
        .collect();
    let out = k.output::<bf16>(3 * 13);
    run!(
        k,
        "afq_qmv_kernel<__nv_bfloat16, 4, 64>",
        Launch::new(5, 256),
        x,
        k.tensor(&words),
        scales,
        offsets,
        out,
        3,
        13,
        448
    );
    let codes = bytes.iter().flat_map(|b| [b & 15, b >> 4]).enumerate();
    let weights: Vec<f64> = codes
        .map(|(i, q)| f64::from(q) * scales[i / 64] + offsets[i / 64])
        .collect();
    k.check(&out, linear(&x, &weights, &[], 448), SUM);
}
