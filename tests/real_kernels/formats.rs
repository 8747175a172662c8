//! Conversions to and from quantised formats.

use gpu_rt::Launch;
use half::{bf16, f16};

use crate::maths::{
    e4m3, e4m3_codes, iq4_nl, largest_magnitude, mxfp4, q4_0, q4_k, quantised, to_e4m3,
};
use crate::rig::{LLAMA, Null, QUANT, divisor};

const GGML: [&str; 4] = [
    "dequantize_block<32, 2, dequantize_q4_0, __half>",
    "dequantize_block_iq4_nl<float>",
    "dequantize_block_mxfp4<__nv_bfloat16>",
    "dequantize_block_q4_K<__half>",
];

/// The levels of QLoRA's NormalFloat, to seven places.
const NF4: [f64; 16] = [
    -1.0, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.0910500, 0.0, 0.0795803,
    0.1609302, 0.2461123, 0.3379152, 0.4407098, 0.5626170, 0.7229568, 1.0,
];

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn ggml_blocks() {
    let k = &LLAMA.compile("convert.cu", &GGML);
    let ((bytes, values), out) = (quantised(k, q4_0, 3 * 736), k.output::<f16>(3 * 736));
    run!(
        k,
        GGML[0],
        Launch::new((2, 3), 256),
        k.tensor(&bytes),
        out,
        736i64,
        3i64,
        1i64,
        divisor(1),
        23i64,
        0i64,
        0i64
    );
    k.check(&out, values, 0.0);

    let ((bytes, values), out) = (quantised(k, iq4_nl, 37 * 32), k.output::<f32>(37 * 32));
    run!(k, GGML[1], Launch::new(5, 32), k.tensor(&bytes), out, 37);
    k.check(&out, values, 0.0);

    let ((bytes, values), out) = (quantised(k, mxfp4, 5 * 256), k.output::<bf16>(5 * 256));
    run!(k, GGML[2], Launch::new(5, 32), k.tensor(&bytes), out);
    k.check(&out, values, 0.0);

    let ((bytes, values), out) = (quantised(k, q4_k, 5 * 256), k.output::<f16>(5 * 256));
    run!(k, GGML[3], Launch::new(5, 32), k.tensor(&bytes), out);
    k.check(&out, values, 2e-7);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn quantising_to_q8_1() {
    let k = &LLAMA.compile("quantize.cu", &[]);
    // Each row of 333 is padded with zeros to 11 blocks.
    let (x, out) = (
        k.random::<f32>(3 * 333, -1.0..1.0),
        k.output::<u8>(3 * 11 * 36),
    );
    run!(
        k,
        "quantize_q8_1",
        Launch::new((2, 3), 256),
        x,
        out,
        333i64,
        333i64,
        0i64,
        0i64,
        352i64,
        3u32,
        divisor(1)
    );
    for (x, block) in x
        .chunks(333)
        .flat_map(|row| row.chunks(32))
        .zip(k.download(&out).chunks(36))
    {
        let (step, sum) = (largest_magnitude(x) / 127.0, x.iter().sum());
        for (at, expected, error) in [(0, step, 1e-9), (2, sum, 2e-6)] {
            let actual = f64::from(f16::from_le_bytes([block[at], block[at + 1]]));
            assert!(
                (actual - expected).abs() <= expected.abs() / 2048.0 + error,
                "{actual} for {expected}"
            );
        }
        for (i, &code) in block[4..].iter().enumerate() {
            let steps = x.get(i).unwrap_or(&0.0) / step;
            assert!(
                (f64::from(code as i8) - steps).abs() <= 0.5 + 2e-5,
                "{} for {steps}",
                code as i8
            );
        }
    }
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn fp8_scalars() {
    let k = &QUANT.compile("scalar_fp8/scalar_fp8.cu", &[]);
    // Every finite f16, so every tie and every overflow.
    let x = k.tensor(
        &(0..=u16::MAX)
            .map(f16::from_bits)
            .filter(|x| x.is_finite())
            .collect::<Vec<_>>(),
    );
    let out = k.output::<u8>(x.len());
    run!(
        k,
        "dtype_to_fp8_kernel<__half>",
        Launch::over(x.len()),
        x,
        out,
        x.len()
    );
    k.check(&out, x.iter().map(|&x| to_e4m3(x).into()), 0.0);

    let (codes, out) = (e4m3_codes(k, 2003), k.output::<bf16>(2003));
    run!(
        k,
        "fp8_to_dtype_kernel<__nv_bfloat16>",
        Launch::over(2003),
        k.tensor(&codes),
        out,
        codes.len()
    );
    k.check(&out, codes.into_iter().map(e4m3), 0.0);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn fp8_vectors() {
    let k = &QUANT.compile("vector_fp8/vector_fp8.cu", &[]);
    let (x, codes, scales) = (
        k.random::<f32>(601, -9.0..9.0),
        k.output::<u8>(601),
        k.output::<f32>(5),
    );
    run!(
        k,
        "quant_fp8_vector_kernel<float>",
        Launch::new(5, 96),
        x,
        codes,
        scales,
        x.len()
    );
    k.check(
        &scales,
        x.chunks(128).map(|x| largest_magnitude(x) / 448.0),
        0.0,
    );
    // The kernel divides in f32, and rounds to f16 on the way.
    let steps = k.download(&scales);
    let code = |i: usize| to_e4m3(f16::from_f32(x[i] as f32 / steps[i / 128]).into());
    k.check(&codes, (0..601).map(|i| code(i).into()), 0.0);

    let out = k.output::<f16>(601);
    run!(
        k,
        "dequant_fp8_vector_kernel<__half>",
        Launch::new(5, 96),
        codes,
        scales,
        out,
        x.len()
    );
    k.check(
        &out,
        (0..601).map(|i| e4m3(code(i)) * f64::from(steps[i / 128])),
        1e-6,
    );
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn bitsandbytes() {
    let k = &QUANT.compile("bitsandbytes/dequant.cu", &[]);
    const LEN: usize = 2477;
    // Threads past the end read a scale too, so there are scales for whole tiles.
    let (bytes, scales) = (k.bytes(LEN), k.random::<f32>(48, 0.5..1.0));
    let (book, out) = (k.random::<f32>(256, -1.0..1.0), k.output::<f32>(LEN));
    run!(
        k,
        "kDequantizeBlockwise<float, 512, 64, 8, General8bit>",
        Launch::new(5, 64),
        book,
        k.tensor(&bytes),
        scales,
        out,
        64,
        LEN as i32
    );
    k.check(
        &out,
        (0..LEN).map(|i| book[usize::from(bytes[i])] * scales[i / 64]),
        0.0,
    );

    let out = k.output::<f16>(LEN);
    run!(
        k,
        "kDequantizeBlockwise<__half, 512, 64, 8, NF4>",
        Launch::new(3, 64),
        Null,
        k.tensor(&bytes),
        scales,
        out,
        32,
        LEN as i32
    );
    let codes = bytes
        .iter()
        .flat_map(|b| [b >> 4, b & 15])
        .take(LEN)
        .enumerate();
    k.check(
        &out,
        codes.map(|(i, q)| NF4[usize::from(q)] * scales[i / 64]),
        2e-7,
    );
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn hqq_three_bits() {
    let k = &QUANT.compile("hqq/hqq.cu", &[]);
    // A word holds the same element of ten slices, the first in its highest bits.
    const WORDS: usize = 7 * 45;
    let codes: Vec<i32> = k
        .bytes(10 * WORDS)
        .iter()
        .map(|&b| i32::from(b % 8))
        .collect();
    let words: Vec<i32> = (0..WORDS)
        .map(|i| codes[i..].iter().step_by(WORDS).fold(0, |w, q| w * 8 + q))
        .collect();
    let (scale, zero, out) = (
        k.random::<f16>(45, 0.1..0.25),
        k.random::<f16>(45, 3.0..4.0),
        k.output::<f16>(10 * WORDS),
    );
    run!(
        k,
        "dequantize_3bit_32_kernel<__half>",
        Launch::over(WORDS),
        k.tensor(&words),
        scale,
        zero,
        out,
        7,
        45
    );
    k.check(
        &out,
        codes
            .iter()
            .enumerate()
            .map(|(i, &q)| (f64::from(q) - zero[i % 45]) * scale[i % 45]),
        1e-7,
    );
}
