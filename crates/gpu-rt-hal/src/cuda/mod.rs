//! NVIDIA GPUs: the runtime API on the primary context, with modules and launches through the
//! driver API.

mod module;
mod status;
// The two runtimes have the same names with different types, so `calls` is compiled for each.
mod v12;
mod v13;

use std::path::Path;
use std::sync::OnceLock;

use cuda_runtime_sys::AnyRuntime;
use cuda_runtime_sys::driver::Driver as CudaDriver;

use crate::backend::Backend;
use crate::error::{Error, ErrorKind, Result};
use crate::status::{check, output, unavailable, unusable};

/// Loads the vendor's runtime. Call it once, through [`exit::load_library`](crate::exit::load_library).
pub fn load() -> Result<&'static dyn Backend> {
    let driver = start_driver().map_err(|cause| {
        // The driver works and sees none, so any GPU is hidden from this process on purpose.
        let is_hidden = cause.kind() == ErrorKind::NoDevice;
        unusable("NVIDIA", !is_hidden && has_device_file(), cause)
    })?;
    load_runtime(driver).map_err(|cause| unusable("NVIDIA", true, cause))
}

fn start_driver() -> Result<&'static CudaDriver> {
    let driver = CudaDriver::load().map_err(unavailable)?;
    let name = |cause: Error| cause.prefixed(driver.path().display());
    // SAFETY: zero is the only value that the flags may have.
    check(unsafe { driver.cuInit(0) }).map_err(name)?;
    // SAFETY: the pointer is to a live `int`.
    if output(|count| check(unsafe { driver.cuDeviceGetCount(count) })).map_err(name)? == 0 {
        return Err(name(Error::new(
            ErrorKind::NoDevice,
            "the driver reports no device",
        )));
    }
    static DRIVER: OnceLock<CudaDriver> = OnceLock::new();
    Ok(DRIVER.get_or_init(|| driver))
}

fn load_runtime(driver: &'static CudaDriver) -> Result<&'static dyn Backend> {
    let supported = driver.version();
    if supported.major < 12 {
        return Err(unavailable(format!(
            "the driver supports CUDA {supported}; update it, since 12 or later is needed"
        )));
    }
    match AnyRuntime::load() {
        Ok(AnyRuntime::V12(runtime)) => Ok(v12::calls::over(driver, *runtime)),
        Ok(AnyRuntime::V13(runtime)) => Ok(v13::calls::over(driver, *runtime)),
        Ok(other) => Err(unavailable(format!(
            "CUDA {} has no backend",
            other.version()
        ))),
        Err(cause) => Err(unavailable(format!(
            "{cause}\n  or install the runtime; the driver supports up to CUDA {supported}"
        ))),
    }
}

/// The kernel's driver makes one numbered file for each GPU that this process is given.
fn has_device_file() -> bool {
    (0..64).any(|index| Path::new(&format!("/dev/nvidia{index}")).exists())
}
