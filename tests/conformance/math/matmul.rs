//! Tests matrix products against plain loops.

use bytemuck::Zeroable;
use gpu_rt::{Attribute, BackendKind, Buffer, Memory, Result};
use gpu_rt_math::{Activation, Complex, Factor, Matmul, Matrix, ProductOf, matmul, matvec};
use half::{bf16, f16};

use super::{bits, need_library, outcome_at, output, small_numbers};
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid};

cases! {
    real_matrices_of_any_layout_multiply,
    halves_of_any_layout_multiply,
    complex_matrices_of_any_layout_multiply,
    scaling_a_bias_and_an_activation_apply,
    an_activation_keeps_a_nan,
    nothing_is_rounded_early_unless_asked,
    subnormal_factors_are_not_flushed_unless_asked,
    a_matrix_multiplies_a_vector,
    halves_multiply_one_vector,
    halves_multiply_one_vector_into_singles,
    a_product_may_be_the_matrix_of_the_next,
    a_product_refuses_what_does_not_fit,
}

type Exact = Complex<f64>;

pub(super) trait Number: Factor {
    /// The relative error of one rounding, times two.
    const EPSILON: f64;
    /// Rounds a number, and drops the imaginary part for a real type.
    fn of(value: Exact) -> Self;
    fn exact(self) -> Exact;
    fn scale(value: Exact) -> Self::Scale;
}

macro_rules! number {
    ($type:ty, $scale:ty, $epsilon:expr, |$z:ident| $of:expr, |$x:ident| $exact:expr) => {
        impl Number for $type {
            const EPSILON: f64 = $epsilon;
            fn of($z: Exact) -> Self {
                $of
            }
            fn exact(self) -> Exact {
                let $x = self;
                $exact
            }
            fn scale(value: Exact) -> $scale {
                <$scale>::of(value)
            }
        }
    };
}
number!(f16, f32, 1e-3, |z| f16::from_f64(z.re), |x| x
    .to_f64()
    .into());
number!(bf16, f32, 8e-3, |z| bf16::from_f64(z.re), |x| x
    .to_f64()
    .into());
number!(f32, f32, 1.2e-7, |z| z.re as f32, |x| f64::from(x).into());
number!(f64, f64, 2.3e-16, |z| z.re, |x| x.into());
number!(Exact, Exact, 2.3e-16, |z| z, |x| x);
#[rustfmt::skip]
number!(Complex<f32>, Complex<f32>, 1.2e-7,
    |z| Complex::new(z.re as f32, z.im as f32), |x| Complex::new(x.re.into(), x.im.into()));

/// Returns multiples of 1/4, whose products add up exactly in `f32`.
fn numbers<T: Number>(len: usize, seed: u64) -> Vec<T> {
    let parts = small_numbers(2 * len, seed);
    let number = |pair: &[i8]| T::of(Exact::new(pair[0].into(), pair[1].into()) / 4.0);
    parts.chunks(2).map(number).collect()
}

pub(super) fn need_blas(f: &Fixture) -> Outcome {
    let (x, mut y) = (f.stream.zeroed::<f32>(1)?, f.stream.zeroed::<f32>(1)?);
    need_library(matvec(&f.stream, Matrix::new(&x, 1, 1), &x, &mut y))
}

/// How a test lays out one operand.
#[derive(Clone, Copy, Debug, Default)]
struct Form {
    is_transposed: bool,
    is_conjugate: bool,
    /// The elements before the first matrix, and the gap after each line and matrix.
    padding: usize,
    /// Whether the matrices of a batch lie side by side, as attention's heads do.
    is_interleaved: bool,
    /// Whether it is one matrix for the whole batch.
    is_shared: bool,
}

#[derive(Clone, Copy, Debug)]
struct Operand {
    form: Form,
    batch: usize,
    shape: (usize, usize),
    leading: usize,
    stride: usize,
}

impl Operand {
    fn new(form: Form, batch: usize, shape: (usize, usize)) -> Self {
        let batch = if form.is_shared { 1 } else { batch };
        let (lines, line_len) = if form.is_transposed {
            (shape.1, shape.0)
        } else {
            shape
        };
        let padded = line_len + form.padding;
        let (leading, stride) = match form.is_interleaved {
            true => (padded * batch.max(1), padded),
            false => (padded, lines * padded + form.padding),
        };
        Self {
            form,
            batch,
            shape,
            leading,
            stride,
        }
    }

