//! Tests the generated function tables against small mocks of AMD's libraries.
#![cfg(target_os = "linux")]

use std::any::TypeId;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hip_runtime_sys::{v6, v7};
use tempfile::{TempDir, tempdir};

const RUNTIME_7: &str = "int hipRuntimeGetVersion(int *version) { *version = 71453211; return 0; }";

macro_rules! load {
    ($table:ty, $path:expr) => {{
        let path = $path;
        // SAFETY: the file is one of the mocks, whose version functions have the vendor's
        // signatures.
        unsafe { <$table>::load_from(path) }
    }};
}

fn build(folder: &TempDir, name: &str, source: &str) -> PathBuf {
    let (c_file, library) = (folder.path().join("source.c"), folder.path().join(name));
    fs::write(&c_file, source).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", &format!("-Wl,-soname,{name}"), "-o"])
        .args([&library, &c_file]);
    assert!(cc.status().unwrap().success());
    library
}

#[test]
fn an_unseen_minor_loads_and_the_other_major_is_refused() {
    let folder = tempdir().unwrap();
    let library = build(&folder, "libamdhip64.so.7", RUNTIME_7);
    assert_eq!(
        load!(v7::Runtime, &library).unwrap().version().to_string(),
        "7.14"
    );
    let error = load!(v6::Runtime, &library).unwrap_err().to_string();
    assert!(error.contains("its major version is 7, not 6"), "{error}");
}

#[test]
fn a_status_with_two_names_shows_the_current_one() {
    let status = v7::hipError_t::hipErrorMemoryAllocation;
    assert_eq!(status.name(), Some("hipErrorOutOfMemory"));
    assert_eq!(v7::hipError_t(54321).name(), None);
}

#[test]
fn majors_share_handles_and_each_kind_is_a_type_of_its_own() {
    assert_ne!(
        TypeId::of::<v7::hipExternalMemory_t>(),
        TypeId::of::<v7::hipExternalSemaphore_t>()
    );
    assert_eq!(
        TypeId::of::<v6::hipExternalMemory_t>(),
        TypeId::of::<v7::hipExternalMemory_t>()
    );
    assert_eq!(
        TypeId::of::<v6::hipStream_t>(),
        TypeId::of::<v7::hipStream_t>()
    );
}

#[cfg(feature = "hiprtc")]
#[test]
fn hiprtc_takes_its_version_from_the_file_name() {
    use hip_runtime_sys::hiprtc::Hiprtc;

    let source = "int hiprtcVersion(int *major, int *minor) { *major = 9; *minor = 0; return 0; }";
    let folder = tempdir().unwrap();
    let load = |name| load!(Hiprtc, build(&folder, name, source));
    assert_eq!(
        load("libhiprtc.so.6.3.42134")
            .unwrap()
            .version()
            .to_string(),
        "6.3"
    );
    assert!(
        load("libhiprtc.so.5")
            .unwrap_err()
            .to_string()
            .contains("is 5, not 7 or 6")
    );
    assert!(
        load("libhiprtc.so")
            .unwrap_err()
            .to_string()
            .contains("file name")
    );
}
