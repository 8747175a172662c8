//! One matrix product with all of its operands, and the same in the terms of BLAS.

use gpu_rt::{Access, Error, Result};
use num_complex::Complex;

use super::Activation;
use crate::element::{Scalar, Type};
use crate::matrix::{Layout, Strided};
use crate::slice::{Slice, check_len};

/// `c = activation(alpha * a * b + beta * c + bias)`.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub(super) a: Strided<'a>,
    pub(super) b: Strided<'a>,
    pub(super) c: Strided<'a>,
    pub(super) alpha: Complex<f64>,
    pub(super) beta: Complex<f64>,
    pub(super) bias: Option<Slice<'a>>,
    pub(super) activation: Activation,
    pub(super) allows_tf32: bool,
    pub(super) allows_flush_to_zero: bool,
}

impl<'a> Product<'a> {
    /// Fails unless the operands go together.
    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        let mut inputs = [&self.a.slice, &self.b.slice].into_iter().chain(&self.bias);
        inputs.try_for_each(|input| self.c.slice.check_apart(input))?;
        let (a, b, c) = (&self.a.layout, &self.b.layout, &self.c.layout);
        let ((m, k), (depth, n)) = (a.shape(), b.shape());
        let is_batched_as_c = |factor: &Layout| factor.batch == 1 || factor.batch == c.batch;
        let problem = if k != depth {
            "a must have as many columns as b has rows"
        } else if c.shape() != (m, n) {
            "c must have the rows of a and the columns of b"
        } else if !(is_batched_as_c(a) && is_batched_as_c(b)) {
            "a factor must be one matrix, or a batch as large as c's"
        } else if !c.is_disjoint() {
            "the matrices of c overlap"
        } else if c.is_conjugate {
            "c cannot be an adjoint"
        } else if self.activation != Activation::None && self.c.slice.element.is_complex() {
            "complex numbers have no ReLU or GELU"
        } else if let Some(bias) = self.bias {
            bias.check_aligned("the bias")?;
            return check_len("the bias", bias.len, n, "one for each column of the result");
        } else {
            return Ok(());
        };
        let message = format!("{problem}: a is {a}; b is {b}; c is {c}");
        Err(Error::invalid(message))
    }

    pub(super) fn has_epilogue(&self) -> bool {
        self.bias.is_some() || self.activation != Activation::None
    }

    /// Returns whether BLAS would see `factor` as conjugated and not transposed, which it cannot do.
    pub(super) fn needs_conjugate_copy(&self, factor: &Strided<'_>) -> bool {
        factor.layout.is_conjugate && factor.layout.is_row_major == self.c.layout.is_row_major
    }

    /// Returns whether the product sets all of `c`'s slice without reading it.
    pub(super) fn overwrites_c(&self) -> bool {
        self.beta == Complex::ZERO && self.c.layout.len() == self.c.slice.len
    }

    /// Returns the factors in the order of BLAS. That is column-major, so it computes a row-major
    /// `c` as the transpose of `b` times the transpose of `a`.
    #[inline]
    pub(super) fn factors(&self) -> [&Strided<'a>; 2] {
        match self.c.layout.is_row_major {
            true => [&self.b, &self.a],
            false => [&self.a, &self.b],
        }
    }

    /// Returns the accesses to the [`factors`](Self::factors) and to `c`.
    #[inline]
    pub(super) fn accesses(&self) -> [Access<'_>; 3] {
        let [a, b] = self.factors().map(|factor| factor.slice.read());
        match self.overwrites_c() {
            true => [a, b, self.c.slice.overwritten()],
            false => [a, b, self.c.slice.written()],
        }
    }

    /// Returns `alpha` and `beta` in the type of the sums.
    #[inline]
    pub(super) fn scales(&self) -> [Scalar; 2] {
        let computed = self.c.slice.element.computed();
        [self.alpha, self.beta].map(|scale| Scalar::of_type(computed, scale))
    }

    #[inline]
    pub(super) fn gemm(&self) -> Gemm {
        let c = &self.c.layout;
        let [a, b] = self.factors().map(|factor| Operand {
            transform: match factor.layout {
                layout if layout.is_row_major == c.is_row_major => Transform::None,
                layout if layout.is_conjugate => Transform::Adjoint,
                _ => Transform::Transpose,
            },
            leading: factor.layout.leading,
            stride: factor.layout.batch_stride,
        });
        Gemm {
            m: c.line_len,
            n: c.lines,
            k: self.a.layout.shape().1,
            batch: c.batch,
            a,
            b,
            c: Operand {
                transform: Transform::None,
                leading: c.leading,
                stride: c.batch_stride,
            },
            input: self.a.slice.element,
            output: self.c.slice.element,
            allows_tf32: self.allows_tf32,
        }
    }
}

/// The arguments of a strided, batched GEMM. Each number is above 0, but for the strides, and is
/// below 2^63.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Gemm {
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) batch: usize,
    pub(super) a: Operand,
    pub(super) b: Operand,
    pub(super) c: Operand,
    pub(super) input: Type,
    pub(super) output: Type,
    pub(super) allows_tf32: bool,
}

impl Gemm {
    /// Returns whether the sizes and leading dimensions fit a C `int`.
    pub(super) fn fits_int(&self) -> bool {
        let leading = self.a.leading | self.b.leading | self.c.leading;
        i32::try_from(self.m | self.n | self.k | self.batch | leading).is_ok()
    }
}

/// A column-major batch of matrices.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Operand {
    pub(super) transform: Transform,
    pub(super) leading: usize,
    pub(super) stride: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Transform {
    None,
    Transpose,
    Adjoint,
}
