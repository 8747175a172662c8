//! Products through cuBLASLt, with a plan for each shape so that a call only launches.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};
use std::sync::{Mutex, OnceLock};

use gpu_rt::{Access, Device, ErrorKind, Result, Stream};

use super::lt_sys as sys;
use crate::cache::{Pool, lock};
use crate::element::Type;
use crate::matmul::Activation;
use crate::matmul::cuda::{WORKSPACE_BYTES, constants};
use crate::matmul::product::{Gemm, Operand, Product, Transform};
use crate::slice::{Scratch, Slice};
use crate::vendor::{self, check};
use sys::cublasLtMatmulDescAttributes_t as Setting;
use sys::cublasLtMatmulPreferenceAttributes_t as Preference;
use sys::cublasLtMatrixLayoutAttribute_t as LayoutSetting;

constants!();

static LIBRARY: OnceLock<sys::CublasLt> = OnceLock::new();
/// A plan takes about a kilobyte, and no device memory.
static PLANS: Pool<Key, Plan> = Pool::new(4096);

/// Everything that the choice of a kernel depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    gemm: Gemm,
    activation: Activation,
    /// The alignments of the factors, of `c`, and of the bias or 0 if there is none.
    alignments: [u16; 4],
}

struct Plan {
    library: &'static sys::CublasLt,
    handle: sys::cublasLtHandle_t,
    description: sys::cublasLtMatmulDesc_t,
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    preference: sys::cublasLtMatmulPreference_t,
    /// `None` if cuBLASLt has no kernel for the product.
    choice: Option<sys::cublasLtMatmulHeuristicResult_t>,
}

// SAFETY: any thread may use the descriptors, and the pool lends them to one at a time. The handle is
// thread-safe.
unsafe impl Send for Plan {}
// SAFETY: as for `Send`.
unsafe impl Sync for Plan {}

/// Returns the device's handle, which holds no stream or workspace and lasts for the process.
fn handle_of(library: &sys::CublasLt, device: &Device) -> Result<sys::cublasLtHandle_t> {
    static HANDLES: Mutex<Vec<(Device, usize)>> = Mutex::new(Vec::new());
    let mut handles = lock(&HANDLES);
    if let Some((_, handle)) = handles.iter().find(|(owner, _)| owner == device) {
        return Ok(*handle as _);
    }
    let mut handle = null_mut();
    // SAFETY: the call writes only `handle`.
    check(unsafe { library.cublasLtCreate(&mut handle) })?;
    handles.push((device.clone(), handle as usize));
    Ok(handle)
}

/// Returns the address and size of a setting's value.
fn raw<T>(value: &T) -> (*const c_void, usize) {
    (from_ref(value).cast(), size_of::<T>())
}

impl Plan {
    /// Makes a plan. The device must be current.
    fn new(library: &'static sys::CublasLt, device: &Device, key: &Key) -> Result<Self> {
        let mut plan = Self {
            library,
            handle: handle_of(library, device)?,
            description: null_mut(),
            layouts: [null_mut(); 3],
            preference: null_mut(),
            choice: None,
        };
        match plan.describe(key).and_then(|()| plan.choose(key)) {
            Err(error) if error.kind() != ErrorKind::Unsupported => Err(error),
            _ => Ok(plan),
        }
    }

    fn describe(&mut self, key: &Key) -> Result<()> {
        let (library, gemm) = (self.library, &key.gemm);
        let epilogue = match (key.activation, key.alignments[3] != 0) {
            (Activation::None, false) => sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_DEFAULT,
            (Activation::None, true) => sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS,
            (Activation::Relu, false) => sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_RELU,
            (Activation::Relu, true) => sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_RELU_BIAS,
            (Activation::Gelu, false) => sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_GELU,
            (Activation::Gelu, true) => sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_GELU_BIAS,
        };
        let (compute, scale) = (compute_type(gemm), data_type(gemm.output.computed()));
        // SAFETY: each call gets a descriptor that was just made, and a value of the setting's type.
        // The choice of a kernel looks only at the alignment of the bias's address.
        unsafe {
            check(library.cublasLtMatmulDescCreate(&mut self.description, compute, scale))?;
            self.set(Setting::CUBLASLT_MATMUL_DESC_TRANSA, &operation(gemm.a))?;
            self.set(Setting::CUBLASLT_MATMUL_DESC_TRANSB, &operation(gemm.b))?;
            self.set(Setting::CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue)?;
            let bias = usize::from(key.alignments[3]);
            self.set(Setting::CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias)?;

            let operands = [
                (gemm.a, gemm.input, gemm.m, gemm.k),
                (gemm.b, gemm.input, gemm.k, gemm.n),
                (gemm.c, gemm.output, gemm.m, gemm.n),
            ];
            for (layout, (operand, element, rows, columns)) in self.layouts.iter_mut().zip(operands)
            {
                let (rows, columns) = match operand.transform {
                    Transform::None => (rows as u64, columns as u64),
                    _ => (columns as u64, rows as u64),
                };
                let (element, leading) = (data_type(element), operand.leading as i64);
                check(library.cublasLtMatrixLayoutCreate(layout, element, rows, columns, leading))?;
                let set = |setting, (value, size)| {
                    check(library.cublasLtMatrixLayoutSetAttribute(*layout, setting, value, size))
                };
                let (batch, stride) = (gemm.batch as i32, operand.stride as i64);
                set(LayoutSetting::CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, raw(&batch))?;
                set(LayoutSetting::CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, raw(&stride))?;
            }
        }
        Ok(())
    }

