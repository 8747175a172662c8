//! Products on the CPU, through the crate `gemm`.

use gemm::Parallelism;
use gpu_rt::{Result, Stream};
use num_complex::Complex;
use rayon::prelude::*;

use super::product::{Gemm, Operand, Product, Transform};
use crate::element::{Element, Type};
use crate::host_task;

/// Waking other threads costs more than they save below this many multiplications.
const LEAST_SHARED: usize = 1 << 20;

/// Runs a product that has no epilogue, and whose operands are all of the type of its sums.
pub(super) fn gemm(stream: &Stream, product: &Product<'_>) -> Result<()> {
    match product.c.slice.element {
        Type::F64 => enqueue::<f64>(stream, product),
        Type::ComplexF32 => enqueue::<Complex<f32>>(stream, product),
        Type::ComplexF64 => enqueue::<Complex<f64>>(stream, product),
        _ => enqueue::<f32>(stream, product),
    }
}

fn enqueue<T: Element>(stream: &Stream, product: &Product<'_>) -> Result<()> {
    let (shape, threads) = (product.gemm(), host_task::threads()?);
    assert!(shape.input == T::TYPE && shape.output == T::TYPE);
    let scales = (product.scales()).map(|scale| bytemuck::pod_read_unaligned::<T>(scale.bytes()));
    let reads_c = product.beta != Complex::ZERO;
    let work = (shape.batch * shape.m * shape.n).saturating_mul(shape.k);
    let task = move |addresses: [usize; 3]| {
        // SAFETY: the layouts fit the declared slices, and the matrices of `c` are disjoint.
        let one = |index, parallelism| unsafe {
            multiply(&shape, addresses, index, scales, reads_c, parallelism)
        };
        let (batch, cores) = (0..shape.batch, threads.current_num_threads());
        if work < LEAST_SHARED {
            batch.for_each(|index| one(index, Parallelism::None));
        } else if shape.batch >= cores {
            threads.install(|| (batch.into_par_iter()).for_each(|i| one(i, Parallelism::None)));
        } else {
            threads.install(|| batch.for_each(|index| one(index, Parallelism::Rayon(cores))));
        }
    };
    // SAFETY: the task reads the factors and writes `c`, as declared.
    unsafe { host_task::enqueue(stream, product.accesses(), task) }
}

/// Computes one matrix of the batch.
///
/// # Safety
///
/// The addresses must hold the operands that `shape` describes, and nothing else may use that matrix
/// of `c`.
unsafe fn multiply<T: Element>(
    shape: &Gemm,
    [a, b, c]: [usize; 3],
    index: usize,
    [alpha, beta]: [T; 2],
    reads_c: bool,
    parallelism: Parallelism,
) {
    // Returns a matrix's address, and the distances between its columns and between its rows.
    let locate = |address: usize, operand: Operand| {
        let start = (address as *mut T).wrapping_add(index * operand.stride);
        match operand.transform {
            Transform::None => (start, operand.leading as isize, 1),
            _ => (start, 1, operand.leading as isize),
        }
    };
    let (a, b, c) = (locate(a, shape.a), locate(b, shape.b), locate(c, shape.c));
    let is_adjoint = |operand: Operand| operand.transform == Transform::Adjoint;
    // SAFETY: the caller guarantees the memory, and `T` is one of the crate's four types. Its `alpha`
    // and `beta` are the other way round from those of BLAS.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            shape.m, shape.n, shape.k,
            c.0, c.1, c.2, reads_c,
            a.0, a.1, a.2,
            b.0, b.1, b.2,
            beta, alpha,
            false, is_adjoint(shape.a), is_adjoint(shape.b),
            parallelism,
        );
    };
}
