//! File helpers that the compilers share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Returns a file's path, size and modification time, which change if another is installed there.
pub(crate) fn file_identity(path: &Path) -> String {
    let stamp = path
        .metadata()
        .map(|file| (file.len(), file.modified().ok()));
    format!("{} {:?}", path.display(), stamp.ok())
}

/// Creates a temporary folder that no other user can change, whatever the umask.
pub(crate) fn private_folder() -> std::io::Result<tempfile::TempDir> {
    let builder = &mut tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir()
}

/// The system's or the toolkit's headers that a compile read, each with its [`file_identity`].
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stamps(pub(crate) BTreeMap<PathBuf, String>);

impl Stamps {
    pub(crate) fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(
            paths
                .into_iter()
                .map(|path| (path.clone(), file_identity(&path)))
                .collect(),
        )
    }

    /// Returns a file that has changed since.
    pub(crate) fn changed(&self) -> Option<&Path> {
        let changed = self
            .0
            .iter()
            .find(|&(path, identity)| file_identity(path) != *identity);
        changed.map(|(path, _)| path.as_path())
    }
}
