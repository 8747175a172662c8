//! The traits through which a program hands its NvSci objects to standalone mode.
//!
//! NvSci is NVIDIA's API for sharing buffers (NvSciBuf) and synchronisation objects (NvSciSync)
//! between a board's engines. This crate has no bindings for it, so the program makes those calls.

use std::ffi::c_void;
use std::io;
use std::ptr::NonNull;

use cudla_sys::v1::cudlaNvSciSyncAttributes;

use crate::error::{Result, during, invalid};
use crate::library;

/// The owner of an `NvSciBufObj` that the host can access. This crate drops the owner only after
/// cuDLA has unregistered the object, so the owner's `Drop` may free the object.
///
/// [`Module::import`](super::Module::import) states what an implementation must guarantee.
pub trait SciBuffer: Send + Sync + 'static {
    /// Returns the `NvSciBufObj`.
    fn object(&self) -> *const c_void;

    /// Returns the object's bytes, from `NvSciBufObjGetCpuPtr`.
    fn host_memory(&self) -> NonNull<[u8]>;

    /// Must call `NvSciBufObjFlushCpuCacheRange` on the whole buffer, if the host caches the
    /// buffer. This crate calls it before each task, and before the host reads what a task wrote.
    fn flush(&self) -> io::Result<()>;
}

/// The owner of an `NvSciSyncObj` that the accelerator signals and the host waits for. This crate
/// drops the owner only after cuDLA has unregistered the object.
///
/// [`Device::load`](super::Device::load) states what an implementation must guarantee.
pub trait SciSync: Send + Sync + 'static {
    /// Returns the `NvSciSyncObj`.
    fn object(&self) -> *const c_void;

    /// Creates an empty fence for one task.
    fn new_fence(&self) -> Box<dyn SciFence>;
}

/// The owner of an `NvSciSyncFence`. This crate drops a fence before the [`SciSync`] that created
/// it.
pub trait SciFence: Send {
    /// Returns a pointer to the `NvSciSyncFence`, for cuDLA to fill.
    fn as_mut_ptr(&mut self) -> *mut c_void;

    /// Must block until the fence is reached, by calling `NvSciSyncFenceWait`. Several threads may
    /// each wait for a different fence at once.
    ///
    /// A wait that fails is not retried. The task may then still be running, so its tensors leak,
    /// and each later use that would wait for the task fails with
    /// [`CompletionUnknown`](crate::ErrorKind::CompletionUnknown).
    fn wait(&mut self) -> io::Result<()>;
}

/// Adds the accelerator's requirements as a signaller to an attribute list. To create the object
/// behind a [`SciSync`], reconcile that list with the host's list of waiter attributes.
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
