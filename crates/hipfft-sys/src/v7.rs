//! hipFFT of ROCm 7.

gpu_rt_loader::table! {
    /// The functions of a loaded hipFFT of ROCm 7.
    ///
    /// Its `version` is that of the HIP runtime that it is linked to.
    pub struct Hipfft in "v7" = unsafe crate::spec::V7;
}

gpu_rt_loader::load_near!(Hipfft = unsafe crate::spec::V7);
