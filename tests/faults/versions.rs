//! Tests the error for code from a compiler that is too new for the driver.

use gpu_rt::{BackendKind, ErrorKind};
use libtest_mimic::{Completion, Failed};
use vendor_spy::{Call, Failure, Spy};

/// Makes the driver reject a compiled module, and checks that the error names both NVRTC's version
/// and the driver's.
pub fn are_named(spy: &Spy, backend: BackendKind) -> Result<Completion, Failed> {
    if backend != BackendKind::Cuda {
        return Ok(Completion::ignored_with("the test needs CUDA"));
    }
    let device = super::verdict::open(backend, 0)?;
    let (function, number) = ("cuModuleLoadDataEx", 0);
    spy.start(Some((Call { function, number }, Failure::InvalidImage)));
    let compiled = device.compile("__global__ void k() {}");
    spy.stop();
    match compiled {
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            Ok(Completion::ignored_with("there is no NVRTC"))
        }
        compiled => {
            let (error, (major, minor)) =
                (compiled.unwrap_err(), device.driver_version()?.unwrap());
            assert_eq!(error.kind(), ErrorKind::InvalidImage);
            for part in ["NVRTC 1", &format!("supports CUDA {major}.{minor}")] {
                assert!(error.to_string().contains(part), "{error}");
            }
            Ok(Completion::Completed)
        }
    }
}
