//! What standalone mode needs of NvSci, whose objects the program makes and owns.

use std::ffi::c_void;
use std::io;
use std::ptr::NonNull;

use cudla_sys::v1::cudlaNvSciSyncAttributes;

use crate::error::{Result, during, invalid};
use crate::library;

/// The owner of an `NvSciBufObj` that the host can see. It is dropped once cuDLA has let go of it.
///
/// Its duties are stated where it is [imported](super::Module::import).
pub trait SciBuffer: Send + Sync + 'static {
    /// The `NvSciBufObj`.
    fn object(&self) -> *const c_void;

    /// Its bytes, from `NvSciBufObjGetCpuPtr`.
    fn host_memory(&self) -> NonNull<[u8]>;

    /// Calls `NvSciBufObjFlushCpuCacheRange` on all of it, if the host caches it. This runs before
    /// each task, and before the host sees what a task wrote.
    fn flush(&self) -> io::Result<()>;
}

/// The owner of an `NvSciSyncObj` that the accelerator signals and the host waits for. It is dropped
/// once cuDLA has let go of it.
///
/// Its duties are stated where it is [imported](super::Device::load).
pub trait SciSync: Send + Sync + 'static {
    /// The `NvSciSyncObj`.
    fn object(&self) -> *const c_void;

    /// An empty fence, for one task.
    fn new_fence(&self) -> Box<dyn SciFence>;
}

/// The owner of an `NvSciSyncFence`. It is dropped before its [`SciSync`].
pub trait SciFence: Send {
    /// The `NvSciSyncFence`, for cuDLA to fill.
    fn as_mut_ptr(&mut self) -> *mut c_void;

    /// Calls `NvSciSyncFenceWait`. Fences may be waited for on several threads at once.
    ///
    /// An error is final: the task's completion is then unknown.
    fn wait(&mut self) -> io::Result<()>;
}

/// Puts what the accelerator needs of a [`SciSync`] into an attribute list, to be reconciled with the
/// host's list as a waiter.
///
/// # Safety
///
/// `list` is a live `NvSciSyncAttrList`, not yet reconciled. What this sets is not changed afterwards.
pub unsafe fn fill_signal_attributes(list: *mut c_void) -> Result<()> {
    during("standalone::fill_signal_attributes", || {
        if list.is_null() {
            return Err(invalid("the attribute list is null"));
        }
        let flags = cudlaNvSciSyncAttributes::CUDLA_NVSCISYNC_ATTR_SIGNAL.0;
        // SAFETY: the caller's promise is the one needed.
        library::call(|library| unsafe { library.cudlaGetNvSciSyncAttributes(list.cast(), flags) })
    })
}
