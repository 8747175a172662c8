//! hipBLAS of ROCm 6.

gpu_rt_loader::table! {
    /// The functions of a loaded hipBLAS of ROCm 6.
    ///
    /// Its `version` is hipBLAS's own, whose major is 2.
    pub struct Hipblas in "v6" = unsafe crate::spec::V6;
}

gpu_rt_loader::load_near!(Hipblas = unsafe crate::spec::V6);
