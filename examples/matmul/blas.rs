//! Strided batched SGEMM through cuBLAS or hipBLAS, loaded at run time, with a plain loop for the
//! CPU.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use gpu_rt::{Access, BackendKind, Buffer, Device, DropLater, Stream, View, ViewMut};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Raw = *mut c_void;

/// The workspace size that cuBLAS recommends for the newest GPUs.
const WORKSPACE_BYTES: usize = 32 << 20;

/// `batch` products of an `m` by `k` and a `k` by `n` matrix. All are row-major.
#[derive(Clone, Copy)]
pub struct Shape {
    pub batch: u16,
    pub m: u16,
    pub n: u16,
    pub k: u16,
}

/// The distance in elements from one matrix of a batch to the next, in `a`, `b` and `c`.
pub type Strides = [usize; 3];

/// The BLAS functions in use, which have the same types in cuBLAS and hipBLAS.
#[derive(Clone, Copy)]
struct Functions {
    destroy: unsafe extern "C" fn(Raw) -> c_int,
    set_stream: unsafe extern "C" fn(Raw, Raw) -> c_int,
    /// Older versions of hipBLAS lack this function.
    set_workspace: Option<unsafe extern "C" fn(Raw, Raw, usize) -> c_int>,
    #[rustfmt::skip]
    multiply: unsafe extern "C" fn(Raw, c_int, c_int, c_int, c_int, c_int, &f32, Raw, c_int, i64, Raw, c_int, i64, &f32, Raw, c_int, i64, c_int) -> c_int,
    /// The value of `CUBLAS_OP_N` or `HIPBLAS_OP_N`.
    untransposed: c_int,
}

/// An owned `cublasHandle_t` or `hipblasHandle_t`.
struct Handle {
    functions: Functions,
    /// Locked during a product, since the handle holds a stream and a workspace between calls.
    raw: Mutex<usize>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Ok(raw) = self.raw.get_mut() {
            // SAFETY: this is the handle's only owner, and `DropLater` has waited for its queued
            // work.
            unsafe { (self.functions.destroy)(*raw as Raw) };
        }
    }
}

struct Vendor {
    /// Shared with the graphs that have recorded a product.
    handle: Arc<DropLater<Handle>>,
    /// A `gpu-rt` buffer, so its uses are ordered between streams, and graphs keep it alive.
    workspace: Buffer<u8>,
}

pub struct Blas {
    device: Device,
    /// `None` on the CPU.
    vendor: Option<Vendor>,
}

fn check(function: &str, status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(format!("the BLAS library's {function} failed with status {status}").into()),
    }
}

impl Vendor {
    /// Loads the BLAS library for the stream's device and creates a handle. The CPU has none.
    fn load(stream: &Stream) -> Result<Option<Self>> {
        let device = stream.device();
        let major = device.runtime_version().map_or(0, |(major, _)| major);
        let (stem, major, create) = match device.backend() {
            BackendKind::Cuda => ("libcublas.so", major, "cublasCreate_v2"),
            // ROCm 6 has hipBLAS 2, and ROCm 7 has hipBLAS 3.
            BackendKind::Hip => ("libhipblas.so", major.saturating_sub(4), "hipblasCreate"),
            _ => return Ok(None),
        };
        let (prefix, suffix, untransposed) = match device.backend() {
            BackendKind::Cuda => ("cublas", "_v2", 0),
            _ => ("hipblas", "", 111),
        };
        // SAFETY: a library of this name is the vendor's, and so is sound to load.
        let library = unsafe { device.open_library(stem, major, create)? };
        let workspace = stream.zeroed(WORKSPACE_BYTES)?;
        let (name, mut raw) = (|stem| format!("{prefix}{stem}{suffix}"), null_mut());
        // SAFETY: the types match the vendors' declarations, and `create` writes only to `raw`.
        let functions = unsafe {
            let functions = Functions {
                destroy: library.function(&name("Destroy"))?,
                set_stream: library.function(&name("SetStream"))?,
                set_workspace: library.function(&name("SetWorkspace")).ok(),
                multiply: library.function(&format!("{prefix}SgemmStridedBatched"))?,
                untransposed,
            };
            let create = library.function::<unsafe extern "C" fn(&mut Raw) -> c_int>(create)?;
            check("Create", device.while_current(|| create(&mut raw))?)?;
            functions
        };
        let handle = Handle {
            functions,
            raw: Mutex::new(raw as usize),
        };
        let handle = Arc::new(DropLater::new(Some(device), handle));
        Ok(Some(Self { handle, workspace }))
    }
}

