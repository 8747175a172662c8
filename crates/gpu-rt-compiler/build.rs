//! Gives the compile cache a digest of this crate's source.
//!
//! Our options, headers and generated code all shape a cache entry, and so does the code that reads
//! the compiler's output. A list of those files, or a version number to raise by hand, would fall
//! out of date.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

/// Hashes the names and contents of everything in a folder. The folder's own path does not count.
pub(crate) fn digest(path: &Path) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    if path.is_dir() {
        let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        // An editor's hidden file may vanish, or be a link to nothing.
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        for name in names {
            (digest(&path.join(&name))?, name).hash(&mut hasher);
        }
    } else {
        fs::read(path)?.hash(&mut hasher);
    }
    Ok(hasher.finish())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=SOURCE_DIGEST={}", digest("src".as_ref())?);
    Ok(())
}
