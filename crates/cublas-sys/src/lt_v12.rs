//! cuBLASLt of CUDA 12.

gpu_rt_loader::table! {
    /// The functions of a loaded cuBLASLt of CUDA 12.
    pub struct CublasLt in "lt_v12" = unsafe crate::spec::LT_V12;
}

gpu_rt_loader::load_near!(CublasLt = unsafe crate::spec::LT_V12);
