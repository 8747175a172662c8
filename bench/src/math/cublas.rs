//! Products as a C program makes them, with everything prepared beforehand. Handles and descriptors
//! are never destroyed.
//!
//! Both libraries are column-major, so they compute `cᵀ = bᵀ aᵀ`.

use std::ffi::c_void;
use std::path::Path;
use std::ptr::{from_ref, null_mut};

use cublas_sys::{lt_v13 as lt, v13 as blas};
use lt::cublasLtMatmulDescAttributes_t as Setting;
use lt::cublasLtMatmulPreferenceAttributes_t as Preference;

use super::job::Way;
use super::matmul::Product;
use super::precision::Precision;
use crate::apis::Apis;
use crate::{MIB, Result};

const WORKSPACE_BYTES: usize = 32 * MIB;

pub struct Blas<'a> {
    apis: &'a Apis,
    lt: lt::CublasLt,
    lt_handle: lt::cublasLtHandle_t,
    blas: blas::Cublas,
    blas_handle: blas::cublasHandle_t,
    workspace: *mut c_void,
}

/// Returns the address and size of a setting's value.
fn raw<T>(value: &T) -> (*const c_void, usize) {
    (from_ref(value).cast(), size_of::<T>())
}

/// Returns the types of the elements, of the scales and of the sums, and the scales 1 and 0.
fn types(
    precision: Precision,
) -> (
    [lt::cudaDataType; 2],
    lt::cublasComputeType_t,
    [*const c_void; 2],
) {
    use lt::{cublasComputeType_t as Compute, cudaDataType as Data};
    static SINGLE: [f32; 2] = [1.0, 0.0];
    static DOUBLE: [f64; 2] = [1.0, 0.0];
    let element = match precision {
        Precision::F16 => Data::CUDA_R_16F,
        Precision::Bf16 => Data::CUDA_R_16BF,
        Precision::F32 => Data::CUDA_R_32F,
        Precision::F64 => {
            let scales = DOUBLE.each_ref().map(|scale| raw(scale).0);
            return ([Data::CUDA_R_64F; 2], Compute::CUBLAS_COMPUTE_64F, scales);
        }
    };
    let scales = SINGLE.each_ref().map(|scale| raw(scale).0);
    (
        [element, Data::CUDA_R_32F],
        Compute::CUBLAS_COMPUTE_32F,
        scales,
    )
}

impl<'a> Blas<'a> {
    pub fn new(apis: &'a Apis, folder: &Path) -> Result<Self> {
        let (lt, blas) = (
            lt::CublasLt::load_near(folder)?,
            blas::Cublas::load_near(folder)?,
        );
        let workspace = apis.c.allocate(WORKSPACE_BYTES)? as *mut c_void;
        let (mut lt_handle, mut blas_handle) = (null_mut(), null_mut());
        let mode = blas::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the outputs are live locals, and neither the stream nor the workspace is ever freed.
        unsafe {
            lt.cublasLtCreate(&mut lt_handle)?;
            blas.cublasCreate_v2(&mut blas_handle)?;
            blas.cublasSetMathMode(blas_handle, mode)?;
            // Setting the stream resets the workspace, so it comes first.
            blas.cublasSetStream_v2(blas_handle, apis.c_stream.cast())?;
            blas.cublasSetWorkspace_v2(blas_handle, workspace, WORKSPACE_BYTES)?;
        }
        Ok(Self {
            apis,
            lt,
            lt_handle,
            blas,
            blas_handle,
            workspace,
        })
    }

