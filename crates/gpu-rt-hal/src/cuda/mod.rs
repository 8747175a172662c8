//! The backend for NVIDIA GPUs.
//!
//! It uses CUDA's runtime API on each device's primary context. Modules, launches and whatever else
//! the runtime API lacks go through the driver API.

#![expect(clippy::duplicate_mod)]

mod module;
pub(crate) mod sections;
mod status;
mod tensor_map;

use std::path::Path;
use std::sync::OnceLock;

use cuda_runtime_sys::AnyRuntime;
use cuda_runtime_sys::driver::Driver;

use crate::backend::Backend;
use crate::error::{Error, ErrorKind, Result};
use crate::status::{check, output, unavailable, unusable};

/// Calls CUDA's function, given both vendors' names for it. `gpu_calls/mod.rs` explains the syntax.
macro_rules! raw_call {
    ($backend:ident.($cuda:ident | $hip:ident)($($argument:expr),*)) => {
        $backend.runtime.$cuda($($argument),*)
    };
}

macro_rules! cuda_only {
    ($what:literal, $code:expr) => {
        $code
    };
}

macro_rules! hip_only {
    ($code:expr) => {};
}

// The major versions have the same names but different types, so each compiles the same files.
#[path = "."]
mod v12 {
    use cuda_runtime_sys::v12 as sys;
    #[path = "../gpu_calls/mod.rs"]
    mod gpu_calls;
    #[path = "v12.rs"]
    mod major;
    pub(super) mod vendor;
}
#[path = "."]
mod v13 {
    use cuda_runtime_sys::v13 as sys;
    #[path = "../gpu_calls/mod.rs"]
    mod gpu_calls;
    #[path = "v13.rs"]
    mod major;
    pub(super) mod vendor;
}

/// Loads CUDA's driver and runtime, and returns the backend.
///
/// Call it once, through [`exit::load_library`](crate::exit::load_library).
pub fn load() -> Result<&'static dyn Backend> {
    let driver = start_driver().map_err(|cause| {
        // If the driver works and sees no device, any GPU is hidden from this process on purpose.
        let is_hidden = cause.kind() == ErrorKind::NoDevice;
        unusable("NVIDIA", !is_hidden && has_device_file(), cause)
    })?;
    load_runtime(driver).map_err(|cause| unusable("NVIDIA", true, cause))
}

/// Loads and initialises the driver. Fails if it reports no device.
fn start_driver() -> Result<&'static Driver> {
    let driver = Driver::load().map_err(unavailable)?;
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
    static DRIVER: OnceLock<Driver> = OnceLock::new();
    Ok(DRIVER.get_or_init(|| driver))
}

/// Loads a runtime that the driver supports, and returns the backend for its major version.
fn load_runtime(driver: &'static Driver) -> Result<&'static dyn Backend> {
    let supported = driver.version();
    if supported.major < 12 {
        return Err(unavailable(format!(
            "the driver supports CUDA {supported}; update it, since 12 or later is needed"
        )));
    }
    match AnyRuntime::load() {
        Ok(AnyRuntime::V12(runtime)) => Ok(v12::vendor::backend(driver, *runtime)),
        Ok(AnyRuntime::V13(runtime)) => Ok(v13::vendor::backend(driver, *runtime)),
        Ok(other) => Err(unavailable(format!(
            "CUDA {} has no backend",
            other.version()
        ))),
        Err(cause) => Err(unavailable(format!(
            "{cause}\n  or install the runtime; the driver supports up to CUDA {supported}"
        ))),
    }
}

/// Returns whether this process has an NVIDIA GPU. The kernel's driver creates a numbered file for
/// each one.
fn has_device_file() -> bool {
    (0..64).any(|index| Path::new(&format!("/dev/nvidia{index}")).exists())
}
