//! Types of float as values, so that the jobs are compiled once for all of them.

use gpu_rt::bytemuck::pod_read_unaligned;
use gpu_rt::half::{bf16, f16};
use rayon::prelude::*;

use crate::MIB;

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    F16,
    Bf16,
    F32,
    F64,
}

impl Precision {
    pub fn name(self) -> &'static str {
        ["f16", "bf16", "f32", "f64"][self as usize]
    }

    pub fn size(self) -> usize {
        [2, 2, 4, 8][self as usize]
    }

    /// Returns the error to allow in a sum of `terms` random terms of about 1. For `f32` it is too
    /// small for TF32.
    pub fn tolerance(self, terms: usize) -> f64 {
        [2e-3, 2e-2, 3e-5, 1e-10][self as usize] * (terms as f64).sqrt()
    }

    /// Returns the bytes of `len` random numbers from -1 to 1.
    pub fn random(self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len * self.size()];
        bytes.par_chunks_mut(MIB).for_each(|piece| {
            let mut random = fastrand::Rng::new();
            for place in piece.chunks_exact_mut(self.size()) {
                let value = 2.0 * random.f64() - 1.0;
                match self {
                    Self::F16 => place.copy_from_slice(&f16::from_f64(value).to_ne_bytes()),
                    Self::Bf16 => place.copy_from_slice(&bf16::from_f64(value).to_ne_bytes()),
                    Self::F32 => place.copy_from_slice(&(value as f32).to_ne_bytes()),
                    Self::F64 => place.copy_from_slice(&value.to_ne_bytes()),
                }
            }
        });
        bytes
    }

    pub fn read(self, bytes: &[u8], index: usize) -> f64 {
        let bytes = &bytes[index * self.size()..][..self.size()];
        match self {
            Self::F16 => pod_read_unaligned::<f16>(bytes).into(),
            Self::Bf16 => pod_read_unaligned::<bf16>(bytes).into(),
            Self::F32 => pod_read_unaligned::<f32>(bytes).into(),
            Self::F64 => pod_read_unaligned(bytes),
        }
    }
}

/// Returns `count` indices below `len`: the first, the last, and random ones.
pub fn samples(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let random = (2..count).map(move |_| fastrand::usize(..len));
    [0, len - 1].into_iter().chain(random)
}
