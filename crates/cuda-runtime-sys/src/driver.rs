//! The CUDA driver API, from the headers of 13.5.
//!
//! Methods have the exported symbols' names: C's `cuMemAlloc` is [`Driver::cuMemAlloc_v2`].

use gpu_rt_loader::{FileName, Spec, Vendor};

gpu_rt_loader::generated! { mod types = "driver/types.rs"; }
gpu_rt_loader::generated! { mod functions = "driver/functions.rs"; }

pub use types::*;

const SPEC: Spec = Spec {
    title: "the NVIDIA driver",
    vendor: &Vendor::NVIDIA,
    file: FileName::Fixed(if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    }),
    // The driver gives a changed function a new symbol, so one table suits every release.
    majors: &[],
    known_majors: &[],
    version_symbol: "cuDriverGetVersion",
    version_query: crate::PACKED_VERSION,
    companion: None,
};

gpu_rt_loader::table! {
    /// The functions of the loaded driver, whose `version` is the newest CUDA that it supports.
    pub struct Driver = unsafe SPEC;
}
