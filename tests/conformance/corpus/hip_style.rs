//! Checks the kernels of `hip_style.cu`, which are written for AMD's GPUs.

use gpu_rt::Launch;
use half::f16;

use super::{Kernels, assert_close, dot, integers, reals, widened};
use crate::harness::{Outcome, cases};
use crate::support::Fixture;

cases! {
    wavefronts_sum_rows_of_halves,
    ballots_mark_where_runs_start,
}

const SOURCE: &str = include_str!("hip_style.cu");

fn wavefronts_sum_rows_of_halves(f: &Fixture) -> Outcome {
    const ROWS: usize = 13;
    const COLS: usize = 451;
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let (matrix, vector) = (
        reals::<f16>(ROWS * COLS, -1.0..1.0, 1),
        reals::<f16>(COLS, -1.0..1.0, 2),
    );
    let (shape, mut out) = (
        Launch::new(ROWS as u32, 192).shared_bytes(192 / 32 * 4),
        s.zeroed(ROWS)?,
    );
    let arguments = (
        &s.upload(&matrix)?,
        &s.upload(&vector)?,
        &mut out,
        COLS as i32,
    );
    // SAFETY: there are a row and a result for each block, and a shared float for each 32 threads.
    unsafe { k.run::<(*const f16, *const f16, *mut f32, i32)>("row_dots", shape, arguments)? };
    let (matrix, vector) = (widened(&matrix), widened(&vector));
    let expected: Vec<f64> = matrix.chunks(COLS).map(|row| dot(row, &vector)).collect();
    assert_close(&s.download(&out)?, &expected, 0.0, 1e-5);
    Ok(())
}

fn ballots_mark_where_runs_start(f: &Fixture) -> Outcome {
    const N: usize = 2021;
    type Signature = (*const i32, *mut u32, *mut u32, i32);
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let (values, mut expected) = (integers(N, 1..3, 1), vec![0u32; N.div_ceil(32)]);
    let (mut bitmap, mut runs) = (s.zeroed(expected.len())?, s.zeroed(1)?);
    let arguments = (&s.upload(&values)?, &mut bitmap, &mut runs, N as i32);
    // SAFETY: there are N values, and a bit for each.
    unsafe { k.run::<Signature>("mark_run_starts", Launch::new(3, 128), arguments)? };
    for i in (0..N).filter(|&i| i == 0 || values[i] != values[i - 1]) {
        expected[i / 32] |= 1 << (i % 32);
    }
    assert_eq!(s.download(&bitmap)?, expected);
    let count = values.chunk_by(|a, b| a == b).count();
    assert_eq!(s.download(&runs)?, [count as u32]);
    Ok(())
}
