//! cuFFT of CUDA 12.

gpu_rt_loader::table! {
    /// The functions of a loaded cuFFT of CUDA 12.
    ///
    /// Its `version` is cuFFT's own, whose major is 11.
    pub struct Cufft in "v12" = unsafe crate::spec::V12;
}

gpu_rt_loader::load_near!(Cufft = unsafe crate::spec::V12);
