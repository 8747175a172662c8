//! The CUDA 13 runtime, from the headers of 13.5.

use gpu_rt_loader::Spec;

gpu_rt_loader::generated! { mod types = "v13/types.rs"; }
gpu_rt_loader::generated! { mod functions = "v13/functions.rs"; }

pub use types::*;

const SPEC: Spec = crate::runtime::spec(&[13]);

gpu_rt_loader::table! {
    /// The functions of a loaded CUDA 13 runtime.
    pub struct Runtime = unsafe SPEC;
}