    fn at(&self, matrix: usize, row: usize, column: usize) -> usize {
        let (line, place) = if self.form.is_transposed {
            (column, row)
        } else {
            (row, column)
        };
        self.form.padding + matrix % self.batch * self.stride + line * self.leading + place
    }

    fn len(&self) -> usize {
        match self.batch * self.shape.0 * self.shape.1 {
            0 => self.form.padding,
            _ => self.at(self.batch - 1, self.shape.0 - 1, self.shape.1 - 1) + 1,
        }
    }

    fn get<T: Number>(&self, host: &[T], matrix: usize, row: usize, column: usize) -> Exact {
        let value = host[self.at(matrix, row, column)].exact();
        if self.form.is_conjugate {
            value.conj()
        } else {
            value
        }
    }

    fn matrix<M: Memory<Element: Number>>(&self, memory: M) -> Matrix<M> {
        let (rows, columns) = self.shape;
        let matrix = match (self.form.is_transposed, self.form.is_conjugate) {
            (false, false) => Matrix::new(memory, rows, columns),
            (true, false) => Matrix::new(memory, columns, rows).transposed(),
            (true, true) => Matrix::new(memory, columns, rows).adjoint(),
            (false, true) => Matrix::column_major(memory, columns, rows).adjoint(),
        };
        matrix
            .leading_dimension(self.leading)
            .batched(self.batch, self.stride)
    }
}

#[derive(Clone, Copy, Debug)]
struct Problem {
    /// The batch, m, n and k.
    sizes: [usize; 4],
    forms: [Form; 3],
    alpha: Exact,
    beta: Exact,
    has_bias: bool,
    activation: Activation,
}

impl Problem {
    fn new(sizes: [usize; 4]) -> Self {
        Self {
            sizes,
            forms: Default::default(),
            alpha: Exact::ONE,
            beta: Exact::ZERO,
            has_bias: false,
            activation: Activation::None,
        }
    }

    fn check<T: Number, U: Number + ProductOf<T>>(&self, f: &Fixture) -> Result<()> {
        let [batch, m, n, k] = self.sizes;
        let a = Operand::new(self.forms[0], batch, (m, k));
        let b = Operand::new(self.forms[1], batch, (k, n));
        let c = Operand::new(self.forms[2], batch, (m, n));
        let (host_a, host_b) = (numbers::<T>(a.len(), 1), numbers::<T>(b.len(), 2));
        let (mut before, host_bias) = (numbers::<U>(c.len(), 3), numbers::<U>(n + 1, 4));
        if self.beta == Exact::ZERO {
            before.fill(U::of(Exact::new(f64::NAN, f64::NAN)));
        }
        let (on_a, on_b) = (f.stream.upload(&host_a)?, f.stream.upload(&host_b)?);
        let (bias, bias_start) = (f.stream.upload(&host_bias)?, c.form.padding % 2);
        let bias = bias.slice(bias_start..bias_start + n)?;
        let mut settings = Matmul::new().activation(self.activation);
        settings = settings
            .alpha(U::scale(self.alpha))
            .beta(U::scale(self.beta));
        if self.has_bias {
            settings = settings.bias(&bias);
        }
        let mut found = outcome_at(f, 0, &before, |s, on_c| {
            let on_a = a.matrix(on_a.slice(a.form.padding..)?);
            let on_b = b.matrix(on_b.slice(b.form.padding..)?);
            settings.run(s, on_a, on_b, c.matrix(on_c.slice_mut(c.form.padding..)?))
        })?;

        let (alpha, beta) = (U::of(self.alpha).exact(), U::of(self.beta).exact());
        for index in 0..batch * m * n {
            let (matrix, row, column) = (index / (m * n), index / n % m, index % n);
            let term = |i| a.get(&host_a, matrix, row, i) * b.get(&host_b, matrix, i, column);
            let (mut x, at) = (
                alpha * (0..k).map(term).sum::<Exact>(),
                c.at(matrix, row, column),
            );
            if beta != Exact::ZERO {
                x += beta * before[at].exact();
            }
            if self.has_bias {
                x += host_bias[bias_start + column].exact();
            }
            let mut tolerance = 0.0;
            if self.activation == Activation::Relu {
                x.re = x.re.max(0.0);
            } else if self.activation == Activation::Gelu {
                tolerance = 4.0 * U::EPSILON * x.re.abs();
                let inner = (2.0 / std::f64::consts::PI).sqrt() * (x.re + 0.044715 * x.re.powi(3));
                x.re *= 0.5 * (1.0 + inner.tanh());
            }
            let (got, expected) = (found[at].exact(), U::of(x).exact());
            let what = std::any::type_name::<(T, U)>();
            let is_right = (got - expected).norm() <= tolerance;
            assert!(
                is_right,
                "{what}, element {index}: {got}, not {expected}, in {self:?}"
            );
            found[at] = before[at];
        }
        assert!(
            bits(&found) == bits(&before),
            "the gaps changed in {self:?}"
        );
        Ok(())
    }
}

