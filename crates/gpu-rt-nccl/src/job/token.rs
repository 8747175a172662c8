//! The secret that a job's ranks share.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::{Result, io_error};

pub(super) const TOKEN: &str = "GPU_RT_NCCL_TOKEN";
const FILE: &str = ".gpu-rt-nccl-token";

/// Where the token comes from.
#[derive(Clone)]
pub(super) enum Token {
    Variable {
        name: &'static str,
        value: String,
    },
    /// A file in the home folder. Most launchers provide no secret, but a cluster's machines
    /// usually share home folders.
    File {
        home: Option<String>,
    },
}

impl Token {
    /// Returns the secret. Creates the token file if it is needed and does not exist.
    pub(super) fn read(&self) -> Result<Vec<u8>> {
        let read = match self {
            Self::Variable { value, .. } => Ok(value.clone().into_bytes()),
            Self::File { home: Some(home) } => read_or_create(Path::new(home)),
            Self::File { home: None } => Err(io::Error::other("HOME is not set")),
        };
        read.map_err(|cause| {
            let what = format!("use {self} (or set {TOKEN} to one secret for every rank)");
            io_error(what, cause)
        })
    }
}

fn read_or_create(home: &Path) -> io::Result<Vec<u8>> {
    let path = home.join(FILE);
    if !path.try_exists()? {
        // Ranks race to create the file. A temporary file is private from the start, and
        // `persist_noclobber` publishes exactly one rank's complete copy.
        let mut file = NamedTempFile::with_prefix_in(FILE, home)?;
        let text = format!("{:016x}{:016x}\n", getrandom::u64()?, getrandom::u64()?);
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(&path) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(lost.error);
            }
            _ => {}
        }
    }
    let (mut file, mut text) = (File::open(path)?, Vec::new());
    file.read_to_end(&mut text)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o077 != 0 {
        return Err(io::Error::other(
            "other users have access to it; `chmod 600` ends that",
        ));
    }
    match text.trim_ascii() {
        [] => Err(io::Error::other("it is empty")),
        token => Ok(token.to_vec()),
    }
}

/// Shows where the token comes from, and never its value.
impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable { name, .. } => write!(f, "the token in {name}"),
            Self::File { home } => {
                write!(f, "the token in {}/{FILE}", home.as_deref().unwrap_or("~"))
            }
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::collections::BTreeSet;
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    fn token_in(home: &Path) -> Result<Vec<u8>> {
        let home = home.to_str().map(String::from);
        Token::File { home }.read()
    }

    #[test]
    fn ranks_that_race_to_make_the_file_get_one_token() {
        let (home, start) = (tempfile::tempdir().unwrap(), Barrier::new(8));
        let rank = || {
            start.wait();
            token_in(home.path()).unwrap()
        };
        let tokens: BTreeSet<_> = thread::scope(|scope| {
            let ranks = [(); 8].map(|()| scope.spawn(rank));
            ranks.map(|rank| rank.join().unwrap()).into()
        });
        assert_eq!(tokens.len(), 1);
        assert_eq!(fs::read_dir(&home).unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_holds_no_secret_is_refused() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join(FILE);
        for (text, mode, expected) in [("secret", 0o640, "chmod 600"), ("\n", 0o600, "empty")] {
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
            let message = token_in(home.path()).unwrap_err().to_string();
            for part in [expected, FILE, TOKEN] {
                assert!(message.contains(part), "{message}");
            }
        }
    }
}
