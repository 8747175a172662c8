//! The CUDA 13 runtime.

gpu_rt_loader::table! {
    /// The functions of a loaded CUDA 13 runtime.
    pub struct Runtime in "v13" = unsafe crate::runtime::spec(&[13]);
}

gpu_rt_loader::externs!("v13", "13");
