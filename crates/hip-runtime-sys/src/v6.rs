//! The HIP 6 runtime, from the headers of 6.4.

use gpu_rt_loader::Spec;

gpu_rt_loader::generated! { mod types = "v6/types.rs"; }
gpu_rt_loader::generated! { mod functions = "v6/functions.rs"; }

pub use types::*;

const SPEC: Spec = crate::runtime::spec(&[6]);

gpu_rt_loader::table! {
    /// The functions of a loaded HIP 6 runtime.
    pub struct Runtime = unsafe SPEC;
}
