//! hipRTC, the run-time compiler, from the headers of 7.2. It needs no driver or GPU.

use std::path::Path;

use gpu_rt_loader::{FileName, LoadError, Spec, Table, Vendor, VersionQuery};

gpu_rt_loader::generated! { mod types = "hiprtc/types.rs"; }
gpu_rt_loader::generated! { mod functions = "hiprtc/functions.rs"; }

pub use types::*;

const SPEC: Spec = Spec {
    title: "hipRTC",
    vendor: &Vendor::AMD,
    file: if cfg!(windows) {
        FileName::AroundWithMinor("hiprtc", ".dll")
    } else {
        FileName::Dotted("libhiprtc.so")
    },
    majors: crate::MAJORS,
    known_majors: crate::MAJORS,
    version_symbol: "hiprtcVersion",
    version_query: VersionQuery::FileName,
    companion: None,
};

gpu_rt_loader::table! {
    /// The functions of a loaded hipRTC of ROCm 7 or 6.
    ///
    /// Its `version` is the one in the file's name, with minor 0 if that gives none, because
    /// `hiprtcVersion` is unrelated to the release: ROCm 6.3 answers 9.0.
    pub struct Hiprtc = unsafe SPEC;
}

impl Hiprtc {
    /// Like [`load`](Self::load), for one major version: 7 or 6.
    ///
    /// The folder `near`, an absolute path, is tried right after `GPU_RT_LIBRARY_PATH`.
    pub fn load_major(major: u32, near: Option<&Path>) -> Result<Self, LoadError> {
        // SAFETY: `SPEC` gives the vendor's file names, and the version function of its header.
        unsafe { Table::search(&SPEC, &functions::SYMBOLS, Some(major), near) }.map(Self)
    }
}
