//! Named ranges, for profilers.

mod nvtx;
mod roctx;

use std::ffi::{CString, c_char, c_int};

use gpu_rt_hal::process;

use crate::api::device::Device;
use crate::runtime::trace;

type Push = unsafe extern "C" fn(*const c_char) -> c_int;
type Pop = unsafe extern "C" fn() -> c_int;

/// A profiler's functions. Both may be called on any thread, and the name is copied.
#[derive(Clone, Copy)]
struct Marks {
    push: Push,
    pop: Pop,
}

struct Open(Marks);

impl Marks {
    fn open(self, name: &str) -> Open {
        let name = CString::new(name.replace('\0', " ")).unwrap_or_default();
        // SAFETY: the name is a C string that outlives the call.
        unsafe { (self.push)(name.as_ptr()) };
        Open(self)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if !process::is_forked() {
            // SAFETY: it has no preconditions.
            unsafe { (self.0.pop)() };
        }
    }
}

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
        let marks = match backend.roctx_libraries() {
            _ if process::is_forked() => None,
            [] => nvtx::marks(),
            _ => roctx::marks(backend),
        };
        let _open = marks.map(|marks| marks.open(name));
        let _span = trace::span!(INFO, "range", name);
        work()
    }
}
