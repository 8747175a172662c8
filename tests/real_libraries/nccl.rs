//! Checks the bindings against the real NCCL and RCCL.

use std::ffi::CStr;

use hip_runtime_sys::{v6, v7};
use nccl_sys::rccl::{self, Rccl};
use nccl_sys::v2::{self, Nccl};

use crate::checks;

#[test]
#[ignore = "needs libnccl.so.2 of the bindings' release"]
fn nccl_resolves_and_tells_its_release() {
    let nccl = Nccl::load().unwrap();
    // These exports have no bindings. The first is deprecated, and the rest belong to the device
    // API, whose header is C++.
    let unbound = [
        "ResetDebugInit",
        "DevComm",
        "Device",
        "Team",
        "Requirement",
        "LLA2A",
        "QueryProperties",
    ];
    checks::exports_of!(nccl: Nccl, "nccl", &unbound);

    let mut release = 0;
    // SAFETY: the pointer is to a live integer, and the text is a static C string.
    let text = unsafe {
        nccl.ncclGetVersion(&mut release).unwrap();
        CStr::from_ptr(
            nccl.ncclGetErrorString(v2::ncclResult_t::ncclInProgress)
                .unwrap(),
        )
    };
    assert_eq!(release.cast_unsigned(), v2::NCCL_VERSION_CODE);
    assert_eq!(
        (nccl.version().major, nccl.version().minor),
        (v2::NCCL_MAJOR, v2::NCCL_MINOR)
    );
    assert!(text.to_string_lossy().contains("in progress"), "{text:?}");
}

#[test]
#[ignore = "needs librccl.so.1 of the bindings' release"]
fn rccl_resolves_and_leads_to_its_own_hip() {
    let library = Rccl::load().unwrap();
    let has = |name: &str| library.has(name);
    let absent: Vec<_> = Rccl::SYMBOLS.iter().filter(|name| !has(name)).collect();
    assert!(
        absent.iter().all(|name| name.starts_with('p')),
        "{absent:?}"
    );

    let mut release = 0;
    // SAFETY: the pointer is to a live integer, and the file is loaded already.
    unsafe {
        library.ncclGetVersion(&mut release).unwrap();
        // This is how `gpu-rt-nccl` finds out which ROCm the library belongs to.
        assert_eq!(
            v7::Runtime::load_from(library.path())
                .unwrap()
                .version()
                .major,
            7
        );
        assert!(v6::Runtime::load_from(library.path()).is_err());
    }
    assert_eq!(release.cast_unsigned(), rccl::NCCL_VERSION_CODE);
}
