//! AMD's RCCL, of ROCm 6 and 7. RCCL uses NCCL's function names, but has its own header and takes
//! HIP streams.

use std::ptr::null;

use gpu_rt_loader::{FileName, Spec, Vendor, VersionQuery};

const SPEC: Spec = Spec {
    title: "RCCL",
    vendor: &Vendor::RCCL,
    file: FileName::Dotted("librccl.so"),
    majors: &[1],
    known_majors: &[1],
    version_symbol: "ncclGetVersion",
    version_query: VersionQuery::FileName,
    companion: None,
    linked: None,
};

gpu_rt_loader::table! {
    /// The functions of a loaded RCCL.
    ///
    /// Its `version` is the one in the file's name, 1.0 in every ROCm. `ncclGetVersion` gives the
    /// release of NCCL that this RCCL is based on. RCCL works only with the HIP that it was built for.
    pub struct Rccl in "rccl" = unsafe SPEC;
}

gpu_rt_loader::load_near!(Rccl = unsafe SPEC);

/// The required initial value of a [`ncclConfig_t`]. An older library reads only the fields that it
/// knows.
pub const NCCL_CONFIG_INITIALIZER: ncclConfig_t = ncclConfig_t {
    size: size_of::<ncclConfig_t>(),
    magic: 0xcafe_beef,
    version: NCCL_VERSION_CODE,
    blocking: NCCL_CONFIG_UNDEF_INT,
    cgaClusterSize: NCCL_CONFIG_UNDEF_INT,
    minCTAs: NCCL_CONFIG_UNDEF_INT,
    maxCTAs: NCCL_CONFIG_UNDEF_INT,
    netName: null(),
    splitShare: NCCL_CONFIG_UNDEF_INT,
    trafficClass: NCCL_CONFIG_UNDEF_INT,
    commName: null(),
    collnetEnable: NCCL_CONFIG_UNDEF_INT,
    CTAPolicy: NCCL_CONFIG_UNDEF_INT,
    shrinkShare: NCCL_CONFIG_UNDEF_INT,
    nvlsCTAs: NCCL_CONFIG_UNDEF_INT,
};

/// The required initial value of a [`ncclSimInfo_t`].
pub const NCCL_SIM_INFO_INITIALIZER: ncclSimInfo_t = ncclSimInfo_t {
    size: size_of::<ncclSimInfo_t>(),
    magic: 0x7468_5283,
    version: NCCL_VERSION_CODE,
    estimatedTime: -1.0,
};