fn check_layouts<T: Number, U: Number + ProductOf<T>>(f: &Fixture) -> Outcome {
    need_blas(f)?;
    let is_complex = T::of(Exact::I).exact() == Exact::I;
    #[rustfmt::skip]
    let sizes = [
        [1, 1, 1, 1], [1, 7, 5, 3], [3, 17, 9, 33], [1, 32, 24, 40], [2, 1, 19, 64], [1, 23, 1, 50],
        [2, 6, 5, 1], [1, 0, 5, 3], [1, 4, 5, 0], [0, 2, 2, 2],
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for (round, sizes) in sizes.into_iter().cycle().take(40).enumerate() {
        let mut problem = Problem::new(sizes);
        for (index, form) in problem.forms.iter_mut().enumerate() {
            *form = Form {
                is_transposed: rng.bool(),
                is_conjugate: is_complex && index < 2 && rng.bool(),
                padding: if round < 10 { 0 } else { rng.usize(..4) },
                is_interleaved: rng.bool(),
                is_shared: index < 2 && rng.u8(..3) == 0,
            };
        }
        if round % 3 == 0 {
            (problem.alpha, problem.beta) = (Exact::new(0.5, 1.0), Exact::new(-2.0, 0.5));
        }
        problem.has_bias = is_complex && round % 4 == 0;
        problem.check::<T, U>(f)?;
    }
    Ok(())
}

fn real_matrices_of_any_layout_multiply(f: &Fixture) -> Outcome {
    check_layouts::<f32, f32>(f)?;
    check_layouts::<f64, f64>(f)?;
    // These are large enough to be shared between threads: by matrix, and within one.
    Problem::new([70, 30, 20, 30]).check::<f32, f32>(f)?;
    Ok(Problem::new([1, 129, 65, 130]).check::<f32, f32>(f)?)
}

fn halves_of_any_layout_multiply(f: &Fixture) -> Outcome {
    check_layouts::<f16, f16>(f)?;
    check_layouts::<bf16, bf16>(f)?;
    check_layouts::<f16, f32>(f)
}

fn complex_matrices_of_any_layout_multiply(f: &Fixture) -> Outcome {
    check_layouts::<Complex<f32>, Complex<f32>>(f)?;
    check_layouts::<Exact, Exact>(f)?;
    // With k = 0, only the epilogue runs.
    let (bias, infinite) = (
        f.stream.upload(&[Exact::I])?,
        Exact::new(f64::INFINITY, 1.0),
    );
    let (settings, a) = (
        Matmul::new().beta(Exact::ONE).bias(&bias),
        Matrix::new(&bias, 1, 0),
    );
    let found = outcome_at(f, 0, &[infinite], |s, c| {
        settings.run(s, a, a.transposed(), Matrix::new(c, 1, 1))
    })?;
    assert_eq!(found, [infinite + Exact::I]);
    Ok(())
}

pub(super) fn epilogues_match_plain_rust<T: Number>(f: &Fixture) -> Outcome {
    need_blas(f)?;
    let activations = [Activation::None, Activation::Relu, Activation::Gelu];
    for (sizes, padding) in [
        ([1, 16, 24, 32], 0),
        ([2, 5, 7, 9], 1),
        ([1, 1, 64, 48], 0),
        ([1, 3, 4, 0], 2),
    ] {
        for (round, activation) in (0..4).flat_map(|round| activations.map(|a| (round, a))) {
            let mut problem = Problem::new(sizes);
            problem.forms[2].padding = padding;
            problem.forms[2].is_transposed = round == 3;
            (problem.has_bias, problem.activation) = (round > 0, activation);
            if round == 2 {
                (problem.alpha, problem.beta) = (0.5.into(), 2.0.into());
            }
            problem.check::<T, T>(f)?;
        }
    }
    Ok(())
}

fn scaling_a_bias_and_an_activation_apply(f: &Fixture) -> Outcome {
    epilogues_match_plain_rust::<f32>(f)?;
    epilogues_match_plain_rust::<f64>(f)?;
    epilogues_match_plain_rust::<f16>(f)?;
    let mut problem = Problem::new([1, 8, 16, 24]);
    problem.has_bias = true;
    problem.check::<bf16, bf16>(f)?;
    Ok(problem.check::<bf16, f32>(f)?)
}

fn an_activation_keeps_a_nan(f: &Fixture) -> Outcome {
    fn check<T: Number>(f: &Fixture, m: usize) -> Outcome {
        let a = f.stream.upload(&vec![T::of(f64::NAN.into()); m * 64])?;
        let b = f.stream.upload(&numbers::<T>(64 * 64, 1))?;
        let product = |settings: Matmul<'_, T>| {
            let (a, b) = (Matrix::new(&a, m, 64), Matrix::new(&b, 64, 64));
            output::<T>(f, m * 64, |s, c| {
                settings.run(s, a, b, Matrix::new(c, m, 64))
            })
        };
        for activation in [Activation::Relu, Activation::Gelu] {
            let found = product(Matmul::new().activation(activation))?;
            assert!(
                found.iter().all(|x| x.exact().is_nan()),
                "{activation:?}, {m}: {:?}",
                found[0]
            );
        }
        // With an alpha of 0, the factors are not read.
        let found = product(Matmul::new().alpha(Zeroable::zeroed()))?;
        assert!(found.iter().all(|x| x.exact() == Exact::ZERO));
        Ok(())
    }
    need_blas(f)?;
    [1, 64]
        .into_iter()
        .try_for_each(|m| check::<f32>(f, m).and_then(|()| check::<f16>(f, m)))
}

