//! The HIP 7 runtime.

gpu_rt_loader::table! {
    /// The functions of a loaded HIP 7 runtime.
    pub struct Runtime in "v7" = unsafe crate::runtime::spec(&[7]);
}

gpu_rt_loader::externs!("v7", "7");
