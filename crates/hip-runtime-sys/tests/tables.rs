//! The generated tables against small stand-ins for AMD's libraries.
#![cfg(target_os = "linux")]

use std::any::TypeId;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hip_runtime_sys::{v6, v7};
use tempfile::{TempDir, tempdir};

const RUNTIME_7: &str = "
    int hipRuntimeGetVersion(int *version) { *version = 71453211; return 0; }
    int hipGetDeviceProperties(char *properties, int device) { return 1; }
    int hipGetDevicePropertiesR0600(char *name, int device) { *name = 'x'; return 0; }
";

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
        v7::Runtime::load_from(&library)
            .unwrap()
            .version()
            .to_string(),
        "7.14"
    );
    let error = v6::Runtime::load_from(&library).unwrap_err().to_string();
    assert!(error.contains("its major version is 7, not 6"), "{error}");
}

#[test]
fn device_properties_use_the_current_generation() {
    let folder = tempdir().unwrap();
    let hip = v7::Runtime::load_from(build(&folder, "libamdhip64.so.7", RUNTIME_7)).unwrap();
    let mut properties = v7::hipDeviceProp_tR0600::default();
    // SAFETY: the stand-in writes only the first byte.
    unsafe { hip.hipGetDevicePropertiesR0600(&mut properties, 0) }.unwrap();
    assert_eq!(properties.name[0].to_ne_bytes(), *b"x");
}

#[test]
fn a_status_with_two_names_shows_the_current_one() {
    let status = v7::hipError_t::hipErrorMemoryAllocation;
    assert_eq!(status.name(), Some("hipErrorOutOfMemory"));
    assert_eq!(v7::hipError_t(54321).name(), None);
}

#[test]
fn majors_share_handles() {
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
    let load = |name| Hiprtc::load_from(build(&folder, name, source));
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
