//! Embeds the dialect's headers, and gives the compile cache a digest of this crate's source.
//!
//! Our options, headers and generated code all shape a cache entry, and so does the code that reads
//! the compiler's output. A list of those files, or a version number to raise by hand, would fall
//! out of date.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

/// Returns the paths of all files in a folder, sorted and relative to it, with `/` between names.
fn files_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // An editor's hidden file may vanish, or be a link to nothing.
        if name.starts_with('.') {
            continue;
        }
        if entry.path().is_dir() {
            let inner = files_in(&entry.path())?;
            files.extend(inner.iter().map(|file| format!("{name}/{file}")));
        } else {
            files.push(name);
        }
    }
    files.sort();
    Ok(files)
}

/// Hashes the names and contents of everything in a folder. The folder's own path does not count.
pub(crate) fn digest(folder: &Path) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    for file in files_in(folder)? {
        (fs::read(folder.join(&file))?, file).hash(&mut hasher);
    }
    Ok(hasher.finish())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=SOURCE_DIGEST={}", digest("src".as_ref())?);

    let folder = "src/dialect/include";
    let rows = files_in(folder.as_ref())?.into_iter().map(|file| {
        let path = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/{folder}/{file}\")");
        format!("({file:?}, include_str!({path})),\n")
    });
    let output = Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()).join("dialect.rs");
    fs::write(output, format!("&[{}]", String::from_iter(rows)))
}
