//! The folder of entries, which is private to its user and of a bounded size.
//!
//! A file is named for its key, and appears by renaming, so no process sees half of one or needs a lock.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use gpu_rt_hal::{Error, Result};

use super::Hash;

const DEFAULT_BYTES: u64 = 1 << 30;
/// How the name of a file starts, and how it does while the file is being written.
const WHOLE: &str = "gpu-rt-entry-";
const PARTIAL: &str = "gpu-rt-partial-";
/// By this age, its writer has been killed.
const ABANDONED: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub(super) struct Folder {
    pub(super) path: PathBuf,
    pub(super) most_bytes: u64,
}

/// A file that the cache made. The order is that of last use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OwnFile {
    used: SystemTime,
    pub(super) bytes: u64,
    pub(super) is_partial: bool,
    pub(super) path: PathBuf,
}

/// Entries are code that will run, so nobody else may be able to plant one.
#[cfg(unix)]
pub(super) fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: `geteuid` has no preconditions.
    metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
}

#[cfg(not(unix))]
pub(super) fn is_private(_: &Metadata) -> bool {
    true
}

impl Folder {
    /// None if the user has no home.
    pub(super) fn from_settings() -> Result<Option<Self>> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let most_bytes = variable("GPU_RT_CACHE_SIZE").map_or(Ok(DEFAULT_BYTES), |size| {
            let wrong = |_| format!("GPU_RT_CACHE_SIZE is {size:?}; use a number of bytes");
            size.to_string_lossy().trim().parse().map_err(wrong)
        });
        let most_bytes = most_bytes.map_err(Error::invalid)?;
        let variable = |name| variable(name).map(PathBuf::from);
        let usual = || {
            let base = variable("XDG_CACHE_HOME").or_else(|| variable("LOCALAPPDATA"));
            let base = base.or_else(|| Some(variable("HOME")?.join(".cache")))?;
            Some(base.join("gpu-rt"))
        };
        let path = variable("GPU_RT_CACHE_DIR").or_else(usual);
        Ok(path.map(|path| Self { path, most_bytes }))
    }

    /// Makes it if need be. The error says why it cannot be used.
    pub(super) fn prepare(&self) -> Result<(), String> {
        let (mut builder, path) = (fs::DirBuilder::new(), self.path.display());
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let made = builder.recursive(true).create(&self.path);
        match made.and_then(|()| self.path.metadata()) {
            Ok(metadata) if is_private(&metadata) => Ok(()),
            Ok(_) => Err(format!("another user can write to {path}")),
            Err(cause) => Err(format!("{path} cannot be made: {cause}")),
        }
    }

    fn path_of(&self, key: &Hash) -> PathBuf {
        let name: String = key.iter().map(|byte| format!("{byte:02x}")).collect();
        self.path.join(format!("{WHOLE}{name}"))
    }

    pub(super) fn read(&self, key: &Hash) -> Option<Vec<u8>> {
        let mut options = File::options();
        // A pipe would block.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        let file = options.read(true).open(self.path_of(key)).ok()?;
        // The open file is judged, since the folder may have been swapped, or once open to others.
        let metadata = file.metadata().ok()?;
        if !metadata.is_file() || !is_private(&metadata) || metadata.len() > self.most_bytes {
            return None;
        }
        let mut bytes = Vec::new();
        (&file).read_to_end(&mut bytes).ok()?;
        let _ = file.set_modified(SystemTime::now());
        Some(bytes)
    }

    pub(super) fn write(&self, key: &Hash, bytes: &[u8]) -> io::Result<()> {
        let Some(room) = self.most_bytes.checked_sub(bytes.len() as u64) else {
            return Ok(());
        };
        self.shrink_to(room)?;
        let mut file = tempfile::Builder::new()
            .prefix(PARTIAL)
            .tempfile_in(&self.path)?;
        file.write_all(bytes)?;
        file.persist(self.path_of(key))?;
        Ok(())
    }

    /// Files that are not ours are left out, and so left alone.
    pub(super) fn files(&self) -> io::Result<Vec<OwnFile>> {
        let ours = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            let is_partial = name.starts_with(PARTIAL);
            let is_entry = name.starts_with(WHOLE);
            let metadata = (is_partial || is_entry).then(|| file.metadata())?.ok()?;
            (!metadata.is_dir()).then_some(OwnFile {
                used: metadata.modified().ok()?,
                bytes: metadata.len(),
                is_partial,
                path: file.path(),
            })
        };
        let files = fs::read_dir(&self.path)?.flatten();
        Ok(files.filter_map(ours).collect())
    }

    /// Removes the entries that were used longest ago.
    fn shrink_to(&self, mut room: u64) -> io::Result<()> {
        let mut files = self.files()?;
        files.sort_unstable();
        for file in files.into_iter().rev() {
            let is_abandoned =
                file.is_partial && file.used.elapsed().is_ok_and(|age| age > ABANDONED);
            match room.checked_sub(file.bytes) {
                Some(left) if !is_abandoned => room = left,
                // Another process may have been quicker, and a writer that loses its file only misses.
                _ => drop(fs::remove_file(file.path)),
            }
        }
        Ok(())
    }
}
