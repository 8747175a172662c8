//! `dlopen` and its relatives.

use std::env::consts::ARCH;
use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

pub use libloading::os::unix::Library as Handle;

pub const SEARCH_VARIABLE: &str = "LD_LIBRARY_PATH";

/// With `RTLD_NOW`, an unresolved import is an error from `dlopen`. With lazy binding it would end
/// the process at its first call.
const FLAGS: i32 = libc::RTLD_NOW | libc::RTLD_LOCAL;

pub fn system_folders() -> Vec<PathBuf> {
    let debian = format!("/usr/lib/{ARCH}-linux-gnu");
    [&debian, "/usr/lib64", "/usr/lib"]
        .map(PathBuf::from)
        .into()
}

/// Loads the library at `path`.
///
/// # Safety
///
/// The library's initialisers and finalisers must be sound to run.
pub unsafe fn open_file(path: &Path) -> Result<Handle, String> {
    if is_truncated(path).unwrap_or(false) {
        return Err("the file is truncated".into());
    }
    // SAFETY: loading runs the library's initialisers and later its finalisers, which the caller
    // guarantees to be sound.
    unsafe { Handle::open(Some(path), FLAGS) }.map_err(|error| error.to_string())
}

/// Returns whether an ELF file is cut short.
///
/// `dlopen` maps a half-copied library without complaint, and dies of `SIGBUS` on reading it.
/// Linkers put the section table last, so a whole file reaches that table's offset.
fn is_truncated(path: &Path) -> io::Result<bool> {
    const ELF64_LITTLE_ENDIAN: &[u8] = b"\x7fELF\x02\x01";
    let mut file = File::open(path)?;
    let (mut start, mut section_table) = ([0; 40], [0; 8]);
    file.read_exact(&mut start)?;
    file.read_exact(&mut section_table)?;
    Ok(start.starts_with(ELF64_LITTLE_ENDIAN)
        && file.metadata()?.len() < u64::from_le_bytes(section_table))
}

/// Loads a library through the system's search. Returns `None` if there is no such file.
///
/// # Safety
///
/// The library's initialisers and finalisers must be sound to run.
pub unsafe fn open_by_name(name: &str) -> Result<Option<Handle>, String> {
    // SAFETY: loading runs the library's initialisers and later its finalisers, which the caller
    // guarantees to be sound.
    match unsafe { Handle::open(Some(name), FLAGS) }.map_err(|error| error.to_string()) {
        Ok(handle) => Ok(Some(handle)),
        // There is no error code, and the text may be translated. If the file exists, the text
        // has its full path or the name of a missing dependency.
        Err(message) if message.contains(name) && !message.contains('/') => Ok(None),
        Err(message) => Err(message),
    }
}

pub fn already_loaded(name: &str) -> Option<Handle> {
    // SAFETY: `RTLD_NOLOAD` loads nothing, so no initialiser runs.
    unsafe { Handle::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

/// Returns the file of the library that holds `address`. The caller must keep that library open.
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
