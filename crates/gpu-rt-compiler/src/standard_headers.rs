//! The standard and vendor header names for which the dialect has a version of its own.

use std::path::{Path, PathBuf};

use crate::dialect::catalog::KNOWN;

/// Returns whether this is a vendor's include folder. Users pass one out of habit, but its headers
/// suit only that vendor's compiler.
pub(crate) fn is_sdk(folder: &Path) -> bool {
    let marks = ["cuda_runtime_api.h", "nv/target", "hip/hip_runtime_api.h"];
    marks.iter().any(|mark| folder.join(mark).is_file())
}

/// Returns the files in the user's include folders that replace one of our standard headers. Our
/// own headers may include them.
pub(crate) fn shadowing_files(folders: &[PathBuf]) -> Vec<PathBuf> {
    let users = folders.iter().filter(|folder| !is_sdk(folder));
    let paths = users.flat_map(|folder| KNOWN.keys().map(move |name| folder.join(name)));
    paths.filter(|path| path.is_file()).collect()
}
