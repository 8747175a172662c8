//! The HIP 7 runtime, from the headers of 7.2.

use gpu_rt_loader::Spec;

gpu_rt_loader::generated! { mod types = "v7/types.rs"; }
gpu_rt_loader::generated! { mod functions = "v7/functions.rs"; }

pub use types::*;

const SPEC: Spec = crate::runtime::spec(&[7]);

gpu_rt_loader::table! {
    /// The functions of a loaded HIP 7 runtime.
    pub struct Runtime = unsafe SPEC;
}
