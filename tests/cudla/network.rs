//! The small neural network that the mock cuDLA runs, in plain Rust, to compute expected results.

use std::iter::repeat_with;

/// The sizes of the image, the bias, the scores and the best score.
pub const BYTES: [usize; 4] = [64, 32, 32, 48];

fn small_numbers(seed: u64) -> impl Iterator<Item = i8> {
    let mut random = fastrand::Rng::with_seed(seed);
    repeat_with(move || random.i8(-20..=20))
}

fn weights() -> Vec<i8> {
    small_numbers(0).take(16 * 64).collect()
}

/// Returns a loadable (a compiled network) whose tasks take this long.
pub fn loadable_taking(milliseconds: u32) -> Vec<u8> {
    let (time, weights) = (milliseconds.to_ne_bytes(), weights());
    [b"DLADOUBL", &time[..], bytemuck::cast_slice(&weights)].concat()
}

/// Returns a loadable that is slow enough for work that does not wait for a task to overtake it.
pub fn loadable() -> Vec<u8> {
    loadable_taking(5)
}

pub fn image(seed: u64) -> Vec<i8> {
    small_numbers(100 + seed).take(64).collect()
}

pub fn bias() -> Vec<i16> {
    small_numbers(1).take(16).map(i16::from).collect()
}

pub fn scores(image: &[i8], bias: &[i16]) -> Vec<i16> {
    let score = |(row, &bias): (&[i8], &i16)| {
        let products = row.iter().zip(image);
        let products = products.map(|(&weight, &pixel)| i32::from(weight) * i32::from(pixel));
        (products.sum::<i32>() + i32::from(bias)).clamp(0, 32767) as i16
    };
    weights().chunks(64).zip(bias).map(score).collect()
}

/// Returns the network's second output: the index of the highest score, that score, and zeros.
pub fn best(scores: &[i16]) -> Vec<i32> {
    let top = *scores.iter().max().unwrap();
    let mut best = vec![0; 12];
    best[0] = scores.iter().position(|&score| score == top).unwrap() as i32;
    best[1] = top.into();
    best
}
