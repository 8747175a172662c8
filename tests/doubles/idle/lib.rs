//! The idle CUDA: a mock whose calls do nothing. It is used to count gpu-rt's vendor calls, and to
//! time gpu-rt's own overhead.

pub mod trace;

use std::error::Error;
use std::ffi::{CStr, c_char};
use std::process::Command;
use std::{env, fs};

use gpu_rt::{Device, Module};
use libloading::Library;

/// The signature of every module's one kernel, `add`.
pub type Add = (*const u32, *const u32, *mut u32, u32);

/// A function that receives each call's name, as a static C string.
pub type Observer = extern "C" fn(*const c_char);

/// With this environment variable set, the device has no virtual memory.
pub const CANNOT_MAP: &str = "IDLE_CUDA_CANNOT_MAP";

const PATH_VARIABLE: &str = "GPU_RT_LIBRARY_PATH";

/// The loaded mock libraries, and their one device.
pub struct IdleCuda {
    /// `cuda:0`.
    pub device: Device,
    libraries: Vec<Library>,
    folder: tempfile::TempDir,
}

impl IdleCuda {
    /// Builds the libraries with the system's C++ compiler, and makes them this process's CUDA.
    ///
    /// # Safety
    ///
    /// The process must have only one thread, since this sets `GPU_RT_LIBRARY_PATH`. It must not
    /// have used CUDA yet, since gpu-rt keeps the libraries that it first loads.
    pub unsafe fn install() -> Result<Self, Box<dyn Error>> {
        let folder = tempfile::tempdir()?;
        let [source, driver, runtime] =
            ["idle.cpp", "libcuda.so.1", "libcudart.so.13"].map(|name| folder.path().join(name));
        fs::write(&source, include_str!("idle.cpp"))?;
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-O2", "-shared", "-fPIC", "-o"]);
        let built = compiler.args([&driver, &source]).status();
        if !built.map_err(|cause| format!("c++: {cause}"))?.success() {
            return Err("c++ cannot build the idle CUDA".into());
        }
        fs::copy(&driver, &runtime)?;

        let others = env::var_os(PATH_VARIABLE).unwrap_or_default();
        let folders = [folder.path().to_owned()].into_iter();
        let folders = env::join_paths(folders.chain(env::split_paths(&others)))?;
        // SAFETY: no other thread can be reading the environment, and the libraries are ours.
        let libraries = unsafe {
            env::set_var(PATH_VARIABLE, folders);
            vec![Library::new(driver)?, Library::new(runtime)?]
        };
        let device = Device::open("cuda:0")?;
        Ok(Self {
            device,
            libraries,
            folder,
        })
    }

    /// Returns a prebuilt module, for which gpu-rt knows only the sizes of the kernel's parameters.
    pub fn prebuilt_module(&self) -> gpu_rt::Result<Module> {
        // SAFETY: the mock does not read the image.
        unsafe { self.device.load_module(".version .target") }
    }

    /// Sets or clears this thread's current context, as other CUDA code in a program might.
    pub fn set_current(&self, is_current: bool) {
        self.call(c"cuCtxSetCurrent", usize::from(is_current));
    }

    /// While stalled, the mock reports all work as pending when queried. Blocking waits still
    /// return.
    pub fn stall(&self, is_stalled: bool) {
        self.call(c"idleStall", is_stalled);
    }

    /// Makes the mock refuse a launch on a thread where its context is not current.
    pub fn demand_context(&self, demands: bool) {
        self.call(c"idleDemandContext", demands);
    }

    /// Makes the mock refuse uploads from this address, and from no other.
    pub fn refuse_source(&self, address: *const u8) {
        self.call(c"idleRefuseSource", address);
    }

    /// Sets whether the mock refuses to register host memory.
    pub fn refuse_registration(&self, refuses: bool) {
        self.call(c"idleRefuseRegistration", refuses);
    }

    /// Passes the name of every later call, on any thread, to `observer`.
    ///
    /// # Safety
    ///
    /// No other thread may be calling the mock, which stores `observer` without synchronization.
    pub unsafe fn observe(&self, observer: Observer) {
        self.call(c"idleObserve", observer);
    }

    /// Passes the event handle of every later `cudaEventQuery`, on any thread, to `observer`.
    pub fn observe_queries(&self, observer: extern "C" fn(usize)) {
        self.call(c"idleObserveQueries", observer);
    }

    /// Deletes the library files, for an `IdleCuda` that is never dropped. The libraries stay
    /// loaded.
    pub fn remove_files(&self) {
        let _ = fs::remove_dir_all(self.folder.path());
    }

    /// Calls a function in both libraries, since each has its own copy of the mock's state.
    fn call<T: Copy>(&self, name: &CStr, argument: T) {
        for library in &self.libraries {
            // SAFETY: each caller names a function of `idle.cpp` whose one parameter is a `T`, and
            // needs no result.
            let function = unsafe { library.get::<extern "C" fn(T)>(name.to_bytes_with_nul()) };
            function.expect("idle.cpp has the function")(argument);
        }
    }
}
