//! `dlopen` and its relatives.

use std::env::consts::ARCH;
use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

pub use libloading::os::unix::Library as Handle;

pub const SEARCH_VARIABLE: &str = "LD_LIBRARY_PATH";

/// Binding at once makes an unresolved import an error here, where it would later end the process.
const FLAGS: i32 = libc::RTLD_NOW | libc::RTLD_LOCAL;

pub fn system_folders() -> Vec<PathBuf> {
    let debian = format!("/usr/lib/{ARCH}-linux-gnu");
    [&debian, "/usr/lib64", "/usr/lib"]
        .map(PathBuf::from)
        .into()
}

/// # Safety
///
/// The library's initialisers and finalisers are sound to run.
pub unsafe fn open_file(path: &Path) -> Result<Handle, String> {
    // SAFETY: the caller's duty.
    unsafe { Handle::open(Some(path), FLAGS) }.map_err(|error| error.to_string())
}

/// Gives `None` if the system finds no such file.
///
/// # Safety
///
/// As for [`open_file`].
pub unsafe fn open_by_name(name: &str) -> Result<Option<Handle>, String> {
    // SAFETY: the caller's duty.
    match unsafe { open_file(Path::new(name)) } {
        Ok(handle) => Ok(Some(handle)),
        // There is no error code, and the text may be translated. About a file that exists, it
        // gives that file's full path or the name of a missing dependency.
        Err(message) if message.contains(name) && !message.contains('/') => Ok(None),
        Err(message) => Err(message),
    }
}

pub fn already_loaded(name: &str) -> Option<Handle> {
    // SAFETY: `RTLD_NOLOAD` loads nothing, so no initialiser runs.
    unsafe { Handle::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

/// `address` lies in a library that the caller holds open.
pub fn file_holding(address: NonNull<c_void>) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` accepts any address, and fills `info` when it returns non-zero. The name
    // is then null or a C string that lives as long as the library.
    let name = unsafe {
        if libc::dladdr(address.as_ptr(), info.as_mut_ptr()) == 0 {
            return None;
        }
        let name = info.assume_init().dli_fname;
        (!name.is_null()).then(|| CStr::from_ptr(name))?
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
