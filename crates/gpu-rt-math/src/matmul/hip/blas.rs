//! A hipBLAS handle, and the call that multiplies.

use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;

use gpu_rt::{Access, Buffer, Device, Error, ErrorKind, Result, Stream};

use super::sys;
use crate::cache::Pool;
use crate::element::Type;
use crate::matmul::product::{Operand, Product, Transform};
use crate::slice::Scratch;
use crate::vendor::{self, check};

vendor::status!(
    sys::hipblasStatus_t,
    HIPBLAS_STATUS_ALLOC_FAILED,
    HIPBLAS_STATUS_NOT_SUPPORTED
);

/// The size of rocBLAS's own workspace on most GPUs. A smaller one only narrows its choice of kernels.
const WORKSPACE_BYTES: usize = 32 << 20;

static LIBRARY: OnceLock<sys::Hipblas> = OnceLock::new();
/// The handles by their stream's hash, so that one stream's products do not wait for another's. The
/// stream itself as a key would be kept alive.
static HANDLES: Pool<u64, Handle> = Pool::new(64);

type SetWorkspace = unsafe extern "C" fn(sys::hipblasHandle_t, *mut c_void, usize) -> c_int;

/// Finds `rocblas_set_workspace`. ROCm 6's hipBLAS has no such function, but its handle is rocBLAS's.
fn find_set_workspace(hipblas: &sys::Hipblas) -> Result<SetWorkspace, libloading::Error> {
    // Only on Unix does a lookup also search a library's dependencies.
    let file = match cfg!(windows) {
        true => "rocblas.dll".as_ref(),
        false => hipblas.path(),
    };
    // SAFETY: the file is already loaded, and stays so. This is the function's type.
    unsafe { Ok(*libloading::Library::new(file)?.get(b"rocblas_set_workspace")?) }
}

/// Calls the 64-bit GEMM, which also splits a batch that is too large for one grid. ROCm has it from
/// 6.3.
macro_rules! gemm {
    ($library:ident, $fits_int:expr, $arguments:tt) => {
        match $library.hipblasGemmStridedBatchedEx_64 $arguments {
            Err(hipblas_sys::CallError::Missing(_)) if $fits_int => {
                $library.hipblasGemmStridedBatchedEx $arguments
            }
            result => result,
        }
    };
}

struct Handle {
    library: &'static sys::Hipblas,
    raw: sys::hipblasHandle_t,
    set_workspace: SetWorkspace,
    /// Each product declares this as written, so no two run at once, even from graphs. Where rocBLAS
    /// uses hipBLASLt, they would share flags in the handle and could hang the GPU.
    turn: Buffer<u8>,
}

// SAFETY: any thread may use a handle, and the pool lends it to one at a time.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    fn new(device: &Device, workspace: &Scratch) -> Result<Self> {
        let library = vendor::load(&LIBRARY, device, sys::Hipblas::load_near)?;
        let set_workspace = find_set_workspace(library)
            .map_err(|cause| Error::from_source(ErrorKind::Unsupported, cause))?;
        // A capture does not record a new stream, so no graph takes the buffer for its own.
        // SAFETY: nothing reads the byte. Filling it on this stream would make it shared between
        // streams, which costs each product an event.
        let turn = unsafe { device.stream()?.uninit(1)? };
        // SAFETY: the first call writes only `raw`, and the others get the handle that it made.
        let make = || unsafe {
            let mut raw = Default::default();
            check(library.hipblasCreate(&mut raw))?;
            let handle = Self {
                library,
                raw,
                set_workspace,
                turn,
            };
            // Sums by atomics differ from run to run.
            let mode = sys::hipblasAtomicsMode_t::HIPBLAS_ATOMICS_NOT_ALLOWED;
            check(library.hipblasSetAtomicsMode(raw, mode))?;
            // The first workspace frees the handle's own, which a capture would not allow.
            handle.use_workspace(workspace.bytes.address() as _)?;
            Ok(handle)
        };
        // Where rocBLAS uses hipBLASLt, creating a handle during a capture ends the process.
        device.outside_captures(make)?
    }

    /// # Safety
    ///
    /// The handle's next product must declare `WORKSPACE_BYTES` at `address`, or set another.
    unsafe fn use_workspace(&self, address: *mut c_void) -> Result<()> {
        // SAFETY: the handle is live, and the caller guarantees the memory.
        match unsafe { (self.set_workspace)(self.raw, address, WORKSPACE_BYTES) } {
            0 => Ok(()),
            status => Err(Error::new(ErrorKind::Vendor, "hipBLAS refused a workspace")
                .with_vendor_code(status.into())),
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this owns the handle, and the pool drops it once its work is complete.
        let _ = unsafe { self.library.hipblasDestroy(self.raw) };
    }
}

fn data_type(element: Type) -> sys::hipDataType {
    match element {
        Type::F16 => sys::hipDataType::HIP_R_16F,
        Type::Bf16 => sys::hipDataType::HIP_R_16BF,
        Type::F64 => sys::hipDataType::HIP_R_64F,
        Type::ComplexF32 => sys::hipDataType::HIP_C_32F,
        Type::ComplexF64 => sys::hipDataType::HIP_C_64F,
        _ => sys::hipDataType::HIP_R_32F,
    }
}

fn operation(operand: Operand) -> sys::hipblasOperation_t {
    match operand.transform {
        Transform::None => sys::hipblasOperation_t::HIPBLAS_OP_N,
        Transform::Transpose => sys::hipblasOperation_t::HIPBLAS_OP_T,
        Transform::Adjoint => sys::hipblasOperation_t::HIPBLAS_OP_C,
    }
}

pub(in crate::matmul) fn gemm(stream: &Stream, product: &Product<'_>) -> Result<()> {
    let workspace = Scratch::new(stream, Type::BYTE, WORKSPACE_BYTES)?;
    let make = || Handle::new(stream.device(), &workspace);
    let (workspace, [a, b, c]) = (workspace.slice(), product.accesses());
    let (gemm, [alpha, beta]) = (product.gemm(), product.scales());
    let (input, output) = (data_type(gemm.input), data_type(gemm.output));
    let compute = match gemm.input {
        Type::F64 | Type::ComplexF64 => sys::hipblasComputeType_t::HIPBLAS_COMPUTE_64F,
        _ => sys::hipblasComputeType_t::HIPBLAS_COMPUTE_32F,
    };
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(stream);
    HANDLES.lend(stream, key, make, |handle| {
        let library = handle.library;
        // SAFETY: the product is queued on the given stream. Its operands fit the declared slices,
        // and the pool keeps the handle alive.
        #[rustfmt::skip]
        let queued = unsafe {
            stream.foreign(&[a, b, c, workspace.overwritten(), Access::overwrite(&handle.turn)], |raw, pointers| {
                check(library.hipblasSetStream(handle.raw, raw.as_raw().cast()))?;
                handle.use_workspace(pointers[3])?;
                check(gemm!(library, gemm.fits_int(), (
                    handle.raw, operation(gemm.a), operation(gemm.b),
                    gemm.m as _, gemm.n as _, gemm.k as _,
                    alpha.as_ptr(),
                    pointers[0], input, gemm.a.leading as _, gemm.a.stride as _,
                    pointers[1], input, gemm.b.leading as _, gemm.b.stride as _,
                    beta.as_ptr(),
                    pointers[2], output, gemm.c.leading as _, gemm.c.stride as _,
                    gemm.batch as _, compute, sys::hipblasGemmAlgo_t::HIPBLAS_GEMM_DEFAULT,
                )))
            })
        };
        queued?
    })
}
