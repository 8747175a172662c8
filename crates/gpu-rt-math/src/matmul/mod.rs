//! Matrix products.
//!
//! This file has the public types. `product.rs` checks a product, and `route.rs` picks what runs
//! it.

#[cfg(feature = "gemm")]
mod cpu;
#[cfg(feature = "cublas")]
mod cuda;
mod epilogue;
#[cfg(feature = "hipblas")]
mod hip;
mod matvec;
mod product;
mod route;

use gpu_rt::{Error, Memory, MemoryMut, Result, Stream, View};
use num_complex::Complex;

use crate::during;
use crate::element::Element;
use crate::matrix::{Layout, Matrix, Strided};
use crate::slice::{Slice, check_len};
use product::Product;

/// An element type of a matrix product: `f32`, `f64`, a [`Complex`] of either, `f16` or `bf16`.
pub trait Factor: Element {
    /// The type of `alpha`, `beta` and the sums. It is `f32` for `f16` and `bf16`.
    type Scale: Element + sealed::Scale;
}

/// An element type of the product of matrices of `T`. That is `T` itself, or `f32` for `f16` and
/// `bf16`.
pub trait ProductOf<T: Factor>: Factor + sealed::ProductOf<T> {}

mod sealed {
    pub trait Scale {
        fn widened(self) -> num_complex::Complex<f64>;
    }

    pub trait ProductOf<T> {}
}

macro_rules! factor {
    ($element:ty, |$value:ident| $widened:expr) => {
        impl Factor for $element {
            type Scale = Self;
        }
        impl sealed::Scale for $element {
            fn widened(self) -> Complex<f64> {
                let $value = self;
                $widened
            }
        }
    };
    ($half:ty) => {
        impl Factor for $half {
            type Scale = f32;
        }
        impl sealed::ProductOf<$half> for f32 {}
        impl ProductOf<$half> for f32 {}
    };
}
factor!(f32, |x| f64::from(x).into());
factor!(f64, |x| x.into());
factor!(Complex<f32>, |z| Complex::new(z.re.into(), z.im.into()));
factor!(Complex<f64>, |z| z);
#[cfg(feature = "half")]
factor!(gpu_rt::half::f16);
#[cfg(feature = "half")]
factor!(gpu_rt::half::bf16);

impl<T: Factor> sealed::ProductOf<T> for T {}
impl<T: Factor> ProductOf<T> for T {}

/// A function that a [`Matmul`] applies to each real result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// `x`.
    #[default]
    None,
    /// `max(x, 0)`.
    Relu,
    /// GELU in its `tanh` form, as in GPT-2: `x / 2 * (1 + tanh(√(2 / π) * (x + 0.044715 x³)))`.
    Gelu,
}

/// The settings of `c = activation(alpha * a * b + beta * c + bias)`, where `c` has elements of
/// `U`.
///
/// ```
/// # use gpu_rt_math::{Activation, Matmul, Matrix};
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let x = stream.upload(&[1.0_f32, 2.0])?;
/// let (weights, bias) = (stream.upload(&[1.0_f32, 1.0, -1.0, -1.0])?, stream.upload(&[0.5_f32, 0.5])?);
/// let mut y = stream.zeroed::<f32>(2)?;
/// let layer = Matmul::new().bias(&bias).activation(Activation::Relu);
/// layer.run(&stream, Matrix::new(&x, 1, 2), Matrix::new(&weights, 2, 2).transposed(), Matrix::new(&mut y, 1, 2))?;
/// assert_eq!(stream.download(&y)?, [3.5, 0.0]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Matmul<'a, U: Factor> {
    alpha: Complex<f64>,
    beta: Complex<f64>,
    bias: Option<View<'a, U>>,
    activation: Activation,
    allows_tf32: bool,
    allows_flush_to_zero: bool,
}

impl<U: Factor> Default for Matmul<'_, U> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, U: Factor> Matmul<'a, U> {
    /// Creates the settings of `c = a * b`.
    pub fn new() -> Self {
        Self {
            alpha: Complex::ONE,
            beta: Complex::ZERO,
            bias: None,
            activation: Activation::None,
            allows_tf32: false,
            allows_flush_to_zero: false,
        }
    }

    /// Scales the product. With 0, `a` and `b` are not read.
    pub fn alpha(mut self, alpha: U::Scale) -> Self {
        self.alpha = sealed::Scale::widened(alpha);
        self
    }

