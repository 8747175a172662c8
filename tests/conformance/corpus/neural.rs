//! Checks the softmax, normalisation and activation kernels of `neural.cu`.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, SQRT_2};

use gpu_rt::{ByValue, Launch};
use half::{bf16, f16};

use super::{Kernels, Real, assert_close, dot, reals, softmax, widened};
use crate::harness::{Outcome, cases};
use crate::support::Fixture;

cases! {
    softmax_is_stable_in_three_types,
    layer_norm_takes_an_optional_shift,
    rms_norm_works_on_pairs_of_halves,
    activations_follow_strides,
    the_toolkit_version_picks_a_clamp,
}

const SOURCE: &str = include_str!("neural.cu");
const ROWS: usize = 7;
const COLS: usize = 334;
/// The normalisations' epsilon, large enough that omitting it changes the result.
const EPS: f32 = 0.01;

fn by_rows() -> Launch {
    Launch::new(ROWS as u32, 128)
}

fn softmax_is_stable_in_three_types(f: &Fixture) -> Outcome {
    fn check<T: Real>(k: &Kernels) -> Outcome {
        // The exponentials of these logits overflow an f32 unless the maximum is subtracted.
        let (s, mut logits) = (k.stream, reals::<T>(ROWS * COLS, 95.0..100.0, 1));
        logits[COLS + 5..COLS + 150].fill(T::nearest(f64::NEG_INFINITY));
        let (name, mut out) = (format!("softmax_{}", T::SUFFIX), s.zeroed(ROWS * COLS)?);
        let arguments = (&s.upload(&logits)?, &mut out, COLS as i32);
        // SAFETY: both matrices have a row for each block.
        unsafe { k.run::<(*const T, *mut T, i32)>(&name, by_rows(), arguments)? };
        let expected: Vec<f64> = widened(&logits).chunks(COLS).flat_map(softmax).collect();
        assert_close(&s.download(&out)?, &expected, T::ROUNDING + 2e-6, 0.0);
        Ok(())
    }
    let k = Kernels::compile(f, SOURCE)?;
    check::<f32>(&k)?;
    check::<f16>(&k)?;
    check::<bf16>(&k)
}

fn layer_norm_takes_an_optional_shift(f: &Fixture) -> Outcome {
    type Signature = (*const f32, *const f32, *const f32, *mut f32, i32, f32);
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let values = reals::<f32>(ROWS * COLS, 1.0..5.0, 1);
    let [gains, shifts] = [2, 3].map(|seed| reals::<f32>(COLS, 0.5..1.5, seed));
    let (x, gamma, beta) = (s.upload(&values)?, s.upload(&gains)?, s.upload(&shifts)?);
    for beta in [Some(&beta), None] {
        let mut out = s.zeroed(ROWS * COLS)?;
        let arguments = (&x, &gamma, beta, &mut out, COLS as i32, EPS);
        // SAFETY: there is a row for each block, and a gain and a shift, if any, for each column.
        unsafe { k.run::<Signature>("layer_norm", by_rows(), arguments)? };
        let mut expected = Vec::new();
        for row in widened(&values).chunks(COLS) {
            let mean = row.iter().sum::<f64>() / COLS as f64;
            let centred: Vec<f64> = row.iter().map(|value| value - mean).collect();
            let deviation = (dot(&centred, &centred) / COLS as f64 + f64::from(EPS)).sqrt();
            expected.extend((0..COLS).map(|col| {
                let shift = beta.map_or(0.0, |_| f64::from(shifts[col]));
                centred[col] / deviation * f64::from(gains[col]) + shift
            }));
        }
        assert_close(&s.download(&out)?, &expected, 1e-6, 2e-6);
    }
    Ok(())
}

