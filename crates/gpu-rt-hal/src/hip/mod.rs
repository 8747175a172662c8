//! AMD GPUs, through the HIP runtime.

use std::io::ErrorKind::PermissionDenied;
use std::path::Path;

use hip_runtime_sys::AnyRuntime;

use crate::backend::Backend;
use crate::error::Result;
use crate::status::{unavailable, unusable};

// The two runtimes have the same names with different types, so the same files serve both.
#[path = "."]
mod v6 {
    use hip_runtime_sys::v6 as sys;
    pub(super) mod calls;
}
#[path = "."]
#[expect(clippy::duplicate_mod)]
mod v7 {
    use hip_runtime_sys::v7 as sys;
    pub(super) mod calls;
}

/// The kernel's compute interface, which exists wherever its driver has found an AMD GPU.
const DEVICE_FILE: &str = "/dev/kfd";

/// Loads the vendor's runtime. Call it once, through [`exit::load_library`](crate::exit::load_library).
pub fn load() -> Result<&'static dyn Backend> {
    let has_gpu = Path::new(DEVICE_FILE).exists();
    load_runtime().map_err(|cause| unusable("AMD", has_gpu, cause))
}

fn load_runtime() -> Result<&'static dyn Backend> {
    let runtime = match AnyRuntime::load() {
        Ok(AnyRuntime::V6(runtime)) => {
            let driver = v6::calls::over(runtime);
            // Its own thread crashes if it completes work during the teardown.
            crate::exit::wait_with(|| {
                for ordinal in 0..driver.count_devices().unwrap_or(0) {
                    let _ = (driver.select_device(ordinal)).and_then(|()| driver.wait_for_device());
                }
            });
            driver
        }
        Ok(AnyRuntime::V7(runtime)) => v7::calls::over(runtime),
        Ok(other) => {
            return Err(unavailable(format!(
                "ROCm {} has no backend",
                other.version()
            )));
        }
        Err(cause) => return Err(unavailable(format!("{cause}\n  or install ROCm 6 or 7"))),
    };
    // HIP reports no device, and no reason, to a user who may not open the file.
    let open = || {
        std::fs::File::options()
            .read(true)
            .write(true)
            .open(DEVICE_FILE)
    };
    if runtime.count_devices()? == 0 && open().is_err_and(|cause| cause.kind() == PermissionDenied)
    {
        return Err(unavailable(format!(
            "this user may not open {DEVICE_FILE}; join its group, usually `render`"
        )));
    }
    Ok(runtime)
}
