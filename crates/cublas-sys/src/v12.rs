//! cuBLAS of CUDA 12.

gpu_rt_loader::table! {
    /// The functions of a loaded cuBLAS of CUDA 12.
    pub struct Cublas in "v12" = unsafe crate::spec::V12;
}

gpu_rt_loader::load_near!(Cublas = unsafe crate::spec::V12);
