//! Products through cuBLAS, which takes any size and alignment.

use std::ptr::null_mut;
use std::sync::OnceLock;

use gpu_rt::{Device, Result, Stream};

use super::blas_sys as sys;
use crate::cache::Pool;
use crate::element::Type;
use crate::matmul::cuda::{WORKSPACE_BYTES, constants};
use crate::matmul::product::{Gemm, Operand, Product, Transform};
use crate::slice::Scratch;
use crate::vendor::{self, check};

constants!();

static LIBRARY: OnceLock<sys::Cublas> = OnceLock::new();
/// No handle is ever destroyed. `cublasDestroy` waits for the whole device, and so would invalidate any
/// thread's capture. A device has only as many as were ever in use at once.
static HANDLES: Pool<(), Handle> = Pool::new(64).never_cleared();

struct Handle(&'static sys::Cublas, sys::cublasHandle_t);

// SAFETY: any thread may use a handle, and the pool lends it to one at a time.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    fn new(device: &Device) -> Result<Self> {
        let library = vendor::load(&LIBRARY, device, sys::Cublas::load_near)?;
        let mode = sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the first call writes only `raw`, and the second gets the handle that it made.
        device.while_current(|| unsafe {
            let mut raw = null_mut();
            check(library.cublasCreate_v2(&mut raw))?;
            check(library.cublasSetMathMode(raw, mode)).map(|()| Self(library, raw))
        })?
    }
}

pub(in crate::matmul) fn gemm(stream: &Stream, product: &Product<'_>) -> Result<()> {
    let workspace = Scratch::new(stream, Type::BYTE, WORKSPACE_BYTES)?;
    let (workspace, [a, b, c]) = (workspace.slice(), product.accesses());
    let (gemm, [alpha, beta]) = (product.gemm(), product.scales());
    let make = || Handle::new(stream.device());
    HANDLES.lend(stream, (), make, |&Handle(library, handle)| {
        let (input, output) = (data_type(gemm.input), data_type(gemm.output));
        // SAFETY: the product is queued on the given stream. Its operands fit the declared slices,
        // and the handle is never destroyed.
        #[rustfmt::skip]
        let queued = unsafe {
            stream.foreign(&[a, b, c, workspace.overwritten()], |raw, pointers| {
                check(library.cublasSetStream_v2(handle, raw.as_raw().cast()))?;
                check(library.cublasSetWorkspace_v2(handle, pointers[3], WORKSPACE_BYTES))?;
                check(library.cublasGemmStridedBatchedEx_64(
                    handle, operation(gemm.a), operation(gemm.b),
                    gemm.m as _, gemm.n as _, gemm.k as _,
                    alpha.as_ptr(),
                    pointers[0], input, gemm.a.leading as _, gemm.a.stride as _,
                    pointers[1], input, gemm.b.leading as _, gemm.b.stride as _,
                    beta.as_ptr(),
                    pointers[2], output, gemm.c.leading as _, gemm.c.stride as _,
                    gemm.batch as _, compute_type(&gemm), sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
                ))
            })
        };
        queued?
    })
}