fn nothing_is_rounded_early_unless_asked(f: &Fixture) -> Outcome {
    need_blas(f)?;
    // TF32 would round this factor to 1.
    let (n, factor) = (128, 1.0 + 1.0 / 4096.0);
    let a = f.stream.upload(&vec![factor; n * n])?;
    let b = f.stream.upload(&vec![1.0_f32; n * n])?;
    let product = |settings: Matmul<'_, f32>| {
        let (a, b) = (Matrix::new(&a, n, n), Matrix::new(&b, n, n));
        output(f, n * n, |s, c| settings.run(s, a, b, Matrix::new(c, n, n)))
    };
    assert!(product(Matmul::new())?.iter().all(|&x| x == 128.0 * factor));
    let rounded = product(Matmul::new().allow_tf32())?;
    let major = || f.device.attribute(Attribute::ComputeCapabilityMajor);
    let has_tf32 = f.is(BackendKind::Cuda) && major()? >= 8;
    let expected = if has_tf32 { 128.0 } else { 128.0 * factor };
    assert!(rounded.iter().all(|&x| x == expected));

    // A long, thin product is split along k. Its partial sums overflow `f16`, and then cancel.
    let (m, k) = (8, 1 << 14);
    let value = |index| f16::from_f32(if index % k < k / 2 { 256.0 } else { -256.0 });
    let a = f
        .stream
        .upload(&(0..m * k).map(value).collect::<Vec<_>>())?;
    let b = f.stream.upload(&vec![f16::from_f32(4.0); k * m])?;
    let (a, b) = (Matrix::new(&a, m, k), Matrix::new(&b, k, m));
    let found = output::<f16>(f, m * m, |s, c| matmul(s, a, b, Matrix::new(c, m, m)))?;
    assert_eq!(found, [f16::ZERO; 64]);
    let found = output::<f16>(f, m * m, |s, c| {
        let bias = s.zeroed(m)?;
        (Matmul::new().bias(&bias)).run(s, a, b, Matrix::column_major(c, m, m))
    })?;
    assert_eq!(found, [f16::ZERO; 64]);
    Ok(())
}

