//! Picks what runs a product, and does with kernels whatever that library cannot.

use gpu_rt::{BackendKind, Device, Result, Stream};
use num_complex::Complex;

use super::Activation;
use super::epilogue::{self, Packed};
use super::matvec::Matvec;
use super::product::Product;
use crate::matrix::Strided;
use crate::vendor::left_out;

pub(super) fn run(stream: &Stream, product: &Product<'_>) -> Result<()> {
    product.check()?;
    if product.c.slice.len == 0 {
        return Ok(());
    }
    if product.a.slice.len == 0 || product.alpha == Complex::ZERO {
        return epilogue::finish(stream, None, product);
    }
    if let Some(matvec) = Matvec::of(product) {
        return matvec.run(stream, product);
    }
    let stored = product.a.slice.element;
    let element = match needs_wide_factors(stream.device(), product) {
        true => stored.computed(),
        false => stored,
    };
    let needs_copy = |factor| element != stored || product.needs_conjugate_copy(factor);
    if !needs_copy(&product.a) && !needs_copy(&product.b) {
        return multiply(stream, product);
    }
    let copy = |factor| {
        let copy = needs_copy(factor).then(|| Packed::copy_of(stream, *factor, element));
        copy.transpose()
    };
    let (a, b) = (copy(&product.a)?, copy(&product.b)?);
    let product = Product {
        a: a.as_ref().map_or(product.a, Packed::strided),
        b: b.as_ref().map_or(product.b, Packed::strided),
        ..*product
    };
    multiply(stream, &product)
}

/// Returns whether 16-bit factors must be copied to `f32` for the result to be right.
fn needs_wide_factors(device: &Device, product: &Product<'_>) -> bool {
    match device.backend() {
        // The CPU's library would round its partial sums to 16 bits.
        BackendKind::Cpu => true,
        // This GPU's 16-bit matrix instructions flush subnormal numbers, and its `f32` ones do not.
        BackendKind::Hip => {
            !product.allows_flush_to_zero && device.properties().architecture.starts_with("gfx90a")
        }
        _ => false,
    }
}

/// Runs a product that is not empty, and whose factors the library can read.
#[inline]
fn multiply(stream: &Stream, product: &Product<'_>) -> Result<()> {
    #[cfg(feature = "cublas")]
    if stream.device().backend() == BackendKind::Cuda && super::cuda::try_fused(stream, product)? {
        return Ok(());
    }
    let (c, computed) = (product.c, product.c.slice.element.computed());
    let is_narrow = c.slice.element != computed;
    let plain = |c: Strided<'_>, beta| {
        let product = Product {
            c,
            beta,
            bias: None,
            activation: Activation::None,
            ..*product
        };
        gemm(stream, &product)
    };
    if is_narrow && (product.has_epilogue() || product.a.slice.element == computed) {
        // The sums stay in `f32` until the end, so that the result is rounded once.
        let sums = Packed::new(stream, c.layout, computed)?;
        plain(sums.strided(), Complex::ZERO)?;
        return epilogue::finish(stream, Some(sums.strided()), product);
    }
    plain(c, product.beta)?;
    if product.has_epilogue() {
        let beta = Complex::ONE;
        epilogue::finish(stream, None, &Product { beta, ..*product })?;
    }
    Ok(())
}

/// Runs a product that has no bias or activation.
fn gemm(stream: &Stream, product: &Product<'_>) -> Result<()> {
    match stream.device().backend() {
        #[cfg(feature = "cublas")]
        BackendKind::Cuda => super::cuda::gemm(stream, product),
        #[cfg(feature = "hipblas")]
        BackendKind::Hip => super::hip::gemm(stream, product),
        #[cfg(feature = "gemm")]
        BackendKind::Cpu => super::cpu::gemm(stream, product),
        _ => Err(left_out(stream.device(), "matmul")),
    }
}
