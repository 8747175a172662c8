//! hipBLAS of ROCm 7.

gpu_rt_loader::table! {
    /// The functions of a loaded hipBLAS of ROCm 7.
    ///
    /// Its `version` is hipBLAS's own, whose major is 3.
    pub struct Hipblas in "v7" = unsafe crate::spec::V7;
}

gpu_rt_loader::load_near!(Hipblas = unsafe crate::spec::V7);
