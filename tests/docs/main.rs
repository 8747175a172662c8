//! Checks the documentation against the code: its snippets must run, and what it names must exist.

mod names;
mod situations;

#[allow(
    unused,
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    reason = "snippets are written to be short"
)]
mod snippets {
    include!(concat!(env!("OUT_DIR"), "/snippets.rs"));
}

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

/// Returns the path and contents of each text file under `folder`, which may itself be a file.
fn files_under(folder: impl AsRef<Path>) -> Vec<(PathBuf, String)> {
    let path = root().join(folder);
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|entry| files_under(entry.unwrap().path()))
            .collect(),
        Err(_) => Vec::from_iter(fs::read_to_string(&path).ok().map(|text| (path, text))),
    }
}

fn pages() -> Vec<(PathBuf, String)> {
    let mut files = ["README.md", "CHANGELOG.md", "docs", "crates"]
        .map(files_under)
        .concat();
    files.retain(|(path, _)| path.extension().is_some_and(|ending| ending == "md"));
    files
}
