//! hipRTC, the run-time compiler. It needs no driver or GPU.

use std::path::Path;

use gpu_rt_loader::{FileName, LoadError, Spec, Table, Vendor, VersionQuery};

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
    linked: None,
};

gpu_rt_loader::table! {
    /// The functions of a loaded hipRTC of ROCm 7 or 6.
    ///
    /// Its `version` is the one in the file's name, with minor 0 if the name has none, because
    /// `hiprtcVersion` is unrelated to the release: ROCm 6.3 answers 9.0.
    pub struct Hiprtc in "hiprtc" = unsafe SPEC;
}

impl Hiprtc {
    /// Like [`load`](Self::load), for one major version: 7 or 6.
    ///
    /// The folder `near`, an absolute path, is tried before the vendor's usual places.
    pub fn load_major(major: u32, near: Option<&Path>) -> Result<Self, LoadError> {
        // SAFETY: `SPEC` gives the vendor's file names, and the version function of its header.
        unsafe { Table::search(&SPEC, &symbols::SYMBOLS, Some(major), near) }.map(Self)
    }
}