    fn choose(&mut self, key: &Key) -> Result<()> {
        let (library, [a, b, c]) = (self.library, self.layouts);
        // The other schemes add partial sums in the output's type.
        let schemes = match key.gemm.output == key.gemm.output.computed() {
            true => sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_MASK,
            false => sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
        };
        let (workspace, alignments) = (WORKSPACE_BYTES as u64, key.alignments.map(u32::from));
        #[rustfmt::skip]
        let preferences = [
            (Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, raw(&workspace)),
            (Preference::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, raw(&schemes)),
            (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, raw(&alignments[0])),
            (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, raw(&alignments[1])),
            (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, raw(&alignments[2])),
            (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, raw(&alignments[2])),
        ];
        let (mut choice, mut found) = (Default::default(), 0);
        // SAFETY: the descriptors are live, each value has its setting's type, and there is room for
        // the one result that is asked for.
        #[rustfmt::skip]
        unsafe {
            check(library.cublasLtMatmulPreferenceCreate(&mut self.preference))?;
            for (setting, (value, size)) in preferences {
                check(library.cublasLtMatmulPreferenceSetAttribute(self.preference, setting, value, size))?;
            }
            check(library.cublasLtMatmulAlgoGetHeuristic(
                self.handle, self.description, a, b, c, c, self.preference, 1, &mut choice, &mut found,
            ))?;
        };
        self.choice = (found > 0).then_some(choice);
        Ok(())
    }

    /// # Safety
    ///
    /// The description must exist, and `T` must be the setting's type.
    unsafe fn set<T>(&self, setting: Setting, value: &T) -> Result<()> {
        let (library, (value, size)) = (self.library, raw(value));
        // SAFETY: the caller guarantees the description and the type.
        check(unsafe { library.cublasLtMatmulDescSetAttribute(self.description, setting, value, size) })
    }

    /// Queues a product whose key this plan was made for. Returns false if there is no kernel.
    #[inline]
    fn run(&self, stream: &Stream, product: &Product<'_>) -> Result<bool> {
        let Some(choice) = &self.choice else {
            return Ok(false);
        };
        let bytes = choice.workspaceSize;
        let workspace = (bytes > 0).then(|| Scratch::new(stream, Type::BYTE, bytes));
        let workspace = workspace.transpose()?;
        // The workspace and the bias follow the operands, if there are any.
        let [a, b, c] = product.accesses();
        let (mut accesses, mut count) = ([a, b, c, c, c], 3);
        let written = workspace.as_ref().map(|own| Access::overwrite(&own.bytes));
        for access in [written, product.bias.as_ref().map(Slice::read)].into_iter().flatten() {
            accesses[count] = access;
            count += 1;
        }
        let ([alpha, beta], [a, b, c]) = (product.scales(), self.layouts);
        // SAFETY: the product is queued on the given stream. Its operands fit the declared slices,
        // and have the layouts and alignments that the kernel was chosen for.
        #[rustfmt::skip]
        unsafe {
            stream.foreign(&accesses[..count], |raw, pointers| {
                if product.bias.is_some() {
                    self.set(Setting::CUBLASLT_MATMUL_DESC_BIAS_POINTER, &pointers[pointers.len() - 1])?;
                }
                let workspace = if bytes > 0 { pointers[3] } else { null_mut() };
                check(self.library.cublasLtMatmul(
                    self.handle, self.description,
                    alpha.as_ptr(), pointers[0], a, pointers[1], b,
                    beta.as_ptr(), pointers[2], c, pointers[2], c,
                    &choice.algo, workspace, bytes, raw.as_raw().cast(),
                ))
            })??;
        };
        Ok(true)
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: this owns each descriptor that is not null.
        unsafe {
            if !self.preference.is_null() {
                let _ = self.library.cublasLtMatmulPreferenceDestroy(self.preference);
            }
            for layout in self.layouts.into_iter().filter(|layout| !layout.is_null()) {
                let _ = self.library.cublasLtMatrixLayoutDestroy(layout);
            }
            if !self.description.is_null() {
                let _ = self.library.cublasLtMatmulDescDestroy(self.description);
            }
        }
    }
}

#[inline]
pub(in crate::matmul) fn try_run(stream: &Stream, product: &Product<'_>) -> Result<bool> {
    let gemm = product.gemm();
    // cuBLASLt's bias goes down a column of its result, which is a row of a row-major `c`.
    if !gemm.fits_int() || product.bias.is_some() && !product.c.layout.is_row_major {
        return Ok(false);
    }
    // Its GELU takes a `tanh` of about 11 bits, which is enough only for a result of few bits.
    let is_coarse = gemm.allows_tf32 && gemm.input == Type::F32 || gemm.output.size() == 2;
    if product.activation == Activation::Gelu && !is_coarse {
        return Ok(false);
    }
    // No kernel needs more than 256 bytes.
    let alignment = |slice: &Slice<'_>| 1 << (slice.bytes.address() | 256).trailing_zeros();
    let [a, b] = product.factors().map(|factor| alignment(&factor.slice));
    let bias = product.bias.as_ref().map_or(0, alignment);
    let key = Key {
        gemm,
        activation: product.activation,
        alignments: [a, b, alignment(&product.c.slice), bias],
    };
    let make = || {
        let device = stream.device();
        let library = vendor::load(&LIBRARY, device, sys::CublasLt::load_near)?;
        device.while_current(|| Plan::new(library, device, &key))?
    };
    PLANS.lend(stream, key, make, |plan| plan.run(stream, product))
}
