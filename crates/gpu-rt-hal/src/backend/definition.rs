//! The [`Backend`] trait, and the raw layer that it provides over a backend's own methods.

use std::ffi::c_void;
use std::path::PathBuf;

use super::{
    ArrayCalls, CopyCalls, CopyDirection, DeviceCalls, GraphCalls, KernelCalls, MemoryCalls,
    Pattern, PoolCalls, Quirks, StreamCalls, StreamHandle,
};
use crate::error::{Error, ErrorKind, Result, during};
use crate::types::{Attribute, BackendKind, MemoryKind};
use crate::{exit, process};

/// Methods that take no ordinal act on the calling thread's current device, which has any
/// `Feature` that they need.
///
/// For the unsafe methods, a live handle is one that came from this driver and has not been destroyed,
/// and each range of addresses lies in memory that the device can reach.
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
    /// The runtime library in use, and its version.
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
    fn quirks(&self) -> Quirks {
        Quirks::default()
    }

    /// Fails, naming what there is, unless the backend has this device.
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

    /// Which backend this is.
    fn kind(&self) -> BackendKind;

    /// The file of the vendor's runtime that is in use, which is the program's own with the
    /// feature `link-static`. The CPU backend has none.
    fn library_path(&self) -> Option<PathBuf> {
        self.library().map(|(path, _)| path)
    }

    /// The major and minor version of that runtime.
    fn library_version(&self) -> Option<(u32, u32)> {
        self.library().map(|(_, version)| version)
    }

    /// The number of devices, which may be zero.
    fn device_count(&self) -> Result<usize> {
        raw("Backend::device_count", || self.count_devices())
    }

    /// Sets the calling thread's device. The safe API neither reads nor changes it.
    fn set_device(&self, device: usize) -> Result<()> {
        raw("Backend::set_device", || {
            self.check_ordinal(device)?;
            self.select_device(device)
        })
    }

    /// The calling thread's device.
    fn current_device(&self) -> Result<usize> {
        raw("Backend::current_device", || self.selected_device())
    }

    /// One property of a device.
    fn attribute(&self, device: Option<usize>, attribute: Attribute) -> Result<u32> {
        raw("Backend::attribute", || {
            let ordinal = device.map_or_else(|| self.selected_device(), Ok)?;
            self.check_ordinal(ordinal)?;
            self.query(ordinal, attribute)
        })
    }

    /// The most blocks along a grid's x, y and z.
    fn max_grid(&self, device: Option<usize>) -> Result<[u32; 3]> {
        Ok([
            self.attribute(device, Attribute::MaxGridX)?,
            self.attribute(device, Attribute::MaxGridY)?,
            self.attribute(device, Attribute::MaxGridZ)?,
        ])
    }

    /// The most threads along a block's x, y and z.
    fn max_block(&self, device: Option<usize>) -> Result<[u32; 3]> {
        Ok([
            self.attribute(device, Attribute::MaxBlockX)?,
            self.attribute(device, Attribute::MaxBlockY)?,
            self.attribute(device, Attribute::MaxBlockZ)?,
        ])
    }

    /// Allocates uninitialised memory on the current device, past the cache. Zero bytes give null.
    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        raw("Backend::allocate", || match bytes {
            0 => Ok(std::ptr::null_mut()),
            _ => {
                let address = self.allocate_memory(MemoryKind::Device, bytes)?;
                // SAFETY: the memory is new, and the CPU does the default stream's work at once.
                unsafe { self.enqueue_poison(StreamHandle(0), address, bytes)? };
                Ok(address as *mut c_void)
            }
        })
    }

    /// Frees memory, and may wait for the device. Null does nothing.
    ///
    /// # Safety
    ///
    /// `pointer` came from this backend's [`allocate`](Self::allocate) and is not used again.
    unsafe fn free(&self, pointer: *mut c_void) -> Result<()> {
        raw("Backend::free", || match pointer as usize {
            0 => Ok(()),
            // SAFETY: the caller gives up memory that came from `allocate`.
            address => unsafe { self.free_memory(MemoryKind::Device, address) },
        })
    }

    /// Sets device memory to `value`, and returns when that is done.
    ///
    /// # Safety
    ///
    /// `pointer` leads to `bytes` of device memory that nothing else is using.
    unsafe fn fill(&self, pointer: *mut c_void, value: u8, bytes: usize) -> Result<()> {
        raw("Backend::fill", || match bytes {
            0 => Ok(()),
            // SAFETY: the caller vouches for the memory during the call, which outlasts the work.
            _ => unsafe {
                self.enqueue_fill(
                    DEFAULT_STREAM,
                    pointer as usize,
                    bytes,
                    Pattern::Byte(value),
                )?;
                self.wait_for_stream(DEFAULT_STREAM)
            },
        })
    }

    /// Copies memory, and returns when that is done.
    ///
    /// # Safety
    ///
    /// Each pointer leads to `bytes` of the kind of memory that `direction` names. The two do not
    /// overlap, nothing writes to `from`, and nothing uses `to`.
    unsafe fn copy(
        &self,
        from: *const c_void,
        to: *mut c_void,
        bytes: usize,
        direction: CopyDirection,
    ) -> Result<()> {
        raw("Backend::copy", || match bytes {
            0 => Ok(()),
            // SAFETY: the caller vouches for the memory during the call, which outlasts the work.
            _ => unsafe {
                self.enqueue_copy(DEFAULT_STREAM, from as usize, to as usize, bytes, direction)?;
                self.wait_for_stream(DEFAULT_STREAM)
            },
        })
    }

    /// Waits for all work on the current device. Vendors refuse this during a graph capture.
    fn synchronize_device(&self) -> Result<()> {
        raw("Backend::synchronize_device", || {
            process::check()?;
            self.wait_for_device()
        })
    }

    /// Waits for all work on a stream.
    ///
    /// # Safety
    ///
    /// `stream` is a live stream of this backend, or null for the default stream.
    unsafe fn synchronize_stream(&self, stream: *mut c_void) -> Result<()> {
        raw("Backend::synchronize_stream", || {
            process::check()?;
            // SAFETY: the caller vouches for the handle.
            unsafe { self.wait_for_stream(StreamHandle::from_ptr(stream)) }
        })
    }
}

const DEFAULT_STREAM: StreamHandle = StreamHandle(0);

fn raw<T>(operation: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    during(operation, || {
        // The raw layer takes none of the locks that foreign work holds, so all but its waits are
        // allowed there.
        process::check_vendor_allowed()?;
        let _call = exit::Call::begin()?;
        body()
    })
}
