//! Why no library could be loaded.

use std::fmt;
use std::path::PathBuf;

/// No usable library was found. Its `Display` lists everything that was tried.
#[derive(Clone, Debug)]
pub struct LoadError {
    pub(crate) wanted: String,
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) hint: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Attempt {
    /// A place that does not hold the library.
    Absent(String),
    /// A library that exists, and why it cannot be used.
    Unusable(PathBuf, String),
    /// A setting that was not followed, and why.
    Ignored(String),
}

impl LoadError {
    /// Whether no candidate file existed at all, as against one that exists and is unusable.
    ///
    /// A major version that has a table of its own is no candidate: where only CUDA 12 is
    /// installed, the search for 13 finds nothing.
    pub fn found_nothing(&self) -> bool {
        !self
            .attempts
            .iter()
            .any(|attempt| matches!(attempt, Attempt::Unusable(..)))
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.found_nothing() { "find" } else { "load" };
        write!(f, "cannot {verb} {}", self.wanted)?;
        let mut absent = Vec::new();
        for attempt in &self.attempts {
            match attempt {
                Attempt::Absent(place) => absent.push(place.as_str()),
                Attempt::Unusable(path, why) => write!(f, "\n  {}: {why}", path.display())?,
                Attempt::Ignored(why) => write!(f, "\n  ignored {why}")?,
            }
        }
        if !absent.is_empty() {
            write!(f, "\n  not found in: {}", absent.join(", "))?;
        }
        f.write_str(&self.hint)
    }
}

impl std::error::Error for LoadError {}
