//! Loading cuDLA, and the calls that need no device.

use std::sync::OnceLock;

use cudla_sys::CallError;
use cudla_sys::v1::{Cudla, cudlaStatus};

use crate::error::{Error, ErrorKind, Result, check, during};

/// Loads cuDLA on first use. A failure is not cached, so a running program finds a library that is
/// installed later.
pub(crate) fn load() -> Result<&'static Cudla> {
    static LIBRARY: OnceLock<Cudla> = OnceLock::new();
    if let Some(library) = LIBRARY.get() {
        return Ok(library);
    }
    let library =
        Cudla::load().map_err(|cause| Error::from_source(ErrorKind::Unavailable, cause))?;
    Ok(LIBRARY.get_or_init(|| library))
}

/// Makes a cuDLA call that needs no GPU. Fails in a callback or a forked child.
pub(crate) fn call(call: impl FnOnce(&Cudla) -> Result<(), CallError<cudlaStatus>>) -> Result<()> {
    gpu_rt::host::call(|| check(call(load()?)))?
}

/// Returns the major, minor and patch version of the installed cuDLA. This needs the DLA driver.
pub fn version() -> Result<(u32, u32, u32)> {
    during("cudla::version", || {
        let mut packed = 0;
        // SAFETY: the call writes one integer, to a local variable.
        call(|library| unsafe { library.cudlaGetVersion(&mut packed) })?;
        let parts = [packed / 1_000_000, packed / 1000 % 1000, packed % 1000];
        Ok(parts.map(|part| part as u32).into())
    })
}

/// Returns the number of accelerators.
pub fn device_count() -> Result<usize> {
    during("cudla::device_count", || {
        let mut count = 0;
        // SAFETY: the call writes one integer, to a local variable.
        call(|library| unsafe { library.cudlaDeviceGetCount(&mut count) })?;
        Ok(count as usize)
    })
}