    /// Adds this multiple of `c`'s old value. With 0, the default, `c` is not read.
    pub fn beta(mut self, beta: U::Scale) -> Self {
        self.beta = sealed::Scale::widened(beta);
        self
    }

    /// Adds `bias` to every row. It has an element for each column of `c`.
    pub fn bias(mut self, bias: &'a impl Memory<Element = U>) -> Self {
        self.bias = Some(bias.as_view());
        self
    }

    /// Applies a function to each result.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.activation = activation;
        self
    }

    /// Lets an NVIDIA GPU round `f32` factors to TF32, with 10 bits of fraction, to use its tensor
    /// cores.
    pub fn allow_tf32(mut self) -> Self {
        self.allows_tf32 = true;
        self
    }

    /// Lets AMD's `gfx90a` use its 16-bit matrix instructions, which take subnormal factors for
    /// zero. Without this, it multiplies `f32` copies of `f16` and `bf16` factors, which is slower.
    pub fn allow_flush_to_zero(mut self) -> Self {
        self.allows_flush_to_zero = true;
        self
    }

    /// Queues the product of an `m` by `k` matrix `a` and a `k` by `n` matrix `b`.
    ///
    /// If `c` is a batch, each of `a` and `b` is either a batch of the same count, or one matrix
    /// for all. Whatever lies between the rows and matrices of `c` keeps its value.
    #[inline]
    pub fn run<T: Factor>(
        &self,
        stream: &Stream,
        a: Matrix<impl Memory<Element = T>>,
        b: Matrix<impl Memory<Element = T>>,
        c: Matrix<impl MemoryMut<Element = U>>,
    ) -> Result<()>
    where
        U: ProductOf<T>,
    {
        during("matmul", || {
            let product = self.product(a.checked("a")?, b.checked("b")?, c.checked("c")?)?;
            route::run(stream, &product)
        })
    }

    /// Queues the product of one matrix `a` and a vector `x`. A bias has the length of `y`.
    #[inline]
    pub fn run_matvec<T: Factor>(
        &self,
        stream: &Stream,
        a: Matrix<impl Memory<Element = T>>,
        x: impl Memory<Element = T>,
        y: impl MemoryMut<Element = U>,
    ) -> Result<()>
    where
        U: ProductOf<T>,
    {
        during("matvec", || {
            let (a, x, y) = (a.checked("a")?, Slice::new(&x)?, Slice::new(&y)?);
            let (rows, columns) = a.layout.shape();
            if a.layout.batch != 1 {
                let message = format!("a is {}, and only matmul takes a batch", a.layout);
                return Err(Error::invalid(message));
            }
            check_len("x", x.len, columns, "one for each column of a")?;
            check_len("y", y.len, rows, "one for each row of a")?;
            let x = Strided::new(x, Layout::dense(1, columns), "x")?;
            let y = Strided::new(y, Layout::dense(1, rows), "y")?;
            route::run(stream, &self.product(x, a.transposed(), y)?)
        })
    }

    #[inline]
    fn product<'b>(
        &'b self,
        a: Strided<'b>,
        b: Strided<'b>,
        c: Strided<'b>,
    ) -> Result<Product<'b>> {
        Ok(Product {
            a,
            b,
            c,
            alpha: self.alpha,
            beta: self.beta,
            bias: self.bias.map(Slice::of_view).transpose()?,
            activation: self.activation,
            allows_tf32: self.allows_tf32,
            allows_flush_to_zero: self.allows_flush_to_zero,
        })
    }
}

/// Queues `c = a * b`. It is short for [`Matmul::run`] with the default settings.
#[inline]
pub fn matmul<T: Factor>(
    stream: &Stream,
    a: Matrix<impl Memory<Element = T>>,
    b: Matrix<impl Memory<Element = T>>,
    c: Matrix<impl MemoryMut<Element: ProductOf<T>>>,
) -> Result<()> {
    Matmul::new().run(stream, a, b, c)
}

/// Queues `y = a * x`. It is short for [`Matmul::run_matvec`] with the default settings.
#[inline]
pub fn matvec<T: Factor>(
    stream: &Stream,
    a: Matrix<impl Memory<Element = T>>,
    x: impl Memory<Element = T>,
    y: impl MemoryMut<Element: ProductOf<T>>,
) -> Result<()> {
    Matmul::new().run_matvec(stream, a, x, y)
}
