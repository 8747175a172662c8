//! Loading ROCTx, AMD's library that passes ranges on to whichever profiler is running.

use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::OnceLock;

use gpu_rt_hal::backend::Backend;

use super::functions::RangeFunctions;

/// Returns ROCTx's functions, preferring the library beside the HIP runtime.
pub(super) fn functions(hip: &dyn Backend) -> Option<RangeFunctions> {
    static FUNCTIONS: OnceLock<Option<RangeFunctions>> = OnceLock::new();
    *FUNCTIONS.get_or_init(|| {
        let (runtime, _) = hip.library()?;
        let beside_runtime = hip
            .roctx_libraries()
            .iter()
            .find_map(|name| open(&runtime.with_file_name(name)));
        beside_runtime.or_else(|| {
            hip.roctx_libraries()
                .iter()
                .find_map(|name| open(name.as_ref()))
        })
    })
}

fn open(file: &Path) -> Option<RangeFunctions> {
    // SAFETY: a library of this name is AMD's, whose functions have these types. It is never
    // unloaded, so the pointers stay valid.
    unsafe {
        let library = ManuallyDrop::new(libloading::Library::new(file).ok()?);
        Some(RangeFunctions {
            push: *library.get(b"roctxRangePushA").ok()?,
            pop: *library.get(b"roctxRangePop").ok()?,
        })
    }
}
