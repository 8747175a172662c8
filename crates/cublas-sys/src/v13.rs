//! cuBLAS of CUDA 13.

gpu_rt_loader::table! {
    /// The functions of a loaded cuBLAS of CUDA 13.
    pub struct Cublas in "v13" = unsafe crate::spec::V13;
}

gpu_rt_loader::load_near!(Cublas = unsafe crate::spec::V13);
