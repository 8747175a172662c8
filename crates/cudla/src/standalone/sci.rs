//! The traits through which a program hands its NvSci objects to standalone mode.

use std::ffi::c_void;
use std::io;
use std::ptr::NonNull;

use cudla_sys::v1::cudlaNvSciSyncAttributes;

use crate::error::{Result, during, invalid};
use crate::library;

/// The owner of an `NvSciBufObj` that the host can access. It is dropped after cuDLA has
/// unregistered the object.
///
/// [`Module::import`](super::Module::import) states what an implementation must guarantee.
pub trait SciBuffer: Send + Sync + 'static {
    /// Returns the `NvSciBufObj`.
    fn object(&self) -> *const c_void;

    /// Returns the object's bytes, from `NvSciBufObjGetCpuPtr`.
    fn host_memory(&self) -> NonNull<[u8]>;

    /// Calls `NvSciBufObjFlushCpuCacheRange` on the whole buffer, if the host caches it. This runs
    /// before each task, and before the host reads what a task wrote.
    fn flush(&self) -> io::Result<()>;
}

/// The owner of an `NvSciSyncObj` that the accelerator signals and the host waits for. It is
/// dropped after cuDLA has unregistered the object.
///
/// [`Device::load`](super::Device::load) states what an implementation must guarantee.
pub trait SciSync: Send + Sync + 'static {
    /// Returns the `NvSciSyncObj`.
    fn object(&self) -> *const c_void;

    /// Creates an empty fence for one task.
    fn new_fence(&self) -> Box<dyn SciFence>;
}

/// The owner of an `NvSciSyncFence`. It is dropped before its [`SciSync`].
pub trait SciFence: Send {
    /// Returns a pointer to the `NvSciSyncFence`, for cuDLA to fill.
    fn as_mut_ptr(&mut self) -> *mut c_void;

    /// Calls `NvSciSyncFenceWait`. Fences may be waited for on several threads at once.
    ///
    /// An error is final: the task's completion is then unknown.
    fn wait(&mut self) -> io::Result<()>;
}

/// Adds the accelerator's requirements as a signaller to an attribute list. Reconcile that list
/// with the host's list of waiter attributes to create a [`SciSync`].
///
/// # Safety
///
/// `list` must be a live `NvSciSyncAttrList` that is not yet reconciled. The caller must not change
/// the attributes that this call sets.
pub unsafe fn fill_signal_attributes(list: *mut c_void) -> Result<()> {
    during("standalone::fill_signal_attributes", || {
        if list.is_null() {
            return Err(invalid("the attribute list is null"));
        }
        let flags = cudlaNvSciSyncAttributes::CUDLA_NVSCISYNC_ATTR_SIGNAL.0;
        // SAFETY: the caller guarantees that `list` is a live, unreconciled attribute list.
        library::call(|library| unsafe { library.cudlaGetNvSciSyncAttributes(list.cast(), flags) })
    })
}
