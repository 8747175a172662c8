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

pub(crate) mod compilers;
mod cpu;
mod cuda;
pub(crate) mod driver;
mod hip;
pub(crate) mod image;
mod raw;
mod rtc;
#[cfg(test)]
mod rtc_tests;
mod status;
pub(crate) mod target;

use std::sync::OnceLock;

use crate::error::{Result, during};
use crate::exit::{self, Step};
use crate::process;
use driver::Driver;

pub use crate::source::CompilerInfo;
pub(crate) use crate::terms::BackendKind;
pub use compilers::compiler;
pub(crate) use cpu::platform::Platform;
pub(crate) use cpu::{add_device as add_cpu, stand_in_for as cpu_standing_in_for};
pub(crate) use raw::check_ordinal;
pub use raw::{Backend, CopyDirection};

/// Looks a backend up, and loads its libraries on the first call.
///
/// A missing library is an error that lists what was tried. Its kind is
/// [`Unavailable`](crate::ErrorKind::Unavailable) if the machine has a GPU of that vendor, and
/// [`NoDevice`](crate::ErrorKind::NoDevice) if not.
pub fn get(kind: BackendKind) -> Result<&'static dyn Backend> {
    during("backend::get", || Ok(load(kind)? as &dyn Backend))
}

pub(crate) fn load(kind: BackendKind) -> Result<&'static dyn Driver> {
    type Loaded = OnceLock<Result<&'static dyn Driver>>;
    static CUDA: Loaded = OnceLock::new();
    static HIP: Loaded = OnceLock::new();
    static CPU: Loaded = OnceLock::new();

    process::check_vendor_allowed()?;
    process::watch_for_fork();
    let _call = exit::Call::begin()?;
    match kind {
        BackendKind::Cuda => CUDA
            .get_or_init(|| loading(kind, Step::LoadRuntime, cuda::load))
            .clone(),
        BackendKind::Hip => HIP
            .get_or_init(|| loading(kind, Step::LoadRuntime, hip::load))
            .clone(),
        BackendKind::Cpu => CPU.get_or_init(cpu::Cpu::load).clone(),
    }
}

/// Loads a vendor's library in such a way that the process may exit meanwhile.
fn loading<T>(kind: BackendKind, step: Step, load: impl FnOnce() -> Result<T>) -> Result<T> {
    exit::set_up(kind, step, load).inspect(|_| exit::note_vendor())
}
