//! The public handle for inspecting and clearing the cache.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use gpu_rt_hal::{Error, ErrorKind, Result, during};

use super::folder::{CacheFile, Folder, is_private};

/// The folder in which `Device::compile` caches compiled code.
///
/// ```
/// if let Some(cache) = gpu_rt::CompileCache::from_settings()? {
///     println!("{} has {} entries", cache.path().display(), cache.stats()?.entries);
/// }
/// # Ok::<(), gpu_rt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CompileCache(Folder);

/// What a [`CompileCache`] holds, or what was cleared from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompileCacheStats {
    /// The number of compiled modules.
    pub entries: usize,
    /// The size of the entries in bytes, including any that are still being written.
    pub bytes: u64,
}

impl CompileCacheStats {
    fn plus(self, file: &CacheFile) -> Self {
        Self {
            entries: self.entries + usize::from(!file.is_partial),
            bytes: self.bytes.saturating_add(file.bytes),
        }
    }
}

impl CompileCache {
    /// Returns the cache that `GPU_RT_CACHE_DIR` and `GPU_RT_CACHE_SIZE` select. Its folder need
    /// not exist.
    ///
    /// Returns `None` if no folder is named and the user has no home.
    pub fn from_settings() -> Result<Option<Self>> {
        during("CompileCache::from_settings", || {
            Ok(Folder::from_settings()?.map(Self))
        })
    }

    /// Returns the cache's folder.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Returns the cache's size limit in bytes. A limit of 0 turns the cache off.
    pub fn limit(&self) -> u64 {
        self.0.max_bytes
    }

    /// Returns the number and size of the entries.
    ///
    /// Fails if another user can write to the folder, since compiling then ignores the cache.
    pub fn stats(&self) -> Result<CompileCacheStats> {
        during("CompileCache::stats", || {
            let files = self.files()?;
            if self.path().metadata().is_ok_and(|dir| !is_private(&dir)) {
                let path = self.path().display();
                let message =
                    format!("the cache is not used, since another user can write to {path}");
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            Ok(files
                .iter()
                .fold(CompileCacheStats::default(), CompileCacheStats::plus))
        })
    }

    /// Removes every entry, and returns what was removed.
    ///
    /// Other files in the folder are kept. Other processes may use the cache meanwhile.
    pub fn clear(&self) -> Result<CompileCacheStats> {
        during("CompileCache::clear", || {
            let mut removed = CompileCacheStats::default();
            for file in self.files()? {
                match std::fs::remove_file(&file.path) {
                    Ok(()) => removed = removed.plus(&file),
                    // Another process removed it first.
                    Err(cause) if cause.kind() == NotFound => {}
                    Err(cause) => {
                        return Err(Error::io(format!("remove {}", file.path.display()), cause));
                    }
                }
            }
            Ok(removed)
        })
    }

    fn files(&self) -> Result<Vec<CacheFile>> {
        match self.0.files() {
            Err(cause) if cause.kind() == NotFound => Ok(Vec::new()),
            files => {
                files.map_err(|cause| Error::io(format!("list {}", self.path().display()), cause))
            }
        }
    }
}
