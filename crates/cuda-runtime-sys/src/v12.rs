//! The CUDA 12 runtime.

gpu_rt_loader::table! {
    /// The functions of a loaded CUDA 12 runtime.
    pub struct Runtime in "v12" = unsafe crate::runtime::spec(&[12]);
}

gpu_rt_loader::externs!("v12", "12");
