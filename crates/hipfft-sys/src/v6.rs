//! hipFFT of ROCm 6.

gpu_rt_loader::table! {
    /// The functions of a loaded hipFFT of ROCm 6.
    ///
    /// Its `version` is that of the HIP runtime that it is linked to.
    pub struct Hipfft in "v6" = unsafe crate::spec::V6;
}

gpu_rt_loader::load_near!(Hipfft = unsafe crate::spec::V6);
