//! Checks the matrix products and the transpose of `matrices.cu`.

use gpu_rt::Launch;

use super::{Kernels, assert_close, integers, reals};
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, random};

cases! {
    tiles_in_shared_memory_multiply,
    patches_in_registers_multiply_and_add,
    a_padded_tile_transposes,
    a_sparse_matrix_multiplies_a_vector,
}

const SOURCE: &str = include_str!("matrices.cu");

/// Returns the product of a matrix with `depth` columns and a matrix with `depth` rows.
fn product(a: &[f32], b: &[f32], depth: usize) -> Vec<f64> {
    let cols = b.len() / depth;
    let entry = |row: &[f32], col: usize| {
        (0..depth)
            .map(|i| f64::from(row[i]) * f64::from(b[i * cols + col]))
            .sum()
    };
    a.chunks(depth)
        .flat_map(|row| (0..cols).map(move |col| entry(row, col)))
        .collect()
}

fn tiles(rows: usize, cols: usize, side: usize) -> (u32, u32) {
    (cols.div_ceil(side) as u32, rows.div_ceil(side) as u32)
}

/// Returns random matrices whose product has `m` rows and `n` columns.
fn factors(m: usize, n: usize, depth: usize) -> [Vec<f32>; 2] {
    [(m * depth, 1), (depth * n, 2)].map(|(len, seed)| reals(len, -1.0..1.0, seed))
}

fn tiles_in_shared_memory_multiply(f: &Fixture) -> Outcome {
    type Signature = (*const f32, *const f32, *mut f32, i32, i32, i32);
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let (m, n, depth) = (45, 27, 53);
    let [a, b] = factors(m, n, depth);
    let (shape, mut c) = (Launch::new(tiles(m, n, 16), (16, 16)), s.zeroed(m * n)?);
    let arguments = (
        &s.upload(&a)?,
        &s.upload(&b)?,
        &mut c,
        m as i32,
        n as i32,
        depth as i32,
    );
    // SAFETY: the matrices have those shapes.
    unsafe { k.run::<Signature>("tiled_product", shape, arguments)? };
    assert_close(&s.download(&c)?, &product(&a, &b, depth), 0.0, 5e-6);
    Ok(())
}

fn patches_in_registers_multiply_and_add(f: &Fixture) -> Outcome {
    type Signature = (*const f32, *const f32, *mut f32, i32, i32, i32, f32, f32);
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let (m, n, depth) = (67, 44, 28);
    let [a, b] = factors(m, n, depth);
    let old = reals::<f32>(m * n, -1.0..1.0, 3);
    let (shape, mut c) = (Launch::new(tiles(m, n, 32), 64), s.upload(&old)?);
    let arguments = (
        &s.upload(&a)?,
        &s.upload(&b)?,
        &mut c,
        m as i32,
        n as i32,
        depth as i32,
        0.75,
        -2.0,
    );
    // SAFETY: the matrices have those shapes, and their rows are whole float4s.
    unsafe { k.run::<Signature>("register_tiled_product", shape, arguments)? };
    let expected: Vec<f64> = (product(&a, &b, depth).iter().zip(old))
        .map(|(new, old)| 0.75 * new - 2.0 * f64::from(old))
        .collect();
    assert_close(&s.download(&c)?, &expected, 0.0, 5e-6);
    Ok(())
}

fn a_padded_tile_transposes(f: &Fixture) -> Outcome {
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let (rows, cols) = (71, 101);
    let (values, mut out) = (random::<u32>(rows * cols, 1), s.zeroed(rows * cols)?);
    let shape = Launch::new(tiles(rows, cols, 32), (32, 8));
    let arguments = (&s.upload(&values)?, &mut out, rows as i32, cols as i32);
    // SAFETY: both matrices have rows x cols elements.
    unsafe { k.run::<(*const u32, *mut u32, i32, i32)>("transpose", shape, arguments)? };
    let expected = (0..rows * cols).map(|i| values[i % rows * cols + i / rows]);
    assert_eq!(s.download(&out)?, expected.collect::<Vec<u32>>());
    Ok(())
}

fn a_sparse_matrix_multiplies_a_vector(f: &Fixture) -> Outcome {
    const ROWS: usize = 211;
    const COLS: usize = 157;
    type Signature = (
        *const i32,
        *const i32,
        *const f64,
        *const f64,
        *mut f64,
        i32,
    );
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let mut starts = vec![0];
    // About one row in seven is empty.
    for length in integers(ROWS, -5..40, 1) {
        starts.push(starts[starts.len() - 1] + length.max(0));
    }
    let columns = integers(starts[ROWS] as usize, 0..COLS as i32, 2);
    let entries = reals::<f64>(columns.len(), -1.0..1.0, 3);
    let (x, mut y) = (
        reals::<f64>(COLS, -1.0..1.0, 4),
        s.upload(&[f64::NAN; ROWS])?,
    );
    let arguments = (
        &s.upload(&starts)?,
        &s.upload(&columns)?,
        &s.upload(&entries)?,
        &s.upload(&x)?,
        &mut y,
        ROWS as i32,
    );
    // SAFETY: the starts stay within the entries, and the columns within x.
    unsafe { k.run::<Signature>("csr_product", Launch::over(8 * ROWS), arguments)? };
    let term = |i: i32| entries[i as usize] * x[columns[i as usize] as usize];
    let expected: Vec<f64> = starts
        .windows(2)
        .map(|row| (row[0]..row[1]).map(term).sum())
        .collect();
    assert_close(&s.download(&y)?, &expected, 0.0, 1e-14);
    Ok(())
}
