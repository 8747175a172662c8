//! File helpers that the compilers share.

use std::path::Path;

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
