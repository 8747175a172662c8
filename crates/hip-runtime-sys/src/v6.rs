//! The HIP 6 runtime.

gpu_rt_loader::table! {
    /// The functions of a loaded HIP 6 runtime.
    pub struct Runtime in "v6" = unsafe crate::runtime::spec(&[6]);
}

gpu_rt_loader::externs!("v6", "6");
