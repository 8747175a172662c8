//! Tests the generated function tables against small mocks of NVIDIA's libraries.
#![cfg(target_os = "linux")]

use std::path::PathBuf;
use std::process::Command;
use std::{fs, ptr};

use cuda_runtime_sys::{CallError, Version, v12, v13};
use tempfile::{TempDir, tempdir};

const RUNTIME_12: &str = r#"
    int cudaRuntimeGetVersion(int *version) { *version = 12040; return 0; }
    int cudaGetDeviceCount(int *count) { *count = 3; return 0; }
    int cudaSetDevice(int status) { return status; }
    const char *cudaGetErrorName(int status) { return 0; }
"#;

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
fn a_table_refuses_the_other_major() {
    let folder = tempdir().unwrap();
    let library = build(&folder, "libcudart.so.12", RUNTIME_12);
    let error = load!(v13::Runtime, &library).unwrap_err().to_string();
    assert!(error.contains("its major version is 12, not 13"), "{error}");
    let version = load!(v12::Runtime, &library).unwrap().version();
    assert_eq!(
        version,
        Version {
            major: 12,
            minor: 4
        }
    );
}

#[test]
fn calls_give_values_statuses_and_missing_symbols() {
    let folder = tempdir().unwrap();
    let cuda = load!(v12::Runtime, build(&folder, "libcudart.so.12", RUNTIME_12)).unwrap();
    let mut count = 0;
    // SAFETY: the mock writes only `count`.
    unsafe {
        assert_eq!(cuda.cudaGetDeviceCount(&mut count), Ok(()));
        assert_eq!(
            cuda.cudaGetErrorName(v12::cudaError::cudaSuccess),
            Ok(ptr::null())
        );
        let failure = |status| cuda.cudaSetDevice(status).unwrap_err().to_string();
        assert_eq!(
            failure(2),
            "cudaSetDevice failed: cudaErrorMemoryAllocation"
        );
        assert_eq!(failure(54321), "cudaSetDevice failed: 54321");
        let missing = cuda.cudaFree(ptr::null_mut());
        assert!(matches!(missing, Err(CallError::Missing(m)) if m.symbol() == "cudaFree"));
    }
    assert_eq!(count, 3);
}

#[test]
fn a_macro_name_means_the_symbol_behind_it() {
    let source = "
        int cudaRuntimeGetVersion(int *version) { *version = 12040; return 0; }
        int cudaStreamGetCaptureInfo(void) { return 1; }
        int cudaGetDeviceProperties(char *name, int device) { return 1; }
        int cudaGetDeviceProperties_v2(char *name, int device) { *name = 'x'; return 0; }
    ";
    let folder = tempdir().unwrap();
    let cuda = load!(v12::Runtime, build(&folder, "libcudart.so.12", source)).unwrap();
    let mut properties = v12::cudaDeviceProp::default();
    // SAFETY: the mock writes only the first byte of `properties`.
    unsafe { cuda.cudaGetDeviceProperties(&mut properties, 0) }.unwrap();
    assert_eq!(properties.name[0].to_ne_bytes(), *b"x");
    assert!(cuda.has("cudaGetDeviceProperties") && !cuda.has("cudaStreamGetCaptureInfo"));
}

#[test]
fn a_status_is_an_error_that_prints_its_name() {
    fn call(status: v13::cudaError_t) -> Result<(), Box<dyn std::error::Error>> {
        Ok(status.result()?)
    }
    assert!(call(v13::cudaError::cudaSuccess).is_ok());
    let error = call(v13::cudaError::cudaErrorNoDevice).unwrap_err();
    assert_eq!(
        format!("{error} {error:?}"),
        "cudaErrorNoDevice cudaErrorNoDevice"
    );
    assert_eq!(format!("{:?}", v13::cudaError(54321)), "cudaError(54321)");
}

#[test]
fn integer_handles_are_types_of_their_own() {
    use std::any::TypeId;
    let texture = TypeId::of::<v13::cudaTextureObject_t>();
    assert_ne!(texture, TypeId::of::<v13::cudaSurfaceObject_t>());
    assert_eq!(texture, TypeId::of::<v12::cudaTextureObject_t>());
}

#[test]
fn modules_share_handles_and_tables_cross_threads() {
    fn shared<T: Send + Sync + std::fmt::Debug>() {}
    shared::<(v12::Runtime, v13::Runtime)>();
    let stream = std::any::TypeId::of::<v12::cudaStream_t>();
    assert_eq!(stream, std::any::TypeId::of::<v13::cudaStream_t>());
    #[cfg(feature = "driver")]
    assert_eq!(
        stream,
        std::any::TypeId::of::<cuda_runtime_sys::driver::CUstream>()
    );
}

#[cfg(feature = "driver")]
#[test]
fn any_driver_loads_but_a_stub() {
    use cuda_runtime_sys::driver::Driver;

    let folder = tempdir().unwrap();
    let stub = build(
        &folder,
        "libcuda.so",
        "int cuDriverGetVersion(int *v) { return 34; }",
    );
    assert!(
        load!(Driver, stub)
            .unwrap_err()
            .to_string()
            .contains("stub")
    );
    build(
        &folder,
        "libcuda.so.700.1",
        "int cuDriverGetVersion(int *v) { *v = 14010; return 0; }",
    );
    assert_eq!(
        load!(Driver, &folder).unwrap().version().to_string(),
        "14.1"
    );
}

#[cfg(feature = "nvrtc")]
#[test]
fn nvrtc_finds_its_builtins_by_bare_name() {
    let folder = tempdir().unwrap();
    build(&folder, "libnvrtc-builtins.so.13.99", "int builtins;");
    let source = r#"
        #include <dlfcn.h>
        int nvrtcVersion(int *major, int *minor) { *major = 13; *minor = 99; return 0; }
        int nvrtcCompileProgram(void *program, int count, const char **options) {
            return dlopen("libnvrtc-builtins.so.13.99", RTLD_NOW) ? 0 : 7;
        }
    "#;
    let library = build(&folder, "libnvrtc.so.13", source);
    let nvrtc = load!(cuda_runtime_sys::nvrtc::Nvrtc, library).unwrap();
    // SAFETY: the mock ignores its arguments.
    let compiled = unsafe { nvrtc.nvrtcCompileProgram(ptr::null_mut(), 0, ptr::null()) };
    assert_eq!(compiled, Ok(()));
}
