//! The public half of a backend, written once over the private half.

use std::ffi::c_void;
use std::path::PathBuf;

use super::BackendKind;
use super::driver::{Driver, Pattern, StreamHandle, Supply};
use crate::error::{Error, ErrorKind, Result, during};
use crate::terms::Attribute;
use crate::{exit, process};

/// Where a raw copy reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CopyDirection {
    /// From host memory to host memory.
    HostToHost,
    /// From host memory to device memory.
    HostToDevice,
    /// From device memory to host memory.
    DeviceToHost,
    /// From device memory to device memory.
    DeviceToDevice,
}

mod sealed {
    pub trait Sealed {}
}

/// The portable raw layer. Get one from [`backend::get`](super::get).
///
/// Where a method takes `device: Option<usize>`, `None` is the calling thread's device. This trait
/// is sealed.
pub trait Backend: sealed::Sealed + Send + Sync {
    /// Which backend this is.
    fn kind(&self) -> BackendKind;

    /// The file of the vendor's runtime that is in use, which is the program's own with the
    /// feature `link-static`. The CPU backend has none.
    fn library_path(&self) -> Option<PathBuf>;

    /// The major and minor version of that runtime.
    fn library_version(&self) -> Option<(u32, u32)>;

    /// The number of devices, which may be zero.
    fn device_count(&self) -> Result<usize>;

    /// Sets the calling thread's device. The safe API neither reads nor changes it.
    fn set_device(&self, device: usize) -> Result<()>;

    /// The calling thread's device.
    fn current_device(&self) -> Result<usize>;

    /// One property of a device.
    fn attribute(&self, device: Option<usize>, attribute: Attribute) -> Result<u32>;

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
    fn allocate(&self, bytes: usize) -> Result<*mut c_void>;

    /// Frees memory, and may wait for the device. Null does nothing.
    ///
    /// # Safety
    ///
    /// `pointer` came from this backend's [`allocate`](Self::allocate) and is not used again.
    unsafe fn free(&self, pointer: *mut c_void) -> Result<()>;

    /// Sets device memory to `value`, and returns when that is done.
    ///
    /// # Safety
    ///
    /// `pointer` leads to `bytes` of device memory that nothing else is using.
    unsafe fn fill(&self, pointer: *mut c_void, value: u8, bytes: usize) -> Result<()>;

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
    ) -> Result<()>;

    /// Waits for all work on the current device. Vendors refuse this during a graph capture.
    fn synchronize_device(&self) -> Result<()>;

    /// Waits for all work on a stream.
    ///
    /// # Safety
    ///
    /// `stream` is a live stream of this backend, or null for the default stream.
    unsafe fn synchronize_stream(&self, stream: *mut c_void) -> Result<()>;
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

/// Fails, naming what there is, unless the backend has this device.
pub(crate) fn check_ordinal(driver: &dyn Driver, ordinal: usize) -> Result<()> {
    let count = driver.count_devices()?;
    if ordinal < count {
        return Ok(());
    }
    let kind = driver.backend_kind();
    let reporter = match driver.library() {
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

impl<D: Driver> sealed::Sealed for D {}

impl<D: Driver> Backend for D {
    fn kind(&self) -> BackendKind {
        self.backend_kind()
    }

    fn library_path(&self) -> Option<PathBuf> {
        self.library().map(|(path, _)| path)
    }

    fn library_version(&self) -> Option<(u32, u32)> {
        self.library().map(|(_, version)| version)
    }

    fn device_count(&self) -> Result<usize> {
        raw("Backend::device_count", || self.count_devices())
    }

    fn set_device(&self, device: usize) -> Result<()> {
        raw("Backend::set_device", || {
            check_ordinal(self, device)?;
            self.select_device(device)
        })
    }

    fn current_device(&self) -> Result<usize> {
        raw("Backend::current_device", || self.selected_device())
    }

    fn attribute(&self, device: Option<usize>, attribute: Attribute) -> Result<u32> {
        raw("Backend::attribute", || {
            let ordinal = device.map_or_else(|| self.selected_device(), Ok)?;
            check_ordinal(self, ordinal)?;
            self.query(ordinal, attribute)
        })
    }

    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        raw("Backend::allocate", || match bytes {
            0 => Ok(std::ptr::null_mut()),
            _ => {
                let address = self.allocate_memory(Supply::Device, bytes)?;
                // SAFETY: the memory is new, and the CPU does the default stream's work at once.
                unsafe { self.enqueue_poison(StreamHandle(0), address, bytes)? };
                Ok(address as *mut c_void)
            }
        })
    }

    unsafe fn free(&self, pointer: *mut c_void) -> Result<()> {
        raw("Backend::free", || match pointer as usize {
            0 => Ok(()),
            // SAFETY: the caller gives up memory that came from `allocate`.
            address => unsafe { self.free_memory(Supply::Device, address) },
        })
    }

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

    fn synchronize_device(&self) -> Result<()> {
        raw("Backend::synchronize_device", || {
            process::check()?;
            self.wait_for_device()
        })
    }

    unsafe fn synchronize_stream(&self, stream: *mut c_void) -> Result<()> {
        raw("Backend::synchronize_stream", || {
            process::check()?;
            // SAFETY: the caller vouches for the handle.
            unsafe { self.wait_for_stream(StreamHandle::from_ptr(stream)) }
        })
    }
}