fn subnormal_factors_are_not_flushed_unless_asked(f: &Fixture) -> Outcome {
    fn check<T: Factor>(f: &Fixture, [tiny, large]: [T; 2], expected: f32) -> Outcome
    where
        f32: ProductOf<T>,
    {
        const N: usize = 128;
        let tiny = f.stream.upload(&[tiny; N * N])?;
        let large = f.stream.upload(&[large; N * N])?;
        let can_flush = f.device.properties().architecture.starts_with("gfx90a");
        let flushed = if can_flush { 0.0 } else { expected };
        for [a, b] in [[&tiny, &large], [&large, &tiny]] {
            let (a, b) = (Matrix::new(a, N, N), Matrix::new(b, N, N));
            let product = |settings: Matmul<'_, f32>| {
                output(f, N * N, |s, c| settings.run(s, a, b, Matrix::new(c, N, N)))
            };
            assert_eq!(product(Matmul::new())?, [expected; N * N]);
            assert_eq!(
                product(Matmul::new().allow_flush_to_zero())?,
                [flushed; N * N]
            );
        }
        Ok(())
    }
    need_blas(f)?;
    // These are 2^-24 by 2^10, and 2^-133 by 2^119.
    check(f, [f16::from_bits(1), f16::from_f32(1024.0)], 1.0 / 128.0)?;
    check(
        f,
        [bf16::from_bits(1), bf16::from_bits(0x7b00)],
        1.0 / 128.0,
    )
}

fn a_matrix_multiplies_a_vector(f: &Fixture) -> Outcome {
    need_blas(f)?;
    let a = f.stream.upload(&[1.0, 2.0, 3.0, f64::NAN, 4.0, 5.0, 6.0])?;
    let a = Matrix::new(&a, 2, 3).leading_dimension(4);
    let (x, bias) = (
        f.stream.upload(&[1.0, 10.0, 100.0])?,
        f.stream.upload(&[0.5; 3])?,
    );
    assert_eq!(
        output::<f64>(f, 2, |s, y| matvec(s, a, &x, y))?,
        [321.0, 654.0]
    );
    let settings = Matmul::new().beta(2.0).bias(&bias);
    let found = outcome_at(f, 1, &[1000.0; 3], |s, y| {
        settings.run_matvec(s, a.transposed(), x.slice(..2)?, y)
    })?;
    assert_eq!(found, [2041.5, 2052.5, 2063.5]);
    Ok(())
}

fn check_one_vector<T: Number, U: Number + ProductOf<T>>(
    f: &Fixture,
    activation: Activation,
) -> Outcome {
    need_blas(f)?;
    // A row takes from one thread to a whole block.
    #[rustfmt::skip]
    let sizes = [(1, 8), (300, 8), (37, 72), (9, 768), (5, 1032), (3, 3072), (2, 8200)];
    for (round, (rows, k)) in sizes.into_iter().enumerate() {
        for sizes in [[1, 1, rows, k], [1, rows, 1, k]] {
            let mut problem = Problem::new(sizes);
            (problem.forms[1].is_transposed, problem.activation) = (true, activation);
            problem.check::<T, U>(f)?;
            // A padding of 8 keeps the factors aligned.
            (problem.forms[0].padding, problem.forms[1].padding) = (8, 8);
            (problem.forms[2].padding, problem.forms[2].is_transposed) = (3, round % 2 == 0);
            (problem.alpha, problem.beta, problem.has_bias) = (0.5.into(), 2.0.into(), true);
            problem.check::<T, U>(f)?;
        }
    }
    Ok(())
}

pub(super) fn halves_multiply_one_vector_into_singles(f: &Fixture) -> Outcome {
    check_one_vector::<f16, f32>(f, Activation::None)
}

