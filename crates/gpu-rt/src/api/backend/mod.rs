//! The backends, and the small portable raw layer that all of them offer.
//!
//! Most programs need only [`Device`](crate::Device). The raw layer is for code that is written
//! the C way, with a current device and plain pointers. It is not ordered with any
//! [`Stream`](crate::Stream).
//!
//! ```
//! use gpu_rt::{Attribute, BackendKind, backend};
//!
//! let cpu = backend::get(BackendKind::Cpu)?;
//! cpu.set_device(0)?;
//! assert_eq!(cpu.attribute(None, Attribute::WarpSize)?, 32);
//! # Ok::<(), gpu_rt::Error>(())
//! ```

mod raw;

use std::sync::OnceLock;

pub use gpu_rt_compiler::CompilerInfo;
pub use gpu_rt_hal::backend::CopyDirection;
pub use raw::Backend;

use gpu_rt_hal::{BackendKind, ErrorKind, Result, during, exit, process};

/// A backend with all of its methods, most of which programs must not call.
type Driver = &'static dyn gpu_rt_hal::backend::Backend;

/// Looks a backend up, and loads its libraries on the first call.
///
/// A missing library is an error that lists what was tried. Its kind is
/// [`Unavailable`](crate::ErrorKind::Unavailable) if the machine has a GPU of that vendor, and
/// [`NoDevice`](crate::ErrorKind::NoDevice) if not.
pub fn get(kind: BackendKind) -> Result<&'static dyn Backend> {
    during("backend::get", || Ok(load(kind)? as &dyn Backend))
}

/// Finds and loads a backend's compiler. That is the compiler that the backend's devices use. If
/// the backend cannot be loaded, it is the compiler that [`Precompiled`](crate::Precompiled) uses.
///
/// If there is none, the error lists what was tried.
///
/// ```
/// let compiler = gpu_rt::backend::compiler(gpu_rt::BackendKind::Cpu)?;
/// println!("{}: {}", compiler.path.display(), compiler.version);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub fn compiler(kind: BackendKind) -> Result<CompilerInfo> {
    // The target matters only once something is compiled.
    const NO_TARGET: &str = "";
    during("backend::compiler", || {
        process::check_vendor_allowed()?;
        let _call = exit::Call::begin()?;
        match load(kind) {
            Ok(driver) => gpu_rt_compiler::open(&driver.compile_target(0, NO_TARGET))?.info(),
            Err(_) => gpu_rt_compiler::open_any(kind, NO_TARGET)?.info(),
        }
    })
}

/// Returns a backend, which is loaded once. A failure to load is kept too.
pub(crate) fn load(kind: BackendKind) -> Result<&'static Driver> {
    const KINDS: usize = BackendKind::ALL.len();
    static LOADED: [OnceLock<Result<Driver>>; KINDS] = [const { OnceLock::new() }; KINDS];

    process::check_vendor_allowed()?;
    process::watch_for_fork();
    let _call = exit::Call::begin()?;
    let load = || match kind {
        #[cfg(feature = "cuda")]
        BackendKind::Cuda => {
            exit::load_library(kind, exit::Step::LoadRuntime, gpu_rt_hal::cuda::load)
        }
        #[cfg(feature = "hip")]
        BackendKind::Hip => {
            exit::load_library(kind, exit::Step::LoadRuntime, gpu_rt_hal::hip::load)
        }
        #[cfg(feature = "cpu")]
        BackendKind::Cpu => gpu_rt_cpu::load(),
        _ => Err(gpu_rt_hal::status::left_out(kind, ErrorKind::NoDevice)),
    };
    let loaded = LOADED[kind as usize].get_or_init(load);
    loaded.as_ref().map_err(Clone::clone)
}
