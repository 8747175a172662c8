//! The operations and number formats that the references are written in.

use std::sync::LazyLock;

use half::f16;

use crate::rig::Rig;

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Multiplies each row of `x` by each row of `weights`, and adds that row's bias if there is one.
pub fn linear(x: &[f64], weights: &[f64], bias: &[f64], depth: usize) -> Vec<f64> {
    let rows = || {
        weights
            .chunks(depth)
            .zip(bias.iter().chain(std::iter::repeat(&0.0)))
    };
    x.chunks(depth)
        .flat_map(|x| rows().map(|(w, bias)| dot(x, w) + bias))
        .collect()
}

/// A sink is one more logit, whose share is dropped.
pub fn softmax(logits: &[f64], sink: Option<f64>) -> Vec<f64> {
    let total: f64 = logits.iter().chain(&sink).map(|x| x.exp()).sum();
    logits.iter().map(|x| x.exp() / total).collect()
}

pub fn largest_magnitude(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, x| x.abs().max(most))
}

/// Decodes a sign, an exponent and a mantissa of the given widths.
fn minifloat(code: u8, exponent_bits: u32, mantissa_bits: u32) -> f64 {
    let (code, bias) = (i32::from(code), (1 << (exponent_bits - 1)) - 1);
    let fraction = f64::from(code % (1 << mantissa_bits)) / f64::from(1 << mantissa_bits);
    let magnitude = match (code >> mantissa_bits) % (1 << exponent_bits) {
        0 => fraction * 2f64.powi(1 - bias),
        exponent => (1.0 + fraction) * 2f64.powi(exponent - bias),
    };
    if code >> (exponent_bits + mantissa_bits) == 0 {
        magnitude
    } else {
        -magnitude
    }
}

pub fn e2m1(code: u8) -> f64 {
    minifloat(code, 2, 1)
}

pub fn e8m0(code: u8) -> f64 {
    2f64.powi(i32::from(code) - 127)
}

pub fn e4m3(code: u8) -> f64 {
    minifloat(code, 4, 3)
}

/// The nearest finite code, or the even one of two.
pub fn to_e4m3(value: f64) -> u8 {
    static MAGNITUDES: LazyLock<Vec<f64>> = LazyLock::new(|| (0..0x7f).map(e4m3).collect());
    let above = MAGNITUDES
        .partition_point(|&m| m < value.abs())
        .clamp(1, 0x7e);
    let rank = |&code: &usize| ((MAGNITUDES[code] - value.abs()).abs().to_bits(), code % 2);
    std::cmp::min_by_key(above - 1, above, rank) as u8 | u8::from(value.is_sign_negative()) << 7
}

/// Random E4M3 codes, none of them a NaN.
pub fn e4m3_codes(k: &Rig, len: usize) -> Vec<u8> {
    k.bytes(len)
        .into_iter()
        .map(|code| if code & 0x7f == 0x7f { 0 } else { code })
        .collect()
}

/// The low halves of all the bytes, then the high halves.
pub fn split_nibbles(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes
        .iter()
        .map(|b| b & 15)
        .chain(bytes.iter().map(|b| b >> 4))
}

/// Appends a random `f16` to a block, and returns it.
fn push_scale(k: &Rig, block: &mut Vec<u8>, limit: f64) -> f64 {
    let scale = f16::from_f64(k.real(limit / 4.0..limit));
    block.extend(scale.to_le_bytes());
    scale.into()
}

/// Appends random bytes to a block, and returns them.
fn push_bytes(k: &Rig, block: &mut Vec<u8>, len: usize) -> Vec<u8> {
    let bytes = k.bytes(len);
    block.extend(&bytes);
    bytes
}

/// One of ggml's formats. It appends a random block, and returns the values that the block encodes.
pub type Format = fn(&Rig, &mut Vec<u8>) -> Vec<f64>;

/// The bytes and the values of `len` random numbers.
pub fn quantised(k: &Rig, format: Format, len: usize) -> (Vec<u8>, Vec<f64>) {
    let (mut bytes, mut values) = (Vec::new(), Vec::new());
    while values.len() < len {
        values.extend(format(k, &mut bytes));
    }
    (bytes, values)
}

pub fn q4_0(k: &Rig, block: &mut Vec<u8>) -> Vec<f64> {
    let scale = push_scale(k, block, 1.0 / 8.0);
    split_nibbles(&push_bytes(k, block, 16))
        .map(|q| scale * (f64::from(q) - 8.0))
        .collect()
}

pub fn q8_0(k: &Rig, block: &mut Vec<u8>) -> Vec<f64> {
    let scale = push_scale(k, block, 1.0 / 128.0);
    push_bytes(k, block, 32)
        .iter()
        .map(|&q| scale * f64::from(q as i8))
        .collect()
}

/// Q8_0 with the sum of the values after the scale.
pub fn q8_1(k: &Rig, block: &mut Vec<u8>) -> Vec<f64> {
    let values = q8_0(k, block);
    let at = block.len() - 32;
    block.splice(at..at, f16::from_f64(values.iter().sum()).to_le_bytes());
    values
}

pub fn iq4_nl(k: &Rig, block: &mut Vec<u8>) -> Vec<f64> {
    const LEVELS: [i8; 16] = [
        -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113,
    ];
    let scale = push_scale(k, block, 1.0 / 128.0);
    split_nibbles(&push_bytes(k, block, 16))
        .map(|q| scale * f64::from(LEVELS[usize::from(q)]))
        .collect()
}

pub fn mxfp4(k: &Rig, block: &mut Vec<u8>) -> Vec<f64> {
    let exponent = k.real(121.0..126.0) as u8;
    block.push(exponent);
    split_nibbles(&push_bytes(k, block, 16))
        .map(|q| e8m0(exponent) * e2m1(q))
        .collect()
}

/// Eight groups of 32, each with a scale and a minimum of six bits.
pub fn q4_k(k: &Rig, block: &mut Vec<u8>) -> Vec<f64> {
    let [scale_unit, minimum_unit] =
        [1.0 / 512.0, 1.0 / 64.0].map(|limit| push_scale(k, block, limit));
    let [scales, minima] = [(); 2].map(|_| k.bytes(8).iter().map(|b| b % 64).collect::<Vec<_>>());
    for six in [&scales, &minima] {
        block.extend((0..4).map(|i| six[i] | (six[i + 4] >> 4) << 6));
    }
    block.extend((4..8).map(|i| scales[i] & 15 | minima[i] << 4));
    let codes = push_bytes(k, block, 128);
    let value = |(i, q): (usize, u8)| {
        scale_unit * f64::from(scales[i / 32]) * f64::from(q)
            - minimum_unit * f64::from(minima[i / 32])
    };
    codes
        .chunks(32)
        .flat_map(split_nibbles)
        .enumerate()
        .map(value)
        .collect()
}
