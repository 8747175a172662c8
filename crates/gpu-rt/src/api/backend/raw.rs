//! The raw layer: the few methods of a backend that programs may call directly.

use std::ffi::c_void;
use std::path::PathBuf;

use gpu_rt_hal::backend::{self as hal, CopyDirection, Pattern, StreamHandle};
use gpu_rt_hal::{Attribute, BackendKind, MemoryKind, Result, during, exit, process};

/// Other crates cannot name this type, so they can neither call nor implement `Backend::driver`.
pub struct Private;

/// One way of running GPU work: CUDA, HIP or the CPU. Get one from [`get`](super::get).
///
/// Where a method takes `device: Option<usize>`, `None` means the calling thread's current device.
/// This trait is sealed. A new backend implements the trait of this name in `gpu-rt-hal`.
pub trait Backend: Send + Sync {
    #[doc(hidden)]
    fn driver(&self, _: Private) -> &dyn hal::Backend;

    /// Returns which backend this is.
    fn kind(&self) -> BackendKind {
        self.driver(Private).kind()
    }

    /// Returns the file of the vendor's runtime library. With the feature `link-static` that is the
    /// program's own file. The CPU backend has none.
    fn library_path(&self) -> Option<PathBuf> {
        self.driver(Private).library().map(|(path, _)| path)
    }

    /// Returns the major and minor version of the vendor's runtime library.
    fn library_version(&self) -> Option<(u32, u32)> {
        self.driver(Private).library().map(|(_, version)| version)
    }

    /// Returns the number of devices, which may be zero.
    fn device_count(&self) -> Result<usize> {
        raw("Backend::device_count", || {
            self.driver(Private).count_devices()
        })
    }

    /// Sets the calling thread's current device. The safe API neither reads nor changes it.
    fn set_device(&self, device: usize) -> Result<()> {
        raw("Backend::set_device", || {
            self.driver(Private).check_ordinal(device)?;
            self.driver(Private).select_device(device)
        })
    }

    /// Returns the calling thread's current device.
    fn current_device(&self) -> Result<usize> {
        raw("Backend::current_device", || {
            self.driver(Private).selected_device()
        })
    }

    /// Returns one property of a device.
    fn attribute(&self, device: Option<usize>, attribute: Attribute) -> Result<u32> {
        raw("Backend::attribute", || {
            let driver = self.driver(Private);
            let ordinal = device.map_or_else(|| driver.selected_device(), Ok)?;
            driver.check_ordinal(ordinal)?;
            driver.query(ordinal, attribute)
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
                let driver = self.driver(Private);
                let address = driver.allocate_memory(MemoryKind::Device, bytes)?;
                // SAFETY: only a CPU device poisons memory, and it does the default stream's work
                // before returning, so the new memory cannot be freed first.
                unsafe { driver.enqueue_poison(DEFAULT_STREAM, address, bytes)? };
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
            address => unsafe {
                self.driver(Private)
                    .free_memory(MemoryKind::Device, address)
            },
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
                let (driver, pattern) = (self.driver(Private), Pattern::Byte(value));
                driver.enqueue_fill(DEFAULT_STREAM, pointer as usize, bytes, pattern)?;
                driver.wait_for_stream(DEFAULT_STREAM)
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
                let driver = self.driver(Private);
                driver.enqueue_copy(DEFAULT_STREAM, from as _, to as _, bytes, direction)?;
                driver.wait_for_stream(DEFAULT_STREAM)
            },
        })
    }

    /// Waits for all work on the current device. Vendors refuse this during a graph capture.
    fn synchronize_device(&self) -> Result<()> {
        raw("Backend::synchronize_device", || {
            process::check()?;
            self.driver(Private).wait_for_device()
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
            let stream = StreamHandle::from_ptr(stream);
            // SAFETY: the caller passes a live stream, or null, which is the default stream.
            unsafe { self.driver(Private).wait_for_stream(stream) }
        })
    }
}

impl Backend for &'static dyn hal::Backend {
    fn driver(&self, _: Private) -> &dyn hal::Backend {
        *self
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
