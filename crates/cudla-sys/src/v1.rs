//! Version 1 of the cuDLA API.

use gpu_rt_loader::{FileName, Spec, Vendor, VersionQuery};

const SPEC: Spec = Spec {
    title: "cuDLA",
    vendor: &Vendor::NVIDIA,
    file: FileName::Dotted("libcudla.so"),
    majors: &[1],
    known_majors: &[1],
    version_symbol: "cudlaGetVersion",
    version_query: VersionQuery::FileName,
    companion: None,
    linked: None,
};

gpu_rt_loader::table! {
    /// The functions of a loaded cuDLA.
    ///
    /// Its `version` is the one in the file's name, with minor 0 if the name has none, because
    /// `cudlaGetVersion` fails where there is no driver.
    pub struct Cudla in "v1" = unsafe SPEC;
}

gpu_rt_loader::externs!("v1", "1");