fn rms_norm_works_on_pairs_of_halves(f: &Fixture) -> Outcome {
    type Signature = (*const f16, *mut f16, *const f16, *mut f16, i32, f32);
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let [values, residuals] = [1, 2].map(|seed| reals::<f16>(ROWS * COLS, -1.0..1.0, seed));
    let weights = reals::<f16>(COLS, 0.5..1.5, 3);
    let (x, weight) = (s.upload(&values)?, s.upload(&weights)?);
    let (mut residual, mut out) = (s.upload(&residuals)?, s.zeroed(ROWS * COLS)?);
    let arguments = (&x, &mut residual, &weight, &mut out, COLS as i32, EPS);
    // SAFETY: there is a row of even length for each block, and a weight for each column.
    unsafe { k.run::<Signature>("add_rms_norm", by_rows(), arguments)? };

    let sums: Vec<f16> = values.iter().zip(&residuals).map(|(a, b)| a + b).collect();
    assert_eq!(s.download(&residual)?, sums);
    let mut expected = Vec::new();
    for row in widened(&sums).chunks(COLS) {
        let rms = (dot(row, row) / COLS as f64 + f64::from(EPS)).sqrt();
        expected.extend(row.iter().zip(&weights).map(|(x, w)| x / rms * w.to_f64()));
    }
    // The kernel rounds to half twice: before and after it applies the weight.
    assert_close(&s.download(&out)?, &expected, 2.01 * f16::ROUNDING, 1e-7);
    Ok(())
}

#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Layout {
    sizes: [i64; 4],
    strides: [i64; 4],
    rank: i64,
}

/// Computes erf by its Taylor series, which is accurate to 1e-12 for `x` up to 3.
fn erf(x: f64) -> f64 {
    let (mut power, mut sum) = (x, 0.0);
    for n in (0..60).map(f64::from) {
        sum += power / (2.0 * n + 1.0);
        power *= -x * x / (n + 1.0);
    }
    sum * FRAC_2_SQRT_PI
}

fn activations_follow_strides(f: &Fixture) -> Outcome {
    fn check<T: Real>(k: &Kernels, name: &str, activation: fn(f64) -> f64) -> Outcome {
        // A padded 13 x 29 matrix, transposed, and repeated along a middle axis.
        const N: usize = 29 * 3 * 13;
        let layout = Layout {
            sizes: [29, 3, 13, 0],
            strides: [1, 0, 32, 0],
            rank: 3,
        };
        let (s, values) = (k.stream, reals::<T>(13 * 32, -4.0..4.0, 1));
        let (name, mut out) = (format!("{name}_{}", T::SUFFIX), s.zeroed(N)?);
        let arguments = (&s.upload(&values)?, ByValue(layout), &mut out, N as i32);
        // SAFETY: the layout stays within the values, and has N elements.
        unsafe {
            k.run::<(*const T, ByValue<Layout>, *mut T, i32)>(
                &name,
                Launch::new(3, 100),
                arguments,
            )?
        };
        let expected: Vec<f64> = (0..N)
            .map(|i| activation(values[i % 13 * 32 + i / 39].into()))
            .collect();
        assert_close(&s.download(&out)?, &expected, T::ROUNDING + 2e-6, 1e-6);
        Ok(())
    }
    let k = Kernels::compile(f, SOURCE)?;
    for check in [check::<f32>, check::<f16>, check::<bf16>] {
        check(&k, "gelu", |x| x / 2.0 * (1.0 + erf(x / SQRT_2)))?;
        check(&k, "gelu_tanh", |x| {
            x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        })?;
        check(&k, "silu", |x| x / (1.0 + (-x).exp()))?;
    }
    Ok(())
}

fn the_toolkit_version_picks_a_clamp(f: &Fixture) -> Outcome {
    const N: usize = 999;
    let (k, values) = (Kernels::compile(f, SOURCE)?, reals::<f16>(N, -4.0..10.0, 1));
    let mut x = f.stream.upload(&values)?;
    // SAFETY: there are N values.
    unsafe { k.run::<(*mut f16, i32)>("relu6_f16", Launch::over(N), (&mut x, N as i32))? };
    let expected: Vec<f64> = values.iter().map(|x| x.to_f64().clamp(0.0, 6.0)).collect();
    assert_eq!(widened(&f.stream.download(&x)?), expected);
    Ok(())
}
