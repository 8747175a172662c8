//! Another library in the same process, which makes and uses handles past gpu-rt.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use gpu_rt::{Device, backend};

pub type Raw = *mut c_void;

pub struct Vendor {
    device: Device,
    library: ManuallyDrop<libloading::Library>,
}

impl Vendor {
    /// None on the CPU.
    pub fn of(device: &Device) -> Option<Self> {
        let path = backend::get(device.backend()).ok()?.library_path()?;
        // SAFETY: gpu-rt has opened it already.
        let library = ManuallyDrop::new(unsafe { libloading::Library::new(path) }.unwrap());
        Some(Self {
            device: device.clone(),
            library,
        })
    }

    /// Calls a function that CUDA and HIP name alike, and tells whether it succeeded.
    ///
    /// # Safety
    ///
    /// Its parameters are up to four integers and pointers, for which these will do.
    pub unsafe fn call(&self, name: &str, arguments: &[usize]) -> bool {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> i32;
        let [a, b, c, d] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        // SAFETY: the caller vouches for the arguments, and those left over are in spare registers.
        let call = |name: &str| unsafe {
            let symbol = format!("{}{name}", self.device.backend());
            self.library.get::<Function>(symbol.as_bytes()).unwrap()(a, b, c, d) == 0
        };
        let tidily = || {
            let has_succeeded = call(name);
            if !has_succeeded {
                call("GetLastError");
            }
            has_succeeded
        };
        self.device.while_current(tidily).unwrap_or(false)
    }

    /// # Safety
    ///
    /// The function writes one handle, and then takes up to two numbers.
    pub unsafe fn make(&self, name: &str, [first, second]: [usize; 2]) -> Option<Raw> {
        let mut made: Raw = null_mut();
        // SAFETY: the caller's promise is the one needed.
        unsafe { self.call(name, &[&raw mut made as usize, first, second]) }.then_some(made)
    }

    /// One that is not blocking.
    pub fn stream(&self, priority: i32) -> Option<Raw> {
        // SAFETY: it takes flags and a priority.
        unsafe { self.make("StreamCreateWithPriority", [1, priority as usize]) }
    }

    pub fn event(&self) -> Option<Raw> {
        // SAFETY: it takes flags.
        unsafe { self.make("EventCreateWithFlags", [0; 2]) }
    }
}
