//! Where each vendor installs its libraries.

/// The places that are particular to one vendor.
#[derive(Clone, Copy, Debug)]
pub struct Vendor {
    /// Variables that name an installation's root.
    pub variables: &'static [&'static str],
    /// Standard roots. A final `*` stands for any ending, and the newest is tried first.
    pub installations: &'static [&'static str],
    /// Library folders of the vendor's wheels, under `site-packages`.
    pub wheel_folders: &'static [&'static str],
}

impl Vendor {
    /// CUDA, with the driver folders of containers and WSL.
    pub const NVIDIA: Self = Self {
        variables: &["CUDA_PATH", "CUDA_HOME"],
        installations: &[
            "/usr/local/cuda",
            "/usr/local/cuda-*",
            "/opt/cuda",
            "/usr/local/nvidia",
            "/usr/lib/wsl",
        ],
        wheel_folders: &[
            "nvidia/cu13/lib",
            "nvidia/cuda_runtime/lib",
            "nvidia/cuda_nvrtc/lib",
        ],
    };

    /// ROCm.
    pub const AMD: Self = Self {
        variables: &["ROCM_PATH", "HIP_PATH"],
        installations: &["/opt/rocm", "/opt/rocm-*"],
        wheel_folders: &["_rocm_sdk_core/lib"],
    };
}
