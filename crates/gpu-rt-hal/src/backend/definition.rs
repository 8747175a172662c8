//! The [`Backend`] trait.

use std::path::PathBuf;

use super::{
    ArrayCalls, CopyCalls, DeviceCalls, GraphCalls, KernelCalls, MemoryCalls, PoolCalls, Quirks,
    StreamCalls,
};
use crate::error::{Error, ErrorKind, Result};
use crate::types::BackendKind;

/// One way of running GPU work: CUDA, HIP or the CPU. **This trait is not yet stable.**
///
/// Only `gpu-rt` should call it, because it does nothing about forks, callbacks or exit. Programs
/// use the raw layer in `gpu_rt::backend`, which does.
///
/// A method that takes no ordinal acts on the calling thread's current device. The caller has
/// checked its arguments, and that the device has any [`Feature`](crate::Feature) that the method
/// needs.
///
/// # Conditions of all unsafe methods
///
/// - A *live* handle is one that this backend returned, or that belongs to another user of its
///   runtime, and that has not been destroyed.
/// - The default stream, which is zero, counts as live only for copies, fills, poisoning and
///   [`wait_for_stream`](StreamCalls::wait_for_stream), unless it is the backend's legacy stream.
/// - Queued work must use only memory that the device can reach, unless its method says otherwise.
///   The host's side of a copy on the default stream may be pageable.
/// - The caller must order queued work with every other use of its memory, unless both only read.
pub trait Backend:
    Send
    + Sync
    + DeviceCalls
    + MemoryCalls
    + CopyCalls
    + PoolCalls
    + ArrayCalls
    + StreamCalls
    + KernelCalls
    + GraphCalls
{
    /// Returns which backend this is.
    fn kind(&self) -> BackendKind;
    /// Returns the file of the vendor's runtime library, and its major and minor version.
    fn library(&self) -> Option<(PathBuf, (u32, u32))>;
    /// Whether work runs on the host's own processor, as with the CPU backend.
    ///
    /// Such a device can use any host memory, and the host can read all of the device's. It has no
    /// stream handles that another library could use, and a lost one can be replaced.
    fn runs_on_host(&self) -> bool {
        false
    }
    /// Returns the file names of the profiler's ROCTx library, most preferred first. With none,
    /// named ranges go to NVTX.
    fn roctx_libraries(&self) -> &'static [&'static str] {
        &[]
    }
    /// Returns the bugs of the runtime that the layers above must work around.
    fn quirks(&self) -> Quirks {
        Quirks::default()
    }

    /// Fails unless the backend has a device of this ordinal. The error names the devices that
    /// exist.
    fn check_ordinal(&self, ordinal: usize) -> Result<()> {
        let count = self.count_devices()?;
        if ordinal < count {
            return Ok(());
        }
        let kind = self.kind();
        let reporter = match self.library() {
            Some((path, (major, minor))) => format!("runtime {major}.{minor} ({})", path.display()),
            None => "the backend".to_owned(),
        };
        let found = match count {
            0 => "no device".to_owned(),
            1 => format!("only {kind}:0"),
            _ => format!("only {kind}:0 to {kind}:{}", count - 1),
        };
        let message = format!("there is no {kind}:{ordinal}: {reporter} reports {found}");
        Err(Error::new(ErrorKind::NoDevice, message))
    }
}