    /// Returns the way of `cublasLtMatmul`, and that of `cublasGemmEx` unless the product is fused.
    ///
    /// # Safety
    ///
    /// `memory` must hold the product's `a`, `b`, bias and `c` for as long as the ways are used.
    pub unsafe fn ways(&self, product: Product, memory: [u64; 4]) -> Result<Vec<Way<'_>>> {
        let [a, b, bias, c] = memory.map(|address| address as *mut c_void);
        let ([element, _], compute, [one, zero]) = types(product.precision);
        let (description, [of_b, of_a, of_c], algorithm) = self.plan(product, bias)?;
        // SAFETY: the descriptors are this product's, and the caller guarantees its memory.
        #[rustfmt::skip]
        let mut ways = vec![Way::c(self.apis, "C", move || unsafe {
            Ok(self.lt.cublasLtMatmul(
                self.lt_handle, description, one, b, of_b, a, of_a, zero, c, of_c, c, of_c,
                &algorithm, self.workspace, WORKSPACE_BYTES, self.apis.c_stream.cast(),
            )?)
        })];
        let [m, k, n] = product.shape.map(|len| len as i32);
        let (element, compute) = (
            blas::cudaDataType(element.0),
            blas::cublasComputeType_t(compute.0),
        );
        let plain = blas::cublasOperation_t::CUBLAS_OP_N;
        // SAFETY: the shape and the types are this product's, and the caller guarantees its memory.
        #[rustfmt::skip]
        let gemm = move || unsafe {
            Ok(self.blas.cublasGemmEx(
                self.blas_handle, plain, plain, n, m, k, one, b, element, n, a, element, k,
                zero, c, element, n, compute, blas::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )?)
        };
        ways.extend((!product.is_fused).then(|| Way::c(self.apis, "C, cublasGemmEx", gemm)));
        Ok(ways)
    }

    /// Returns the description, the layouts of `b`, `a` and `c`, and the heuristic's first algorithm.
    fn plan(
        &self,
        product: Product,
        bias: *mut c_void,
    ) -> Result<(
        lt::cublasLtMatmulDesc_t,
        [lt::cublasLtMatrixLayout_t; 3],
        lt::cublasLtMatmulAlgo_t,
    )> {
        let (lt, [m, k, n]) = (&self.lt, product.shape.map(|len| len as u64));
        let ([element, scale], compute, _) = types(product.precision);
        let epilogue = lt::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_GELU_BIAS;
        let settings = [
            (Setting::CUBLASLT_MATMUL_DESC_EPILOGUE, raw(&epilogue)),
            (Setting::CUBLASLT_MATMUL_DESC_BIAS_POINTER, raw(&bias)),
        ];
        // The other schemes add partial sums in the output's type.
        let schemes = match product.precision.size() {
            2 => lt::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
            _ => lt::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_MASK,
        };
        let workspace = WORKSPACE_BYTES as u64;
        #[rustfmt::skip]
        let preferences = [
            (Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, raw(&workspace)),
            (Preference::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, raw(&schemes)),
        ];
        let (mut description, mut layouts, mut preference) =
            (null_mut(), [null_mut(); 3], null_mut());
        let (mut choice, mut found) = (lt::cublasLtMatmulHeuristicResult_t::default(), 0);
        // SAFETY: each output is a live local, each value has its setting's type, and there is room
        // for the one result that is asked for. Nothing reads the bias yet.
        #[rustfmt::skip]
        unsafe {
            lt.cublasLtMatmulDescCreate(&mut description, compute, scale)?;
            for (setting, (value, size)) in settings.into_iter().filter(|_| product.is_fused) {
                lt.cublasLtMatmulDescSetAttribute(description, setting, value, size)?;
            }
            for (layout, (rows, columns)) in layouts.iter_mut().zip([(n, k), (k, m), (n, m)]) {
                lt.cublasLtMatrixLayoutCreate(layout, element, rows, columns, rows as i64)?;
            }
            lt.cublasLtMatmulPreferenceCreate(&mut preference)?;
            for (setting, (value, size)) in preferences {
                lt.cublasLtMatmulPreferenceSetAttribute(preference, setting, value, size)?;
            }
            let [b, a, c] = layouts;
            lt.cublasLtMatmulAlgoGetHeuristic(
                self.lt_handle, description, b, a, c, c, preference, 1, &mut choice, &mut found,
            )?;
        };
        match found {
            0 => Err("cuBLASLt has no algorithm for the product".into()),
            _ => Ok((description, layouts, choice.algo)),
        }
    }
}
