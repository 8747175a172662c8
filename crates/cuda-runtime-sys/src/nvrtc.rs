//! NVRTC, the run-time compiler. It needs no driver or GPU.

use std::path::{Path, PathBuf};

use gpu_rt_loader::{FileName, LoadError, Spec, Table, Vendor, Version, VersionQuery};

const SPEC: Spec = Spec {
    title: "NVRTC",
    vendor: &Vendor::NVIDIA,
    file: if cfg!(windows) {
        FileName::Around("nvrtc64_", "0_0.dll")
    } else {
        FileName::Dotted("libnvrtc.so")
    },
    majors: crate::MAJORS,
    known_majors: crate::MAJORS,
    version_symbol: "nvrtcVersion",
    version_query: VersionQuery::Pair,
    companion: Some(builtins_file),
    linked: None,
};

/// Returns the name of the library of built-ins that NVRTC opens when it compiles.
fn builtins_file(Version { major, minor }: Version) -> String {
    if cfg!(windows) {
        format!("nvrtc-builtins64_{major}{minor}.dll")
    } else {
        format!("libnvrtc-builtins.so.{major}.{minor}")
    }
}

gpu_rt_loader::table! {
    /// The functions of a loaded NVRTC 13 or 12.
    pub struct Nvrtc in "nvrtc" = unsafe SPEC;
}

impl Nvrtc {
    /// Like [`load`](Self::load), for one major version: 13 or 12.
    ///
    /// The folder `near`, an absolute path, is tried before the vendor's usual places.
    pub fn load_major(major: u32, near: Option<&Path>) -> Result<Self, LoadError> {
        // SAFETY: `SPEC` gives the vendor's file names, and the version function of its header.
        unsafe { Table::search(&SPEC, &symbols::SYMBOLS, Some(major), near) }.map(Self)
    }

    /// Returns the file that [`load_major`](Self::load_major) would try first, if that is known
    /// without loading it. Loading takes milliseconds.
    pub fn locate(major: u32, near: Option<&Path>) -> Option<PathBuf> {
        // SAFETY: `SPEC` gives the vendor's file names, and the version function of its header.
        unsafe { Table::<0>::locate(&SPEC, major, near) }
    }
}