impl Blas {
    pub fn new(stream: &Stream) -> Result<Self> {
        let (device, vendor) = (stream.device().clone(), Vendor::load(stream)?);
        Ok(Self { device, vendor })
    }

    pub fn name(&self) -> &str {
        match self.device.backend() {
            BackendKind::Cuda => "cuBLAS",
            BackendKind::Hip => "hipBLAS",
            _ => "a plain loop",
        }
    }

    /// Queues `c = a * b` for each matrix of the batch, or records it in a capture.
    pub fn multiply(
        &self,
        stream: &Stream,
        shape: Shape,
        strides: Strides,
        [a, b]: [View<'_, f32>; 2],
        c: ViewMut<'_, f32>,
    ) -> Result<()> {
        let [batch, m, n, k] = [shape.batch, shape.m, shape.n, shape.k].map(usize::from);
        let (sizes, lens) = ([m * k, k * n, m * n], [a.len(), b.len(), c.len()]);
        let fits = |i: usize| {
            batch
                .saturating_sub(1)
                .saturating_mul(strides[i])
                .saturating_add(sizes[i])
                <= lens[i]
        };
        if !(0..3).all(fits) || strides[2] < sizes[2] || stream.device() != &self.device {
            return Err(
                "the matrices do not fit their buffers, overlap, or are on another device".into(),
            );
        }
        if batch * m * n * k == 0 {
            return Err("the matrices are empty".into());
        }
        let mut accesses = vec![Access::read(&a), Access::read(&b), Access::write(&c)];
        let Some(vendor) = &self.vendor else {
            // SAFETY: the closure touches only the three buffers, within their lengths and as
            // `accesses` declares. `c` is borrowed exclusively, so it overlaps neither input.
            let queued = unsafe {
                stream.foreign(&accesses, |raw, pointers| {
                    let [a, b, c] = [0, 1, 2].map(|i| pointers[i] as usize);
                    raw.enqueue_on_cpu(move || {
                        let read =
                            |address, len| std::slice::from_raw_parts(address as *const f32, len);
                        let c = std::slice::from_raw_parts_mut(c as *mut f32, lens[2]);
                        multiply_on_cpu(shape, strides, [read(a, lens[0]), read(b, lens[1])], c);
                    })
                })?
            };
            return Ok(queued?);
        };
        accesses.push(Access::write(&vendor.workspace));
        // `DropLater` waits only for queued work. `keep_alive` also keeps the handle for a graph's
        // later replays.
        stream.keep_alive(Arc::clone(&vendor.handle))?;
        let f = vendor.handle.functions;
        let handle = (vendor.handle.raw.lock()).map_err(|_| "an earlier product panicked")?;
        let [batch, m, n, k] = [shape.batch, shape.m, shape.n, shape.k].map(c_int::from);
        let [a_step, b_step, c_step] = strides.map(|stride| stride as i64);
        let (handle, op_n) = (*handle as Raw, f.untransposed);
        // SAFETY: the product is queued on the given stream, and touches only the buffers that
        // `accesses` declares. The matrices were checked above to fit them.
        unsafe {
            stream.foreign(&accesses, |raw, pointers| {
                let [a, b, c, workspace] = [0, 1, 2, 3].map(|i| pointers[i]);
                check("SetStream", (f.set_stream)(handle, raw.as_raw()))?;
                if let Some(set_workspace) = f.set_workspace {
                    check("SetWorkspace", set_workspace(handle, workspace, WORKSPACE_BYTES))?;
                }
                // BLAS is column-major, so it sees each matrix transposed, and the factors swap.
                #[rustfmt::skip]
                let status = (f.multiply)(handle, op_n, op_n, n, m, k, &1.0, b, n, b_step, a, k, a_step, &0.0, c, n, c_step, batch);
                check("SgemmStridedBatched", status)
            })?
        }
    }
}

fn multiply_on_cpu(shape: Shape, strides: Strides, [a, b]: [&[f32]; 2], c: &mut [f32]) {
    let [batch, m, n, k] = [shape.batch, shape.m, shape.n, shape.k].map(usize::from);
    for (matrix, row) in (0..batch).flat_map(|matrix| (0..m).map(move |row| (matrix, row))) {
        let sums = &mut c[matrix * strides[2] + row * n..][..n];
        sums.fill(0.0);
        for (step, factor) in a[matrix * strides[0] + row * k..][..k].iter().enumerate() {
            let terms = &b[matrix * strides[1] + step * n..][..n];
            sums.iter_mut()
                .zip(terms)
                .for_each(|(sum, term)| *sum += factor * term);
        }
    }
}
