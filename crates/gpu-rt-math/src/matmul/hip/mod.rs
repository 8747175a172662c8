//! Products on HIP, through hipBLAS.

use gpu_rt::{Result, Stream};

use super::product::Product;
use crate::vendor::by_version;

/// Compiles `blas.rs` for one major version of ROCm, whose bindings have types of their own.
macro_rules! version {
    ($name:ident) => {
        #[path = "."]
        #[allow(clippy::duplicate_mod, reason = "each copy has other bindings")]
        mod $name {
            use hipblas_sys::$name as sys;
            pub(super) mod blas;
        }
    };
}
version!(v6);
version!(v7);

pub(super) fn gemm(stream: &Stream, product: &Product<'_>) -> Result<()> {
    by_version!(stream.device(), 6 => v6, v7, blas::gemm(stream, product))
}
