//! The HIP backend against AMD's real libraries, on a machine with no AMD GPU.

use gpu_rt::{BackendKind, Device, ErrorKind, backend};

#[test]
#[ignore = "needs ROCm's libraries on GPU_RT_LIBRARY_PATH, and no AMD GPU"]
fn hip_loads_and_reports_that_there_is_no_device() {
    let hip = backend::get(BackendKind::Hip).unwrap();
    assert!(matches!(hip.library_version(), Some((6 | 7, _))));
    assert_eq!(hip.device_count().unwrap(), 0);

    let error = Device::open("hip:0").unwrap_err();
    println!("{error}");
    assert_eq!(error.kind(), ErrorKind::NoDevice);
    assert!(error.to_string().contains("libamdhip64"), "{error}");
    assert!(error.to_string().contains("reports no device"), "{error}");
    assert_ne!(Device::any().unwrap().backend(), BackendKind::Hip);
}
