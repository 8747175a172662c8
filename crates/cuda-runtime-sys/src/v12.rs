//! The CUDA 12 runtime, from the headers of 12.9.

use gpu_rt_loader::Spec;

gpu_rt_loader::generated! { mod types = "v12/types.rs"; }
gpu_rt_loader::generated! { mod functions = "v12/functions.rs"; }

pub use types::*;

const SPEC: Spec = crate::runtime::spec(&[12]);

gpu_rt_loader::table! {
    /// The functions of a loaded CUDA 12 runtime.
    pub struct Runtime = unsafe SPEC;
}
