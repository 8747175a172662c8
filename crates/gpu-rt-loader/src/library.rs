//! An open library whose major version has been checked.

use std::env;
use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

use crate::spec::Wanted;
use crate::{Linked, Version, os};

pub(crate) struct Library {
    code: Code,
    pub path: &'static PathBuf,
    pub version: Version,
}

enum Code {
    /// Never closed: vendor libraries start threads and register exit handlers.
    Opened(ManuallyDrop<os::Handle>),
    Linked(Linked),
}

impl Library {
    /// Checks that an open library has a wanted version. The error holds the file and the reason.
    ///
    /// # Safety
    ///
    /// If the library exports the spec's version function, that function must have the signature
    /// that the spec describes. The spec's [companion](crate::Spec::companion) file, if any, must
    /// be sound to load.
    pub unsafe fn confirm(
        handle: os::Handle,
        opened_as: &Path,
        wanted: Wanted<'_>,
    ) -> Result<Self, (PathBuf, String)> {
        // A stub (an SDK's placeholder library, meant only for linking) is closed again on the
        // early returns. Left open, it would answer every later request for its name, the vendor's
        // own included, and hide the real library.
        let symbol = wanted.spec.version_symbol;
        let Some(function) = address(&handle, symbol) else {
            return Err((opened_as.to_owned(), format!("it has no function {symbol}")));
        };
        let found_at = if opened_as.is_absolute() {
            None
        } else {
            os::file_holding(function)
        };
        let found_at = found_at.unwrap_or_else(|| opened_as.to_owned());
        let path = found_at.canonicalize().unwrap_or_else(|_| found_at.clone());
        let named = wanted
            .version_named_by(&path)
            .or_else(|| wanted.version_named_by(opened_as));
        let lookup = |symbol: &str| address(&handle, symbol);
        // SAFETY: `function` is the spec's version function, which the caller guarantees to have
        // the signature that `version_query` describes.
        let version = match unsafe { wanted.spec.version_query.ask(function, named, &lookup) } {
            Ok(version) => version,
            Err(why) => return Err((found_at, format!("{symbol} {why}"))),
        };

        let handle = ManuallyDrop::new(handle);
        if !wanted.accepts(version.major) {
            return Err((found_at, wanted.wrong_major(version.major)));
        }
        if let Some(companion) = wanted.spec.companion {
            let name = companion(version);
            // If neither folder has the file, the library searches itself and reports any failure.
            let files = [&path, &found_at].map(|file| file.with_file_name(&name));
            let mut files = files
                .iter()
                .filter(|file| file.is_absolute() && file.is_file());
            // SAFETY: the file is the spec's companion, which the caller guarantees is sound to load.
            mem::forget(files.find_map(|file| unsafe { os::open_file(file) }.ok()));
        }
        Ok(Self {
            code: Code::Opened(handle),
            path: intern(path),
            version,
        })
    }

    /// Checks the version of a library that is statically linked into the program.
    ///
    /// # Safety
    ///
    /// The linked version function must have the signature that the spec describes.
    pub unsafe fn confirm_linked(
        linked: Linked,
        wanted: Wanted<'_>,
    ) -> Result<Self, (PathBuf, String)> {
        let path = env::current_exe().unwrap_or_else(|_| "this program".into());
        let symbol = wanted.spec.version_symbol;
        let function = linked_address(linked, symbol).ok_or("is not linked".to_owned());
        let (query, lookup) = (wanted.spec.version_query, |symbol: &str| {
            linked_address(linked, symbol)
        });
        // SAFETY: `function` is the spec's version function, which the caller guarantees to have
        // the signature that `version_query` describes.
        match function.and_then(|function| unsafe { query.ask(function, None, &lookup) }) {
            Err(why) => Err((path, format!("{symbol} {why}"))),
            Ok(version) if version.major != linked.major => Err((
                path,
                format!("it was built for {}, and holds {version}", linked.major),
            )),
            Ok(version) => Ok(Self {
                code: Code::Linked(linked),
                path: intern(path),
                version,
            }),
        }
    }

    pub fn is_linked(&self) -> bool {
        matches!(self.code, Code::Linked(_))
    }

    pub fn address(&self, symbol: &str) -> Option<NonNull<c_void>> {
        match &self.code {
            Code::Opened(handle) => address(handle, symbol),
            Code::Linked(linked) => linked_address(*linked, symbol),
        }
    }
}

fn linked_address(linked: Linked, symbol: &str) -> Option<NonNull<c_void>> {
    let (_, address) = linked.functions.iter().find(|(name, _)| *name == symbol)?;
    NonNull::new(address.cast_mut())
}

pub(crate) fn address(handle: &os::Handle, symbol: &str) -> Option<NonNull<c_void>> {
    // SAFETY: any symbol's address is a valid raw pointer, and nothing is read through it.
    let address = unsafe { handle.get::<*mut c_void>(symbol.as_bytes()) };
    NonNull::new(*address.ok()?)
}

/// Leaks one copy of each distinct path, since errors are `Copy` and can outlive their table.
fn intern(path: PathBuf) -> &'static PathBuf {
    static PATHS: Mutex<Vec<&'static PathBuf>> = Mutex::new(Vec::new());
    let mut paths = PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = paths.iter().find(|known| ***known == path) {
        return known;
    }
    let path = Box::leak(Box::new(path));
    paths.push(path);
    path
}
