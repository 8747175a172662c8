//! Loading cuDLA, and the calls that need no device.

use std::sync::OnceLock;

use cudla_sys::CallError;
use cudla_sys::v1::{Cudla, cudlaStatus};

use crate::error::{Error, ErrorKind, Result, check, during};

/// A failure is not kept, so installing cuDLA helps a program that is already running.
pub(crate) fn load() -> Result<&'static Cudla> {
    static LIBRARY: OnceLock<Cudla> = OnceLock::new();
    if let Some(library) = LIBRARY.get() {
        return Ok(library);
    }
    let library =
        Cudla::load().map_err(|cause| Error::from_source(ErrorKind::Unavailable, cause))?;
    Ok(LIBRARY.get_or_init(|| library))
}

/// Makes a call that needs no device, unless this is a callback or a forked child.
pub(crate) fn call(call: impl FnOnce(&Cudla) -> Result<(), CallError<cudlaStatus>>) -> Result<()> {
    gpu_rt::host::call(|| check(call(load()?)))?
}

/// The major, minor and patch version of the installed cuDLA. It needs the driver.
pub fn version() -> Result<(u32, u32, u32)> {
    during("cudla::version", || {
        let mut packed = 0;
        // SAFETY: the pointer is to a live integer.
        call(|library| unsafe { library.cudlaGetVersion(&mut packed) })?;
        let parts = [packed / 1_000_000, packed / 1000 % 1000, packed % 1000];
        Ok(parts.map(|part| part as u32).into())
    })
}

/// The number of accelerators.
pub fn device_count() -> Result<usize> {
    during("cudla::device_count", || {
        let mut count = 0;
        // SAFETY: the pointer is to a live integer.
        call(|library| unsafe { library.cudlaDeviceGetCount(&mut count) })?;
        Ok(count as usize)
    })
}
