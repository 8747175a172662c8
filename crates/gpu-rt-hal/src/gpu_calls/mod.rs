//! The backend logic that CUDA and HIP have in common, in one file for each topic trait.
//!
//! Each major version of each vendor's runtime has Rust types of its own, so `cuda/mod.rs` and
//! `hip/mod.rs` compile this folder once for each. They supply these:
//!
//! - The module `vendor`. Its `names` gives the vendor's types and constants the names used here.
//!   Its other files, named after the same topics, hold whatever the vendors do differently.
//! - The macro `raw_call!`. Rust cannot import a method under another name, so a call spells out
//!   both C names: `raw_call!(self.(cudaFree | hipFree)(pointer))`. The macro calls the function of
//!   its own vendor.
//! - The macro `cuda_only!(what, code)`, for an operation that HIP gets wrong. On HIP it leaves the
//!   code out, and returns an `Unsupported` error that names `what`.
//! - The macro `hip_only!(code)`, for a workaround that CUDA does not need.
//!
//! The two vendors' launches and modules share no logic, so `vendor` implements `KernelCalls`.

/// Makes a `raw_call!`, and converts its failure with `check`.
macro_rules! call {
    ($backend:ident.$names:tt $arguments:tt) => {
        $backend.check(raw_call!($backend.$names $arguments))
    };
}

mod array;
mod copy;
mod device;
mod errors;
mod graph;
mod memory;
mod pool;
mod stream;

use super::vendor::{self, GpuBackend, names};
