//! Opens one device through each of the three APIs that are compared: gpu-rt, the C API and cudarc.
//! Also makes and checks the data that they work on.

use std::sync::Arc;

use cuda_runtime_sys::driver::{CUmodule, CUstream};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, LaunchConfig};
use gpu_rt::bytemuck::{self, Pod};
use gpu_rt::{Device, Module, Stream};
use rayon::prelude::*;

use crate::c_api::{BLOCK, CApi};
use crate::{MIB, Result};

pub const SOURCE: &str = include_str!("gpu.cu");

/// One device, with a stream for each of the three APIs.
pub struct Apis {
    pub device: Device,
    pub stream: Stream,
    pub c: CApi,
    pub c_stream: CUstream,
    pub cudarc: Arc<CudaStream>,
}

impl Apis {
    pub fn on(device: Device) -> Result<Self> {
        let c = CApi::on(&device)?;
        Ok(Self {
            stream: device.stream()?,
            c_stream: c.stream()?,
            cudarc: CudaContext::new(device.ordinal())?.new_stream()?,
            device,
            c,
        })
    }

    /// Returns gpu-rt's stream, the C API with its stream, and cudarc's stream.
    pub fn streams(&self) -> (&Stream, &CApi, CUstream, &Arc<CudaStream>) {
        (&self.stream, &self.c, self.c_stream, &self.cudarc)
    }

    /// Compiles [`SOURCE`] with gpu-rt, the C API and cudarc.
    pub fn modules(&self) -> Result<(Module, CUmodule, Arc<CudaModule>)> {
        Ok((
            self.device.compile(SOURCE)?,
            self.c.module(SOURCE, &self.device)?,
            (self.cudarc.context()).load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?,
        ))
    }
}

/// Returns cudarc's equivalent of `Launch::over(threads)`.
pub fn cudarc_shape(threads: u32) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (threads.div_ceil(BLOCK), 1, 1),
        block_dim: (BLOCK, 1, 1),
        shared_mem_bytes: 0,
    }
}

pub fn random<T: Pod + Send>(len: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); len];
    let pieces = values.par_chunks_mut(MIB);
    pieces.for_each(|piece| fastrand::fill(bytemuck::cast_slice_mut(piece)));
    values
}

/// Returns whether two slices are equal. Small slices are compared on this thread, so that no rayon
/// thread is still spinning in the next round.
pub fn are_equal<T: PartialEq + Sync>(a: &[T], b: &[T]) -> bool {
    if size_of_val(a) < 128 * MIB || a.len() != b.len() {
        return a == b;
    }
    (a.par_chunks(MIB).zip(b.par_chunks(MIB))).all(|(a, b)| a == b)
}

/// Returns what the kernel `scramble` computes.
pub fn scrambled(values: &[u32], rounds: u32) -> Vec<u32> {
    let step = |value: u32, round| {
        (value ^ (value >> 15))
            .wrapping_mul(2_654_435_761)
            .wrapping_add(round)
    };
    let mut values = values.to_vec();
    values.par_chunks_mut(1024).for_each(|piece| {
        for round in 0..rounds {
            piece
                .iter_mut()
                .for_each(|value| *value = step(*value, round));
        }
    });
    values
}
