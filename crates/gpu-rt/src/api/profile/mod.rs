//! Named ranges, for profilers.

mod functions;
mod nvtx;
mod roctx;

use gpu_rt_hal::process;

use crate::api::device::Device;
use crate::runtime::trace;

impl Device {
    /// Runs `work` inside a named range on this thread. Profilers show the range over the device
    /// work that is queued in it.
    ///
    /// On HIP this is a ROCTx range, for `rocprofv3`. Elsewhere it is an NVTX range, for Nsight
    /// Systems and Nsight Compute. With no profiler attached, this only runs `work`. Ranges can
    /// nest.
    ///
    /// ```
    /// # let device = gpu_rt::Device::any()?;
    /// # let stream = device.stream()?;
    /// let weights = device.named_range("load weights", || stream.upload(&[0.5_f32; 1024]))?;
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    pub fn named_range<R>(&self, name: &str, work: impl FnOnce() -> R) -> R {
        let backend = self.context().driver;
        let functions = match backend.roctx_libraries() {
            _ if process::is_forked() => None,
            [] => nvtx::functions(),
            _ => roctx::functions(backend),
        };
        let _open = functions.map(|functions| functions.open(name));
        let _span = trace::span!(INFO, "range", name);
        work()
    }
}
