//! Running the C++ compiler for one unit, in a private temporary folder.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

use gpu_rt_hal::{Error, Result};
use tempfile::TempDir;

use super::subprocess;
use super::toolchain::Toolchain;
use crate::Unit;
use crate::dialect::headers::Headers;
use crate::dialect::notes::compile_error;
use crate::files::{Stamps, private_folder};

/// The file in which the compiler lists the headers that it read.
const DEPENDENCIES: &str = "gpu-rt-dependencies";

pub(super) struct Build<'a> {
    pub(super) toolchain: &'a Toolchain,
    pub(super) unit: &'a Unit,
    pub(super) headers: &'a Headers,
    folder: TempDir,
}

impl<'a> Build<'a> {
    /// Makes the folder, and writes our headers to it.
    pub(super) fn new(
        toolchain: &'a Toolchain,
        unit: &'a Unit,
        headers: &'a Headers,
    ) -> Result<Self> {
        let folder =
            private_folder().map_err(|cause| Error::io("make a temporary folder", cause))?;
        let build = Self {
            toolchain,
            unit,
            headers,
            folder,
        };
        for (name, text) in &headers.files {
            build.write(&format!("include/{name}"), text)?;
        }
        Ok(build)
    }

    pub(super) fn error(&self, compiler: &str, log: &str) -> Error {
        compile_error(self.unit, self.headers, compiler, log)
    }

    /// Writes a temporary file, and returns its path. `name` must be relative, with no `..`.
    pub(super) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.path().join(format!("gpu-rt-{name}"));
        std::fs::create_dir_all(path.parent().unwrap_or(self.folder.path()))
            .and_then(|()| std::fs::write(&path, contents))
            .map_err(|cause| Error::io(format!("write the temporary file {name}"), cause))?;
        Ok(path)
    }

    /// Returns a compiler command with our options and headers, and none of the user's.
    pub(super) fn command(&self) -> Command {
        let mut command = self.toolchain.command();
        command
            .arg("-I")
            .arg(self.folder.path().join("gpu-rt-include"));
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
        if source
            .extension()
            .is_some_and(|extension| extension == "cpp")
        {
            command
                .args(["-MD", "-MF"])
                .arg(self.folder.path().join(DEPENDENCIES));
        }
        command
            .args(&self.unit.options)
            .args(last_options)
            .arg(source);
        self.run(command)
    }

    /// Preprocesses a file, and returns the result with its `#define` lines. An error is ignored,
    /// since a header that only host code uses need not work.
    pub(super) fn definitions(&self, source: &Path) -> Result<String> {
        let mut command = self.command();
        command
            .args(&self.unit.options)
            .args(["-E", "-dD", "-P", "-MD", "-MF"])
            .args([&self.folder.path().join(DEPENDENCIES), source]);
        Ok(String::from_utf8_lossy(&self.output_of(command)?.stdout).into_owned())
    }

    fn output_of(&self, mut command: Command) -> Result<Output> {
        subprocess::output(&mut command)
            .map_err(|cause| Error::io(format!("run {}", self.toolchain.title()), cause))
    }

    /// Runs a compiler command. Returns the output file's contents and the log.
    pub(super) fn run(&self, mut command: Command) -> Result<(Vec<u8>, String)> {
        let (output, title) = (
            self.folder.path().join("gpu-rt-output"),
            self.toolchain.title(),
        );
        command.arg("-o").arg(&output);
        let (log, status) = self.log_of(command)?;
        if !status.success() {
            let log = if log.is_empty() {
                status.to_string()
            } else {
                log
            };
            return Err(self.error(&title, &log));
        }
        let built = std::fs::read(&output)
            .map_err(|cause| Error::io(format!("read the output of {title}"), cause))?;
        Ok((built, log))
    }

    /// Runs a compiler command, and returns its log and its status.
    pub(super) fn log_of(&self, command: Command) -> Result<(String, ExitStatus)> {
        let finished = self.output_of(command)?;
        let log = String::from_utf8_lossy(&finished.stderr);
        Ok((
            log.replace(&*self.folder.path().to_string_lossy(), ""),
            finished.status,
        ))
    }

    /// Returns the system's headers that the last compile of the source read.
    pub(super) fn system_headers(&self) -> Stamps {
        let rule = std::fs::read(self.folder.path().join(DEPENDENCIES)).unwrap_or_default();
        // It is a rule for `make`, which escapes the spaces in a path.
        let rule = String::from_utf8_lossy(&rule).replace("\\ ", "\0");
        let paths = rule
            .split_whitespace()
            .map(|path| PathBuf::from(path.replace('\0', " ")));
        // Clang also lists the names in `#line`, and the unit already has the user's files.
        let is_users = |path: &Path| self.unit.code.contains(&*path.to_string_lossy());
        Stamps::of(paths.filter(|path| {
            path.is_absolute() && !path.starts_with(self.folder.path()) && !is_users(path)
        }))
    }

    pub(super) fn parse<'b>(&self, object: &'b [u8]) -> Result<object::File<'b>> {
        object::File::parse(object).map_err(|_| self.toolchain.unreadable())
    }
}
