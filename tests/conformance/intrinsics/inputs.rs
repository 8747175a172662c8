//! Inputs for the intrinsics: edge values and seeded random values, as the bits of each type.

use crate::support::split_mix;

pub const COUNT: usize = 4096;

#[derive(Clone, Copy)]
pub enum Kind {
    Integer {
        bits: u32,
    },
    /// A word that packs `parts` floating-point numbers.
    Real {
        exponent: u32,
        fraction: u32,
        parts: u32,
    },
}

impl Kind {
    fn edges(self) -> Vec<u64> {
        match self {
            Self::Integer { bits } => {
                let top = 1 << (bits - 1);
                let patterns = [
                    0x7f80_7f80_7f80_7f80,
                    0x8000_7fff_8000_7fff,
                    0x00ff_01fe_00ff_01fe,
                ];
                let small = [
                    0,
                    1,
                    2,
                    31,
                    32,
                    33,
                    2049,
                    65520,
                    (1 << 24) + 1,
                    (1 << 53) + 1,
                    top - 1,
                    top,
                ];
                let all = small.into_iter().chain(patterns);
                all.flat_map(|value: u64| [value, value.wrapping_neg()])
                    .collect()
            }
            Self::Real {
                exponent, fraction, ..
            } => {
                let (unit, bias) = (1 << fraction, (1 << (exponent - 1)) - 1);
                let power = |power: i64| (bias + power).clamp(0, 2 * bias + 1) as u64 * unit;
                let (one, infinity) = (power(0), power(bias + 1));
                let tiny = [0, 1, unit - 1, unit, power(-25)];
                let ties = [
                    power(-1),
                    one + unit / 2,
                    power(1) + unit / 4,
                    power(8) + unit / 16 * 13,
                ];
                let large = [
                    power(16) - 1,
                    power(31),
                    power(32),
                    power(63),
                    infinity - 1,
                    infinity,
                    infinity + unit / 2,
                ];
                let all = tiny
                    .into_iter()
                    .chain([one - 1, one, one + 1])
                    .chain(ties)
                    .chain(large);
                all.flat_map(|value| [value, value | 1 << (exponent + fraction)])
                    .collect()
            }
        }
    }

    fn seeded(self, state: &mut u64) -> u64 {
        let (bits, choice) = (split_mix(state), split_mix(state));
        match self {
            Self::Integer { .. } if choice % 2 == 0 => bits,
            Self::Integer { .. } => (bits as i64 >> (choice / 2 % 64)) as u64,
            Self::Real {
                exponent, fraction, ..
            } => {
                // Most values have a moderate exponent. Some have few significant bits, to give
                // rounding ties.
                let spread = [2, 8, 32, 1 << exponent][choice as usize % 4].min(1 << exponent);
                let field = (1 << (exponent - 1)) - spread / 2 + (choice >> 8) % spread;
                let dropped = if choice >> 32 & 3 == 0 {
                    (choice >> 40) % u64::from(fraction)
                } else {
                    0
                };
                (bits >> 63 << exponent | field) << fraction
                    | (bits & ((1 << fraction) - 1)) >> dropped << dropped
            }
        }
    }

    /// Returns `COUNT` triples: every pair of edge values, and then seeded random ones.
    pub fn inputs(self) -> Vec<u64> {
        let (edges, mut state) = (self.edges(), 5);
        let pairs = edges
            .iter()
            .flat_map(|&x| edges.iter().map(move |&y| (x, y)));
        let mut words: Vec<u64> = pairs
            .flat_map(|(x, y)| [x, y, edges[split_mix(&mut state) as usize % edges.len()]])
            .collect();
        assert!(words.len() < 3 * COUNT / 2);
        words.resize_with(3 * COUNT, || self.seeded(&mut state));
        if let Self::Real { parts: 2, .. } = self {
            words = words
                .iter()
                .zip(words.iter().rev())
                .map(|(low, high)| low | high << 16)
                .collect();
        }
        words
    }
}
