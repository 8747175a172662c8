//! Products on CUDA. cuBLASLt runs those that it can, with their epilogues, and cuBLAS the rest.

use gpu_rt::{Result, Stream};

use super::product::Product;
use crate::vendor::by_version;

/// Compiles this folder's files for one major version, whose bindings have types of their own.
macro_rules! version {
    ($name:ident, $lt:ident) => {
        #[path = "."]
        #[allow(clippy::duplicate_mod, reason = "each copy has other bindings")]
        mod $name {
            use cublas_sys::{$lt as lt_sys, $name as blas_sys};
            pub(super) mod blas;
            pub(super) mod lt;
        }
    };
}
version!(v12, lt_v12);
version!(v13, lt_v13);

/// The workspace that NVIDIA recommends for its newest GPUs.
const WORKSPACE_BYTES: usize = 32 << 20;

/// Runs a product with its epilogue as one call. Returns false if cuBLASLt has no way to.
#[inline]
pub(super) fn try_fused(stream: &Stream, product: &Product<'_>) -> Result<bool> {
    by_version!(stream.device(), 12 => v12, v13, lt::try_run(stream, product))
}

pub(super) fn gemm(stream: &Stream, product: &Product<'_>) -> Result<()> {
    by_version!(stream.device(), 12 => v12, v13, blas::gemm(stream, product))
}

/// Defines the functions that give cuBLAS's constants, which cuBLASLt's bindings have too.
macro_rules! constants {
    () => {
        crate::vendor::status!(
            sys::cublasStatus_t,
            CUBLAS_STATUS_ALLOC_FAILED,
            CUBLAS_STATUS_NOT_SUPPORTED
        );

        fn data_type(element: Type) -> sys::cudaDataType {
            match element {
                Type::F16 => sys::cudaDataType::CUDA_R_16F,
                Type::Bf16 => sys::cudaDataType::CUDA_R_16BF,
                Type::F64 => sys::cudaDataType::CUDA_R_64F,
                Type::ComplexF32 => sys::cudaDataType::CUDA_C_32F,
                Type::ComplexF64 => sys::cudaDataType::CUDA_C_64F,
                _ => sys::cudaDataType::CUDA_R_32F,
            }
        }

        fn compute_type(gemm: &Gemm) -> sys::cublasComputeType_t {
            match gemm.input {
                Type::F64 | Type::ComplexF64 => sys::cublasComputeType_t::CUBLAS_COMPUTE_64F,
                Type::F32 | Type::ComplexF32 if gemm.allows_tf32 => {
                    sys::cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32
                }
                _ => sys::cublasComputeType_t::CUBLAS_COMPUTE_32F,
            }
        }

        fn operation(operand: Operand) -> sys::cublasOperation_t {
            match operand.transform {
                Transform::None => sys::cublasOperation_t::CUBLAS_OP_N,
                Transform::Transpose => sys::cublasOperation_t::CUBLAS_OP_T,
                Transform::Adjoint => sys::cublasOperation_t::CUBLAS_OP_C,
            }
        }
    };
}
use constants;
