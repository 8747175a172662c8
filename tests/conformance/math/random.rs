//! Tests random numbers against a Philox in plain Rust.

use std::f64::consts::TAU;

use gpu_rt::{Result, Stream, ViewMut};
use gpu_rt_math::{Generator, Integer};

use super::{assert_same, bits, lengths};
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, digest};

cases! {
    the_reference_gives_philoxs_published_answers,
    uniform_numbers_are_philoxs,
    a_uniform_number_is_below_the_end_of_its_range,
    normal_numbers_are_accurate_and_have_the_same_bits_everywhere,
    integers_cover_any_range,
    a_generator_from_a_capture_is_not_reset_by_replays,
    a_generator_refuses_an_impossible_distribution,
}

const SEED: u64 = 0x0123_4567_89ab_cdef;

fn philox(seed: u64, sequence: u64, index: u64) -> [u32; 4] {
    let mut key: [u32; 2] = bytemuck::cast(seed);
    let mut x: [u32; 4] = bytemuck::cast([index, sequence]);
    for _ in 0..10 {
        let [low_0, high_0]: [u32; 2] = bytemuck::cast(u64::from(x[0]) * 0xd251_1f53);
        let [low_2, high_2]: [u32; 2] = bytemuck::cast(u64::from(x[2]) * 0xcd9e_8d57);
        x = [high_2 ^ x[1] ^ key[0], low_2, high_0 ^ x[3] ^ key[1], low_0];
        key = [
            key[0].wrapping_add(0x9e37_79b9),
            key[1].wrapping_add(0xbb67_ae85),
        ];
    }
    x
}

fn words(sequence: u64) -> impl Iterator<Item = u32> {
    (0..).flat_map(move |index| philox(SEED, sequence, index))
}

fn pairs(sequence: u64) -> impl Iterator<Item = u64> {
    (0..).flat_map(move |index| bytemuck::cast::<_, [u64; 2]>(philox(SEED, sequence, index)))
}

fn singles(sequence: u64) -> impl Iterator<Item = f32> {
    words(sequence).map(|word| (word >> 8) as f32 / (1 << 24) as f32)
}

fn doubles(sequence: u64) -> impl Iterator<Item = f64> {
    pairs(sequence).map(|pair| (pair >> 11) as f64 / (1_u64 << 53) as f64)
}

/// Returns three fills of a new generator: an eager one between two replays of a graph.
fn fills<T: bytemuck::Pod>(
    f: &Fixture,
    len: usize,
    fill: impl Fn(&Generator, &Stream, ViewMut<'_, T>) -> Result<()>,
) -> Result<Vec<Vec<T>>> {
    let (generator, other) = (Generator::new(&f.device, SEED)?, f.device.stream()?);
    // An odd length also starts at an odd address.
    let (mut buffer, part) = (f.stream.zeroed::<T>(len + 5)?, len % 2..len % 2 + len);
    let graph = (f.stream).capture(|s| fill(&generator, s, buffer.slice_mut(part.clone())?))?;
    let mut fills = Vec::new();
    for is_replay in [true, false, true] {
        match is_replay {
            true => f.stream.replay(&graph)?,
            false => fill(&generator, &other, buffer.slice_mut(part.clone())?)?,
        }
        let mut all = f.stream.download(&buffer)?;
        fills.push(all.drain(part.clone()).collect());
        assert!(bits(&all).iter().all(|&byte| byte == 0), "it wrote outside");
    }
    Ok(fills)
}

/// The answers are those of Random123, the library of Philox's authors.
fn the_reference_gives_philoxs_published_answers(_: &Fixture) -> Outcome {
    assert_eq!(
        philox(0, 0, 0),
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]
    );
    let of_pi = philox(
        0x299f31d0_a4093822,
        0x03707344_13198a2e,
        0x85a308d3_243f6a88,
    );
    assert_eq!(of_pi, [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]);
    Ok(())
}

pub(super) fn uniform_numbers_are_philoxs(f: &Fixture) -> Outcome {
    for len in lengths(f, 600_002) {
        for (sequence, found) in (0..).zip(fills(f, len, |g, s, x| g.uniform(s, x, 0.0..1.0))?) {
            assert_same(
                &found,
                &singles(sequence).take(len).collect::<Vec<_>>(),
                len,
            );
        }
    }
    for (sequence, found) in (0..).zip(fills(f, 5001, |g, s, x| g.uniform(s, x, -0.1..0.6))?) {
        let expected = doubles(sequence).map(|u| -0.1 + (0.6 + 0.1) * u);
        assert_same(&found, &expected.take(5001).collect::<Vec<_>>(), sequence);
    }
    Ok(())
}

