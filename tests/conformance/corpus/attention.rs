//! Checks the rotary embedding and attention kernels of `attention.cu`.

use gpu_rt::Launch;
use half::{bf16, f16};

use super::{Kernels, Real, assert_close, dot, integers, reals, softmax, widened};
use crate::harness::{Outcome, cases};
use crate::support::Fixture;

cases! {
    rope_rotates_either_kind_of_pair,
    an_online_softmax_attends_causally,
}

const SOURCE: &str = include_str!("attention.cu");
const TOKENS: usize = 37;
const HEADS: usize = 2;

fn rope_rotates_either_kind_of_pair(f: &Fixture) -> Outcome {
    const DIM: usize = 40;
    const THETA: f32 = 10_000.0;
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let values = reals::<f32>(TOKENS * HEADS * DIM, -1.0..1.0, 1);
    let positions = integers(TOKENS, 0..50, 2);
    let shape = Launch::new(TOKENS as u32, (DIM as u32 / 2, HEADS as u32));
    for (name, step, apart) in [("rope<true>", 2, 1), ("rope<false>", 1, DIM / 2)] {
        let mut x = s.upload(&values)?;
        let arguments = (&mut x, &s.upload(&positions)?, DIM as i32, THETA);
        // SAFETY: there is a pair for each thread, and a position for each block.
        unsafe { k.run::<(*mut f32, *const i32, i32, f32)>(name, shape, arguments)? };
        let mut expected = widened(&values);
        for (index, head) in expected.chunks_mut(DIM).enumerate() {
            for pair in 0..DIM / 2 {
                let frequency = f64::from(THETA).powf(-2.0 * pair as f64 / DIM as f64);
                let (sin, cos) = (f64::from(positions[index / HEADS]) * frequency).sin_cos();
                let (a, b) = (pair * step, pair * step + apart);
                (head[a], head[b]) = (head[a] * cos - head[b] * sin, head[a] * sin + head[b] * cos);
            }
        }
        // An angle of tens of radians is itself rounded by a few millionths.
        assert_close(&s.download(&x)?, &expected, 0.0, 2e-5);
    }
    Ok(())
}

fn an_online_softmax_attends_causally(f: &Fixture) -> Outcome {
    const DIM: usize = 64;
    const LEN: usize = HEADS * TOKENS * DIM;
    const SCALE: f32 = 0.125;
    type Signature<T> = (*const T, *const T, *const T, *mut f32, i32, f32);
    fn check<T: Real>(k: &Kernels) -> Outcome {
        let (s, inputs) = (
            k.stream,
            [1, 2, 3].map(|seed| reals::<T>(LEN, -2.0..2.0, seed)),
        );
        let (name, mut out) = (format!("attention_{}", T::SUFFIX), s.zeroed(LEN)?);
        let shape = Launch::new((TOKENS.div_ceil(4) as u32, HEADS as u32), (32, 4));
        let [queries, keys, values] = inputs.each_ref().map(|input| s.upload(input));
        let arguments = (&queries?, &keys?, &values?, &mut out, TOKENS as i32, SCALE);
        // SAFETY: all four tensors have a head for each row of blocks.
        unsafe { k.run::<Signature<T>>(&name, shape, arguments)? };

        let [queries, keys, values] = inputs.map(|input| widened(&input));
        let mut expected = Vec::new();
        for (index, query) in queries.chunks(DIM).enumerate() {
            let visible = index / TOKENS * TOKENS * DIM..(index + 1) * DIM;
            let scores = keys[visible.clone()]
                .chunks(DIM)
                .map(|key| dot(query, key) * f64::from(SCALE));
            let weights = softmax(&scores.collect::<Vec<f64>>());
            expected.extend((0..DIM).map(|d| {
                let rows = values[visible.clone()].chunks(DIM);
                rows.zip(&weights)
                    .map(|(row, weight)| row[d] * weight)
                    .sum::<f64>()
            }));
        }
        assert_close(&s.download(&out)?, &expected, 0.0, 4e-6);
        Ok(())
    }
    let k = Kernels::compile(f, SOURCE)?;
    check::<f16>(&k)?;
    check::<bf16>(&k)
}
