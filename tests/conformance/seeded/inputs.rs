//! The numbers that generated kernels load at run time, so that no compiler can fold them.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};

use super::random::Random;

/// Must match `Inputs` in `common.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Inputs {
    words: [u64; 256],
    doubles: [f64; 256],
    floats: [f32; 256],
    /// Shift counts.
    counts: [u32; 256],
}

impl Inputs {
    pub fn new() -> Self {
        let random = &mut Random(u64::MAX);
        Self {
            words: from_fn(|_| word(random)),
            doubles: from_fn(|_| real(random)),
            floats: from_fn(|_| real(random) as f32),
            counts: from_fn(|_| match random.below(8) {
                0 => random.pick(&[31, 32, 33, 63, 64, 65, 255, 256, 257, 1 << 16, u32::MAX]),
                1..4 => random.below(80),
                _ => random.below(32),
            }),
        }
    }
}

fn word(random: &mut Random) -> u64 {
    match random.below(8) {
        0 => (1_u64 << random.pick(&[0, 7, 8, 15, 16, 31, 32, 63])) - u64::from(random.below(2)),
        1 | 2 => (random.word() as i64 >> random.below(64)) as u64,
        _ => random.word(),
    }
}

fn real(random: &mut Random) -> f64 {
    let magnitude = match random.below(8) {
        0 => random.pick(&[
            0.0,
            1e-310,
            1e-40,
            3e9,
            5e9,
            1e19,
            3e38,
            f64::INFINITY,
            f64::NAN,
        ]),
        // These values give rounding ties.
        1 => f64::from(random.below(64)) / 2.0,
        _ => f64::from_bits(u64::from(1015 + random.below(24)) << 52 | random.word() >> 12),
    };
    random.pick(&[magnitude, -magnitude])
}