fn a_uniform_number_is_below_the_end_of_its_range(f: &Fixture) -> Outcome {
    // Half of these would round up to the end.
    let found = fills(f, 100, |g, s, x| g.uniform(s, x, 1.0..1.0_f32.next_up()))?;
    assert_eq!(found[0], [1.0; 100]);
    Ok(())
}

fn normal_numbers_are_accurate_and_have_the_same_bits_everywhere(f: &Fixture) -> Outcome {
    fn assert_box_muller(found: &[f64], mut uniform: impl Iterator<Item = f64>, epsilon: f64) {
        for pair in found.chunks(2) {
            let radius = 3.0 * (-2.0 * (1.0 - uniform.next().unwrap()).ln()).sqrt();
            let (sine, cosine) = (TAU * uniform.next().unwrap()).sin_cos();
            for (found, exact) in pair
                .iter()
                .zip([1.0 + radius * cosine, 1.0 + radius * sine])
            {
                assert!(
                    (found - exact).abs() < 5.0 * epsilon * (1.0 + radius),
                    "{found}, {exact}"
                );
            }
        }
    }
    let narrow = fills(f, 200_001, |g, s, x| g.normal(s, x, 1.0_f32, 3.0))?;
    let widened: Vec<f64> = narrow[2].iter().map(|&x| x.into()).collect();
    assert_box_muller(&widened, singles(2).map(f64::from), f32::EPSILON.into());
    let wide = fills(f, 200_001, |g, s, x| g.normal(s, x, 1.0_f64, 3.0))?;
    assert_box_muller(&wide[2], doubles(2), f64::EPSILON);
    // Recorded on the CPU.
    let digests = [digest(bits(&narrow[0])), digest(bits(&wide[0]))];
    assert_eq!(digests, ["3b50e957", "1577b3af"]);
    Ok(())
}

fn integers_cover_any_range(f: &Fixture) -> Outcome {
    fn check<T: Integer + Into<i128>>(
        f: &Fixture,
        range: impl std::ops::RangeBounds<T> + Clone,
        low: i128,
        count: u128,
    ) -> Outcome {
        let found = fills(f, 1001, |g, s, x| g.integers(s, x, range.clone()))?;
        let found: Vec<i128> = found[1].iter().map(|&x| x.into()).collect();
        let mut pairs = pairs(1).map(u128::from);
        let mut offset = || {
            let top = pairs.next().unwrap() * count;
            let bottom = if size_of::<T>() == 8 {
                pairs.next().unwrap() * count
            } else {
                0
            };
            ((top + (bottom >> 64)) >> 64) as i128
        };
        let expected: Vec<i128> = (0..1001).map(|_| low + offset()).collect();
        assert_same(&found, &expected, (low, count));
        Ok(())
    }
    check::<i8>(f, -3..=3, -3, 7)?;
    check::<i8>(f, .., -128, 256)?;
    check::<u32>(f, 5.., 5, (1 << 32) - 5)?;
    check::<i64>(f, .., i64::MIN.into(), 1 << 64)?;
    check::<i64>(f, -7..i64::MAX, -7, (1 << 63) + 6)
}

fn a_generator_from_a_capture_is_not_reset_by_replays(f: &Fixture) -> Outcome {
    let mut x = f.stream.zeroed::<f32>(3)?;
    let graph =
        (f.stream).capture(|s| Generator::new(&f.device, SEED)?.uniform(s, &mut x, 0.0..1.0))?;
    for sequence in 0..2 {
        f.stream.replay(&graph)?;
        assert!(singles(sequence).take(3).eq(f.stream.download(&x)?));
    }
    Ok(())
}

fn a_generator_refuses_an_impossible_distribution(f: &Fixture) -> Outcome {
    let (s, generator) = (&f.stream, Generator::new(&f.device, 0)?);
    let (mut x, mut n) = (s.zeroed::<f32>(1)?, s.zeroed::<u8>(1)?);
    for range in [1.0..1.0, 0.0..f32::NAN, f32::MIN..f32::MAX] {
        let text = format!("{range:?}");
        assert_invalid(generator.uniform(s, &mut x, range), &["uniform", &text]);
    }
    assert_invalid(generator.normal(s, &mut x, 0.0, -1.0), &["normal", "-1.0"]);
    assert_invalid(generator.integers(s, &mut n, 5..5), &["integers", "5..5"]);
    Ok(())
}
