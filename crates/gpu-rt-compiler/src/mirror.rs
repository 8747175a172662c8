//! A workaround for NVRTC, which treats a byte-order mark (BOM) in an included file as code.

use std::path::{Component, Path, PathBuf};

use gpu_rt_hal::{Error, Result};
use tempfile::TempDir;

use super::{Job, includes};

/// If an included file has a BOM, copies all included files without BOMs to a temporary folder.
/// Returns a job that finds the copies first, and the folder.
pub(crate) fn without_boms(job: &Job) -> Result<Option<(Job, TempDir)>> {
    let includes = includes::find(job);
    if !includes.has_boms {
        return Ok(None);
    }
    let copy = || {
        let root = crate::files::private_folder()?;
        // The whole path is kept, so that relative includes find each other.
        let within = |path: &Path| -> PathBuf {
            let parts = path
                .components()
                .filter(|part| matches!(part, Component::Normal(_)));
            root.path().components().chain(parts).collect()
        };
        for (path, contents) in &includes.files {
            let mut bytes = Job::first_line_of(&path.display().to_string()).into_bytes();
            bytes.extend(contents);
            std::fs::create_dir_all(within(path.parent().unwrap_or(path)))?;
            std::fs::write(within(path), bytes)?;
        }
        let folders = includes::folders(job)
            .into_iter()
            .filter_map(|folder| folder.canonicalize().ok());
        let mut include_dirs: Vec<PathBuf> = folders.map(|folder| within(&folder)).collect();
        include_dirs.iter().try_for_each(std::fs::create_dir_all)?;
        include_dirs.extend_from_slice(&job.include_dirs);
        Ok(Some((
            Job {
                include_dirs,
                ..job.clone()
            },
            root,
        )))
    };
    copy().map_err(|cause| Error::io("copy the included files to a temporary folder", cause))
}