fn halves_multiply_one_vector(f: &Fixture) -> Outcome {
    check_one_vector::<f16, f16>(f, Activation::Gelu)?;
    check_one_vector::<bf16, bf16>(f, Activation::Relu)?;
    // Each of these is just too long, uneven or misaligned for our kernel.
    for (k, paddings) in [(32_776, [0, 0]), (12, [0, 0]), (16, [4, 0]), (16, [0, 4])] {
        let mut problem = Problem::new([1, 3, 1, k]);
        problem.forms[1].is_transposed = true;
        [problem.forms[0].padding, problem.forms[1].padding] = paddings;
        problem.check::<f16, f32>(f)?;
    }
    Ok(())
}

/// A product may start before the last has finished, and must not read any operand until it has.
fn a_product_may_be_the_matrix_of_the_next(f: &Fixture) -> Outcome {
    const N: usize = 64;
    const STEPS: usize = 40;
    need_blas(f)?;
    let ones = f.stream.upload(&vec![f16::ONE; N * N * 64])?;
    let unit: Vec<_> = (0..N).map(|i| f16::from(u8::from(i == 5))).collect();
    let unit = f.stream.upload(&unit)?;
    let found = output::<f16>(f, STEPS * N, |s, mut columns| {
        let mut matrix = s.zeroed::<f16>(N * N)?;
        let (add_one, tall) = (Matmul::new().beta(1.0), Matrix::new(&ones, N * N, 64));
        (0..STEPS).try_for_each(|step| {
            add_one.run_matvec(s, tall, &unit, &mut matrix)?;
            let column = columns.view_mut().slice_mut(step * N..(step + 1) * N)?;
            matvec(s, Matrix::new(&matrix, N, N), &unit, column)
        })
    })?;
    let expected = (0..STEPS * N).map(|i| f16::from_f32((i / N + 1) as f32));
    assert_eq!(found, expected.collect::<Vec<_>>());
    Ok(())
}

fn a_product_refuses_what_does_not_fit(f: &Fixture) -> Outcome {
    let s = &f.stream;
    let (x, mut y): (Buffer<f32>, Buffer<f32>) = (s.zeroed(24)?, s.zeroed(24)?);
    let of = |rows, columns| Matrix::new(&x, rows, columns);
    let mut product = |a, b, rows, columns, (batch, stride)| {
        matmul(
            s,
            a,
            b,
            Matrix::new(&mut y, rows, columns).batched(batch, stride),
        )
    };
    let single = (1, 0);
    assert_invalid(
        product(of(2, 3), of(4, 2), 2, 2, single),
        &["matmul", "a is 2 x 3", "b is 4 x 2"],
    );
    assert_invalid(product(of(2, 3), of(3, 2), 2, 3, single), &["c is 2 x 3"]);
    assert_invalid(
        product(of(5, 5), of(5, 1), 5, 1, single),
        &["a is 5 x 5", "25", "24"],
    );
    assert_invalid(
        product(of(2, 3), of(3, 2), 2, 2, (2, 3)),
        &["overlap", "stride of 3"],
    );
    assert_invalid(product(of(2, 3), of(3, 2), 2, 2, (3, 11)), &["26", "24"]);
    assert_invalid(
        product(of(2, 3).batched(2, 6), of(3, 2), 2, 2, (3, 4)),
        &["batch of 2", "batch of 3"],
    );
    assert_invalid(
        product(of(usize::MAX, 2), of(2, 2), 2, 2, single),
        &["overflows"],
    );
    let biased = Matmul::new()
        .bias(&x)
        .run(s, of(2, 3), of(3, 2), Matrix::new(&mut y, 2, 2));
    assert_invalid(biased, &["bias has 24", "needs 2"]);
    assert_invalid(
        matvec(s, of(2, 3), &x, &mut y),
        &["matvec", "x has 24", "needs 3"],
    );

    let z = Matrix::new(x.cast::<Complex<f32>>()?, 1, 1);
    let relu = Matmul::new().activation(Activation::Relu);
    let result = relu.run(s, z, z, Matrix::new(y.cast_mut::<Complex<f32>>()?, 1, 1));
    assert_invalid(result, &["complex"]);
    let misaligned = y.slice_mut(1..3)?.cast_mut::<Complex<f32>>()?;
    assert_invalid(
        matmul(s, z, z, Matrix::new(misaligned, 1, 1)),
        &["c is at", "8 bytes"],
    );
    Ok(())
}
