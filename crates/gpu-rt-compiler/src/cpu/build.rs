//! Running the C++ compiler for one job, in a private temporary folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use gpu_rt_hal::{Error, Result};
use tempfile::TempDir;

use super::subprocess;
use super::toolchain::Toolchain;
use crate::Job;
use crate::dialect::notes::compile_error;
use crate::files::private_folder;

/// How deeply the source is nested in the temporary folder. Includes are looked for beside the
/// source first. From this depth, one that starts with `../` cannot reach another user's file in
/// the shared temporary folder.
const FOLDER_DEPTH: usize = 32;

pub(super) struct Build<'a> {
    pub(super) toolchain: &'a Toolchain,
    pub(super) job: &'a Job,
    folder: PathBuf,
    _private: TempDir,
}

impl<'a> Build<'a> {
    pub(super) fn new(toolchain: &'a Toolchain, job: &'a Job) -> Result<Self> {
        let private =
            private_folder().map_err(|cause| Error::io("make a temporary folder", cause))?;
        Ok(Self {
            toolchain,
            job,
            folder: private.path().join("d/".repeat(FOLDER_DEPTH)),
            _private: private,
        })
    }

    /// Writes a temporary file, and returns its path. `name` must be relative, with no `..`.
    pub(super) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        // The prefix keeps a user's own include from finding one of these beside the source.
        let path = self.folder.join(format!("gpu-rt-{name}"));
        std::fs::create_dir_all(path.parent().unwrap_or(&self.folder))
            .and_then(|()| std::fs::write(&path, contents))
            .map_err(|cause| Error::io(format!("write the temporary file {name}"), cause))?;
        Ok(path)
    }

    /// Returns a compiler command with our options and headers, and none of the user's.
    pub(super) fn command(&self) -> Command {
        let mut command = self.toolchain.command();
        command.arg("-I").arg(self.folder.join("gpu-rt-include"));
        command
    }

    /// Compiles a file with the user's options, then `last_options`. Returns the output file's
    /// contents and the log.
    pub(super) fn compile(
        &self,
        source: &Path,
        last_options: &[&str],
    ) -> Result<(Vec<u8>, String)> {
        let mut command = self.command();
        for include_dir in &self.job.include_dirs {
            command.arg("-I").arg(include_dir);
        }
        command
            .args(&self.job.options)
            .args(last_options)
            .arg(source);
        self.run(command)
    }

    /// Runs a compiler command. Returns the output file's contents and the log.
    pub(super) fn run(&self, mut command: Command) -> Result<(Vec<u8>, String)> {
        let (output, title) = (self.folder.join("gpu-rt-output"), self.toolchain.title());
        let finished = subprocess::output(command.arg("-o").arg(&output));
        let finished = finished.map_err(|cause| Error::io(format!("run {title}"), cause))?;
        let log =
            String::from_utf8_lossy(&finished.stderr).replace(&*self.folder.to_string_lossy(), "");
        if !finished.status.success() {
            let log = if log.is_empty() {
                finished.status.to_string()
            } else {
                log
            };
            return Err(compile_error(self.job, &title, &log));
        }
        let built = std::fs::read(&output)
            .map_err(|cause| Error::io(format!("read the output of {title}"), cause))?;
        Ok((built, log))
    }

    pub(super) fn parse<'b>(&self, object: &'b [u8]) -> Result<object::File<'b>> {
        object::File::parse(object).map_err(|_| self.toolchain.unreadable())
    }
}
