//! cuFFT of CUDA 13.

gpu_rt_loader::table! {
    /// The functions of a loaded cuFFT of CUDA 13.
    ///
    /// Its `version` is cuFFT's own, whose major is 12.
    pub struct Cufft in "v13" = unsafe crate::spec::V13;
}

gpu_rt_loader::load_near!(Cufft = unsafe crate::spec::V13);
