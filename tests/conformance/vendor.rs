//! Imitates another library in the same process, which calls CUDA or HIP directly.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use gpu_rt::{Device, backend};

pub type Raw = *mut c_void;

/// The vendor's runtime library, and the device on which to call it.
pub struct Vendor {
    device: Device,
    library: ManuallyDrop<libloading::Library>,
}

impl Vendor {
    /// Opens the runtime library that `device` uses. Returns `None` for a CPU device.
    pub fn of(device: &Device) -> Option<Self> {
        let path = backend::get(device.backend()).ok()?.library_path()?;
        // SAFETY: gpu-rt has already loaded the library, so no initialiser runs.
        let library = ManuallyDrop::new(unsafe { libloading::Library::new(path) }.unwrap());
        Some(Self {
            device: device.clone(),
            library,
        })
    }

    /// Calls the function `name`, with `cuda` or `hip` as its prefix, and returns whether it
    /// succeeded.
    ///
    /// # Safety
    ///
    /// The function must take at most five integers or pointers, and `arguments` must be valid for
    /// it.
    pub unsafe fn call(&self, name: &str, arguments: &[usize]) -> bool {
        // SAFETY: the caller guarantees that the function takes these arguments.
        let call = || unsafe { self.call_as_is(name, arguments) };
        self.device.while_current(call).unwrap_or(false)
    }

    /// Like [`call`](Self::call), but does not make the device current.
    ///
    /// # Safety
    ///
    /// As for `call`.
    pub unsafe fn call_as_is(&self, name: &str, arguments: &[usize]) -> bool {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> i32;
        let mut padded = [0; 5];
        padded[..arguments.len()].copy_from_slice(arguments);
        let [a, b, c, d, e] = padded;
        // SAFETY: the caller guarantees valid arguments. The function ignores the extra ones, which
        // C's calling conventions allow.
        let call = |name: &str| unsafe {
            let symbol = format!("{}{name}", self.device.backend());
            self.library.get::<Function>(symbol.as_bytes()).unwrap()(a, b, c, d, e) == 0
        };
        let has_succeeded = call(name);
        if !has_succeeded {
            call("GetLastError");
        }
        has_succeeded
    }

    /// Calls a function that creates a handle, and returns the handle.
    ///
    /// # Safety
    ///
    /// The function must take a pointer for the new handle, and then at most two integers.
    pub unsafe fn make(&self, name: &str, [first, second]: [usize; 2]) -> Option<Raw> {
        let mut made: Raw = null_mut();
        // SAFETY: the caller guarantees that the function takes an output pointer and two integers
        // at most. `made` has room for the handle.
        unsafe { self.call(name, &[&raw mut made as usize, first, second]) }.then_some(made)
    }

    /// Creates a non-blocking stream.
    pub fn stream(&self, priority: i32) -> Option<Raw> {
        // SAFETY: after the output pointer, the function takes flags and a priority.
        unsafe { self.make("StreamCreateWithPriority", [1, priority as usize]) }
    }

    pub fn event(&self) -> Option<Raw> {
        // SAFETY: after the output pointer, the function takes flags.
        unsafe { self.make("EventCreateWithFlags", [0; 2]) }
    }
}
