//! Opening a vendor's other libraries, such as cuBLAS, by the search that finds its runtime.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gpu_rt_hal::{BackendKind, Error, ErrorKind, Result, during, exit};
use gpu_rt_loader::{FileName, Spec, Table, Vendor, VersionQuery};

use crate::api::device::Device;
use crate::runtime::user_release::watch_exit_once;

/// A library from [`Device::open_library`].
///
/// It is never unloaded, since vendors' libraries start threads and set exit handlers. So its
/// functions stay valid after this is dropped.
#[derive(Debug)]
pub struct Library(Table<0>);

impl Library {
    /// Returns the file that was opened, with links resolved.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Looks a function up. A missing function is an [`Unsupported`](ErrorKind::Unsupported) error.
    ///
    /// # Safety
    ///
    /// `F` must be an `extern "C"` function pointer type that matches the function's declaration.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        let address = self.0.address(name).ok_or_else(|| {
            let message = format!("{} has no function {name}", self.path().display());
            Error::new(ErrorKind::Unsupported, message).with_operation("Library::function")
        })?;
        // SAFETY: the caller guarantees that `F` is this function's pointer type. The address stays
        // valid because the library is never unloaded.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }
}

impl Device {
    /// Finds and opens one major version of a library that goes with this device's runtime.
    ///
    /// `stem` is the file's name up to the major version: `"libcublas.so"` for `libcublas.so.13`,
    /// or on Windows `"cublas64_"` for `cublas64_13.dll`. A file that lacks `required_function` is
    /// skipped.
    ///
    /// `GPU_RT_LIBRARY_PATH` and a copy that the process has already loaded come first. The search
    /// then looks beside the runtime in use, and then wherever it looks for a runtime. If it fails,
    /// the [`Unavailable`](ErrorKind::Unavailable) error lists what was tried.
    ///
    /// ```no_run
    /// # let device = gpu_rt::Device::open("cuda")?;
    /// let (major, _) = device.runtime_version().unwrap();
    /// // SAFETY: a library of this name is NVIDIA's, and this is the function's type.
    /// let version = unsafe {
    ///     let cublas = device.open_library("libcublas.so", major, "cublasCreate_v2")?;
    ///     cublas.function::<extern "C" fn() -> usize>("cublasGetCudartVersion")?
    /// };
    /// println!("cuBLAS was built for CUDA {}", version());
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// Every file with this stem that the search can find must be sound to load, since loading a
    /// library runs its code.
    pub unsafe fn open_library(
        &self,
        stem: &'static str,
        major: u32,
        required_function: &'static str,
    ) -> Result<Library> {
        let spec = Spec {
            title: "the library",
            vendor: install_locations(self.backend()),
            file: match cfg!(windows) {
                true => FileName::Around(stem, ".dll"),
                false => FileName::Dotted(stem),
            },
            majors: &[],
            known_majors: &[],
            version_symbol: required_function,
            version_query: VersionQuery::FileName,
            companion: None,
            linked: None,
        };
        let open = || {
            let runtime = self.context().driver.library();
            let near = runtime.as_ref().and_then(|(path, _)| path.parent());
            // SAFETY: the caller guarantees that the files are sound to load. The version comes
            // from the file's name, so the search calls no function.
            let table = unsafe { Table::search(&spec, &[], Some(major), near) };
            table.map_err(|cause| Error::from_source(ErrorKind::Unavailable, cause))
        };
        during("Device::open_library", || {
            gpu_rt_hal::process::check_vendor_allowed()?;
            let table = exit::set_up(self.backend(), exit::Step::LoadRuntime, open)?;
            // Handlers run newest first, and ours must run before the library's teardown.
            static OPENED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
            watch_exit_once(&OPENED, table.path().to_owned());
            Ok(Library(table))
        })
    }

    /// Runs `calls`, which load a vendor's library by other means or use it for the first time.
    ///
    /// A library registers its exit handlers then, and they would crash any thread that is still
    /// calling it. So this registers this crate's handler, which stops such threads, ahead of them.
    /// That takes a few bytes for good, so do not wrap every call in this. `calls` may use this crate.
    pub fn set_up_library<R>(&self, calls: impl FnOnce() -> Result<R>) -> Result<R> {
        during("Device::set_up_library", || self.context().check())?;
        exit::set_up(self.backend(), exit::Step::LoadRuntime, calls).inspect(|_| exit::watch())
    }
}

/// Returns where a backend's vendor installs libraries, in any of its Python wheels too.
fn install_locations(backend: BackendKind) -> &'static Vendor {
    match backend {
        BackendKind::Cuda => &Vendor {
            wheels: &["nvidia/cu13", "nvidia/cuda_runtime", "nvidia/*"],
            ..Vendor::NVIDIA
        },
        // RCCL is installed with ROCm's other libraries.
        BackendKind::Hip => &Vendor::RCCL,
        _ => &Vendor {
            variables: &[],
            installations: &[],
            wheels: &[],
            packages: None,
        },
    }
}
