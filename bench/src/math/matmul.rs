//! Matrix products, beside cuBLASLt, cuBLAS and cudarc.

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cudarc::cublaslt::{CudaBlasLT, Matmul as _, MatmulConfig};
use gpu_rt::bytemuck::cast_slice;
use gpu_rt::half::{bf16, f16};
use gpu_rt::{Buffer, Stream};
use gpu_rt_math::{Activation, Factor, Matmul, Matrix};

use super::cublas::Blas;
use super::job::{Job, Way, lend};
use super::precision::Precision::{self, Bf16, F16, F32, F64};
use super::precision::samples;
use super::{cuda_13_folder, finish, row};
use crate::Result;
use crate::apis::Apis;

pub const SMALL: [[usize; 3]; 2] = [[1, 768, 768], [128, 768, 3072]];

/// A row-major product of an `m` by `k` matrix and a `k` by `n` one.
#[derive(Clone, Copy)]
pub struct Product {
    pub precision: Precision,
    /// `m`, `k` and `n`.
    pub shape: [usize; 3],
    /// Whether a bias and GELU follow.
    pub is_fused: bool,
    pub is_tf32: bool,
}

impl Product {
    pub fn new(precision: Precision, shape: [usize; 3]) -> Self {
        Self {
            precision,
            shape,
            is_fused: false,
            is_tf32: false,
        }
    }

    /// Returns a job whose memory is `a`, `b`, the bias and `c`.
    pub fn job(self, stream: &Stream) -> Result<Job<'_>> {
        let (precision, [m, k, n]) = (self.precision, self.shape);
        let [a, b, bias] = [m * k, k * n, n].map(|len| precision.random(len));
        let element = |index| {
            let (y, x) = (index / n, index % n);
            let term = |i| precision.read(&a, y * k + i) * precision.read(&b, i * n + x);
            let sum = (0..k).map(term).sum();
            match self.is_fused {
                true => (index, gelu(sum + precision.read(&bias, x))),
                false => (index, sum),
            }
        };
        let expected: Vec<_> = samples(m * n, 128).map(element).collect();
        let multiply = match precision {
            F16 => Self::multiply::<f16>,
            Bf16 => Self::multiply::<bf16>,
            F32 => Self::multiply::<f32>,
            F64 => Self::multiply::<f64>,
        };
        let epilogue = if self.is_fused { ", bias and GELU" } else { "" };
        let name = if self.is_tf32 {
            "TF32"
        } else {
            precision.name()
        };
        Job::new(
            format!("{m} x {k} x {n} product, {name}{epilogue}"),
            stream,
            vec![
                stream.upload(&a)?,
                stream.upload(&b)?,
                stream.upload(&bias)?,
            ],
            &[m * n * precision.size()],
            move |stream, inputs, outputs| multiply(self, stream, inputs, &mut outputs[0]),
            move |_, outputs| {
                let tolerance = if self.is_tf32 { F16 } else { precision }.tolerance(k);
                let found = |index| precision.read(cast_slice(&outputs[0]), index);
                (expected.iter()).all(|&(index, value)| (found(index) - value).abs() <= tolerance)
            },
        )
    }

    fn multiply<T: Factor>(
        self,
        stream: &Stream,
        inputs: &[Buffer<u8>],
        c: &mut Buffer<u8>,
    ) -> gpu_rt::Result<()> {
        let [m, k, n] = self.shape;
        let a = Matrix::new(inputs[0].cast::<T>()?, m, k);
        let b = Matrix::new(inputs[1].cast::<T>()?, k, n);
        let bias = inputs[2].cast::<T>()?;
        let settings = match self.is_fused {
            true => Matmul::new().bias(&bias).activation(Activation::Gelu),
            false if self.is_tf32 => Matmul::new().allow_tf32(),
            false => Matmul::new(),
        };
        settings.run(stream, a, b, Matrix::new(c.cast_mut::<T>()?, m, n))
    }
}

fn gelu(x: f64) -> f64 {
    let inner = std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3));
    x / 2.0 * (1.0 + inner.tanh())
}

pub fn run(apis: &Apis) -> Result<()> {
    let Some(folder) = cuda_13_folder(apis)? else {
        return Ok(());
    };
    let blas = Blas::new(apis, &folder)?;
    let shapes = [SMALL[0], SMALL[1], [1024; 3], [4096; 3], [8192; 3]];
    let plain = [F16, F32].map(|precision| shapes.map(|shape| Product::new(precision, shape)));
    let others = [
        Product::new(Bf16, [4096; 3]),
        Product::new(F64, [4096; 3]),
        Product {
            is_fused: true,
            ..Product::new(F16, SMALL[1])
        },
    ];
    for &product in plain.as_flattened().iter().chain(&others) {
        row(|| compare(apis, &blas, product));
    }
    finish()
}

fn compare(apis: &Apis, blas: &Blas<'_>, product: Product) -> Result<()> {
    let job = product.job(&apis.stream)?;
    // SAFETY: the job has this product's memory, and outlives the ways.
    let rivals = unsafe { blas.ways(product, job.addresses())? };
    job.compare_speed(&rivals, Some(0.98))?;
    if SMALL.contains(&product.shape) {
        row(|| job.compare_graphs(apis, &rivals));
        if product.precision == F32 {
            beside_cudarc(apis, &job, product, rivals.first())?;
            let rounded = Product {
                is_tf32: true,
                ..product
            };
            beside_cudarc(apis, &rounded.job(&apis.stream)?, rounded, None)?;
        }
    }
    Ok(())
}

/// Compares the host's time for a job of `product`, which is in `f32`.
fn beside_cudarc(
    apis: &Apis,
    job: &Job<'_>,
    product: Product,
    bare: Option<&Way<'_>>,
) -> Result<()> {
    let ([m, k, n], [a, b, _, c]) = (product.shape, job.addresses());
    // SAFETY: the job's matrices have these lengths, and outlive the slices.
    let [a, b, c] =
        unsafe { [(a, m * k), (b, k * n), (c, m * n)].map(|(at, len)| lend::<f32>(apis, at, len)) };
    let (a, b) = (a.into_inner(), b.into_inner());
    let (blas, lt) = (
        CudaBlas::new(apis.cudarc.clone())?,
        CudaBlasLT::new(apis.cudarc.clone())?,
    );
    // cuBLAS is column-major, so the factors change places.
    #[rustfmt::skip]
    let (blas_shape, lt_shape) = (
        GemmConfig {
            transa: CUBLAS_OP_N, transb: CUBLAS_OP_N, alpha: 1.0, beta: 0.0,
            m: n as _, n: m as _, k: k as _, lda: n as _, ldb: k as _, ldc: n as _,
        },
        MatmulConfig {
            transa: false, transb: false, transc: false, alpha: 1.0, beta: 0.0,
            m: n as _, n: m as _, k: k as _, lda: n as _, ldb: k as _, ldc: n as _,
            stride_a: None, stride_b: None, stride_c: None, stride_bias: None, batch_size: None,
        },
    );
    // cudarc's cuBLASLt wrapper always rounds `f32` to TF32.
    // SAFETY: the slices have the shape that is given.
    let cudarc = unsafe {
        match product.is_tf32 {
            false => Way::cudarc(apis, "cudarc", || {
                Ok(blas.gemm(blas_shape, &*b, &*a, &mut **c.borrow_mut())?)
            }),
            true => Way::cudarc(apis, "cudarc Lt", || {
                Ok(lt.matmul(lt_shape, &*b, &*a, &mut **c.borrow_mut(), None, None)?)
            }),
        }
    };
    job.compare_host_time(&cudarc, bare)
}
