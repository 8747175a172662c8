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

/// One way of running GPU work: CUDA, HIP or the CPU. Programs get one from `gpu_rt::backend::get`.
///
/// # The raw layer
///
/// The methods from [`kind`](Self::kind) to [`synchronize_stream`](Self::synchronize_stream) are
/// for code that is written the C way, with a current device and plain pointers. They are stable.
/// Where one takes `device: Option<usize>`, `None` means the calling thread's current device.
///
/// # Implementing a backend
///
/// The other methods, and all methods of the supertraits, are what `gpu-rt` calls. **They are not
/// yet stable**, and programs should not call them. A backend implements the unstable methods and
/// `kind`, and gets the rest of the raw layer for free.
///
/// A method that takes no ordinal acts on the calling thread's current device. The caller has
/// checked its arguments, and that the device has any [`Feature`](crate::Feature) that the method
/// needs.
///
/// In the safety contracts, a *live* handle is one that this backend returned and that has not been
/// destroyed. Every range of addresses must lie in memory that the device can reach.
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

    /// Returns the file of the vendor's runtime library. With the feature `link-static` that is the
    /// program's own file. The CPU backend has none.
    fn library_path(&self) -> Option<PathBuf> {
        self.library().map(|(path, _)| path)
    }

    /// Returns the major and minor version of the vendor's runtime library.
    fn library_version(&self) -> Option<(u32, u32)> {
        self.library().map(|(_, version)| version)
    }

    /// Returns the number of devices, which may be zero.
    fn device_count(&self) -> Result<usize> {
        raw("Backend::device_count", || self.count_devices())
    }

    /// Sets the calling thread's current device. The safe API neither reads nor changes it.
    fn set_device(&self, device: usize) -> Result<()> {
        raw("Backend::set_device", || {
            self.check_ordinal(device)?;
            self.select_device(device)
        })
    }

    /// Returns the calling thread's current device.
    fn current_device(&self) -> Result<usize> {
        raw("Backend::current_device", || self.selected_device())
    }

    /// Returns one property of a device.
    fn attribute(&self, device: Option<usize>, attribute: Attribute) -> Result<u32> {
        raw("Backend::attribute", || {
            let ordinal = device.map_or_else(|| self.selected_device(), Ok)?;
            self.check_ordinal(ordinal)?;
            self.query(ordinal, attribute)
        })
    }

    /// Returns the largest number of blocks along a grid's x, y and z.
    fn max_grid(&self, device: Option<usize>) -> Result<[u32; 3]> {
        Ok([
            self.attribute(device, Attribute::MaxGridX)?,
            self.attribute(device, Attribute::MaxGridY)?,
            self.attribute(device, Attribute::MaxGridZ)?,
        ])
    }

    /// Returns the largest number of threads along a block's x, y and z.
    fn max_block(&self, device: Option<usize>) -> Result<[u32; 3]> {
        Ok([
            self.attribute(device, Attribute::MaxBlockX)?,
            self.attribute(device, Attribute::MaxBlockY)?,
            self.attribute(device, Attribute::MaxBlockZ)?,
        ])
    }

    /// Allocates uninitialised memory on the current device, bypassing the memory cache. Returns
    /// null for zero bytes.
    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        raw("Backend::allocate", || match bytes {
            0 => Ok(std::ptr::null_mut()),
            _ => {
                let address = self.allocate_memory(MemoryKind::Device, bytes)?;
                // SAFETY: only a CPU device poisons memory, and it does the default stream's work
                // before returning, so the new memory cannot be freed first.
                unsafe { self.enqueue_poison(DEFAULT_STREAM, address, bytes)? };
                Ok(address as *mut c_void)
            }
        })
    }

    /// Frees memory, and may wait for the device. Null does nothing.
    ///
    /// # Safety
    ///
    /// `pointer` must come from this backend's [`allocate`](Self::allocate), and must not be used
    /// again.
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
    /// `pointer` must point to `bytes` of device memory that nothing else is using.
    unsafe fn fill(&self, pointer: *mut c_void, value: u8, bytes: usize) -> Result<()> {
        raw("Backend::fill", || match bytes {
            0 => Ok(()),
            // SAFETY: the default stream is always live. The caller keeps the memory allocated during
            // this call, which waits for the work.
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
    /// Each pointer must point to `bytes` of the kind of memory that `direction` names, and the
    /// ranges must not overlap. During the call nothing else may write `from` or use `to`.
    unsafe fn copy(
        &self,
        from: *const c_void,
        to: *mut c_void,
        bytes: usize,
        direction: CopyDirection,
    ) -> Result<()> {
        raw("Backend::copy", || match bytes {
            0 => Ok(()),
            // SAFETY: the default stream is always live. The caller keeps the memory allocated during
            // this call, which waits for the work.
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
    /// `stream` must be a live stream of this backend, or null for the default stream.
    unsafe fn synchronize_stream(&self, stream: *mut c_void) -> Result<()> {
        raw("Backend::synchronize_stream", || {
            process::check()?;
            // SAFETY: the caller passes a live stream, or null, which is the default stream.
            unsafe { self.wait_for_stream(StreamHandle::from_ptr(stream)) }
        })
    }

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

const DEFAULT_STREAM: StreamHandle = StreamHandle(0);

/// Runs a call of the raw layer, unless this is a callback, a forked child or a process that is
/// exiting.
fn raw<T>(operation: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    during(operation, || {
        // Foreign work may call the raw layer, which takes none of our locks. Only the
        // `synchronize` methods refuse foreign work.
        process::check_vendor_allowed()?;
        let _call = exit::Call::begin()?;
        body()
    })
}
