//! Checks the quantisation kernels of `quantised.cu`.

use bytemuck::{Pod, Zeroable};
use gpu_rt::Launch;
use half::f16;

use super::{Kernels, assert_close, dot, reals, widened};
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, random};

cases! {
    groups_are_quantised_to_bytes,
    packed_weights_multiply_a_vector,
    fp8_rounds_to_even_and_saturates,
}

const SOURCE: &str = include_str!("quantised.cu");

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Q8 {
    scale: f16,
    codes: [i8; 32],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Q4 {
    scale: f16,
    nibbles: [u8; 16],
}

trait Group: Pod {
    const KERNEL: &str;
    fn with_scale(self, scale: f16) -> Self;
    fn values(&self) -> [f64; 32];
}

impl Group for Q8 {
    const KERNEL: &str = "matrix_vector_q8";

    fn with_scale(self, scale: f16) -> Self {
        Self { scale, ..self }
    }

    fn values(&self) -> [f64; 32] {
        self.codes.map(|code| self.scale.to_f64() * f64::from(code))
    }
}

impl Group for Q4 {
    const KERNEL: &str = "matrix_vector_q4";

    fn with_scale(self, scale: f16) -> Self {
        Self { scale, ..self }
    }

    fn values(&self) -> [f64; 32] {
        let nibble = |i: usize| self.nibbles[i % 16] >> (i / 16 * 4) & 15;
        std::array::from_fn(|i| self.scale.to_f64() * (f64::from(nibble(i)) - 8.0))
    }
}

/// Random groups, and the values that they stand for.
fn groups<G: Group>(len: usize, seed: u64) -> (Vec<G>, Vec<f64>) {
    let scales = reals(len, 0.005..0.01, seed + 100);
    let groups = random::<G>(len, seed).into_iter().zip(scales);
    let groups: Vec<G> = groups
        .map(|(group, scale)| group.with_scale(scale))
        .collect();
    let values = groups.iter().flat_map(G::values).collect();
    (groups, values)
}

fn groups_are_quantised_to_bytes(f: &Fixture) -> Outcome {
    const N: usize = 43 * 32;
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let mut values = reals::<f32>(N, -3.0..3.0, 1);
    // One group has no scale, and one has a scale of 1 and only ties.
    values[..64].fill(0.0);
    values[32] = -127.0;
    (33..64).for_each(|i| values[i] = i as f32 - 48.5);
    let mut out = s.zeroed(N / 32)?;
    let arguments = (&s.upload(&values)?, &mut out, N as i32);
    // SAFETY: there is a group for each 32 values.
    unsafe { k.run::<(*const f32, *mut Q8, i32)>("quantise_q8", Launch::over(N), arguments)? };
    let expected = values.chunks(32).map(|group| {
        let scale = group.iter().fold(0.0, |most, x| x.abs().max(most)) / 127.0;
        Q8 {
            scale: f16::from_f32(scale),
            codes: std::array::from_fn(|i| (group[i] / scale).round_ties_even() as i8),
        }
    });
    assert_eq!(s.download(&out)?, expected.collect::<Vec<Q8>>());
    Ok(())
}

fn packed_weights_multiply_a_vector(f: &Fixture) -> Outcome {
    const ROWS: usize = 9;
    const GROUPS: usize = 77;
    fn check<G: Group>(k: &Kernels, tolerance: f64) -> Outcome {
        let ((w, weights), (x, inputs)) = (groups::<G>(ROWS * GROUPS, 1), groups::<Q8>(GROUPS, 2));
        let (s, shape) = (k.stream, Launch::new(ROWS as u32, 64));
        let mut y = s.zeroed(ROWS)?;
        let arguments = (&s.upload(&w)?, &s.upload(&x)?, &mut y, GROUPS as i32);
        // SAFETY: there are a row and a result for each block, and the vector is as long as a row.
        unsafe { k.run::<(*const G, *const Q8, *mut f32, i32)>(G::KERNEL, shape, arguments)? };
        let expected: Vec<f64> = weights
            .chunks(32 * GROUPS)
            .map(|row| dot(row, &inputs))
            .collect();
        assert_close(&s.download(&y)?, &expected, 0.0, tolerance);
        Ok(())
    }
    let k = Kernels::compile(f, SOURCE)?;
    check::<Q8>(&k, 2e-5)?;
    check::<Q4>(&k, 2e-6)
}

fn fp8_rounds_to_even_and_saturates(f: &Fixture) -> Outcome {
    // A power of two, so that scaling is exact and ties stay ties.
    const SCALE: f32 = 0.25;
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    for (kind, steps, bias, last_finite) in [("e4m3", 8, 7, 0x7e), ("e5m2", 4, 15, 0x7b)] {
        let level = |code: i32| {
            let significand = code % steps + if code < steps { 0 } else { steps };
            significand as f32 / steps as f32 * 2f32.powi((code / steps).max(1) - bias) * SCALE
        };
        // Each level, the tie above it, and that tie's neighbours, with the codes that they take.
        let mut pairs = vec![(1e9, last_finite)];
        for code in 0..=last_finite {
            let (tie, above) = (
                (level(code) + level(code + 1)) / 2.0,
                last_finite.min(code + 1),
            );
            let even = if code % 2 == 0 { code } else { above };
            pairs.extend([
                (level(code), code),
                (tie.next_down(), code),
                (tie, even),
                (tie.next_up(), above),
            ]);
        }
        let (mut values, mut codes, mut levels) = (Vec::new(), Vec::new(), Vec::new());
        for (value, code) in pairs {
            values.extend([value, -value]);
            codes.extend([code as u8, code as u8 | 0x80]);
            levels.extend([level(code), -level(code)]);
        }

        let (n, shape) = (values.len(), Launch::new(3, 96));
        let (mut packed, mut restored) = (s.zeroed(n)?, s.zeroed(n)?);
        let (name, arguments) = (
            format!("quantise_{kind}"),
            (&s.upload(&values)?, &mut packed, SCALE, n as i32),
        );
        // SAFETY: both buffers have n elements.
        unsafe { k.run::<(*const f32, *mut u8, f32, i32)>(&name, shape, arguments)? };
        assert_eq!(s.download(&packed)?, codes, "{kind}");
        let (name, arguments) = (
            format!("dequantise_{kind}"),
            (&packed, &mut restored, SCALE, n as i32),
        );
        // SAFETY: both buffers have n elements.
        unsafe { k.run::<(*const u8, *mut f32, f32, i32)>(&name, shape, arguments)? };
        assert_close(&s.download(&restored)?, &widened(&levels), 0.0, 0.0);
    }
    Ok(())
}
