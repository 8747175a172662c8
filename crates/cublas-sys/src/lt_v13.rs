//! cuBLASLt of CUDA 13.

gpu_rt_loader::table! {
    /// The functions of a loaded cuBLASLt of CUDA 13.
    pub struct CublasLt in "lt_v13" = unsafe crate::spec::LT_V13;
}

gpu_rt_loader::load_near!(CublasLt = unsafe crate::spec::LT_V13);
