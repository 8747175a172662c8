//! Named ranges, for profilers.

mod functions;
mod nvtx;
mod roctx;

use gpu_rt_hal::process;

use crate::api::device::Device;
use crate::runtime::trace;

impl Device {
    /// Runs `work` in a named range of this thread, which profilers show over the work that it queues.
    ///
    /// On HIP it is a ROCTx range, for `rocprofv3`, and elsewhere an NVTX one, for Nsight Systems and
    /// Nsight Compute. With no profiler, it only runs `work`. Ranges nest.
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
