//! Lists the bound functions that a real library does not export. This is for information only,
//! since calling a missing function returns an error.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::Object;
use walkdir::WalkDir;

use crate::bindings::Bindings;
use crate::libraries::Library;

/// Returns a line of the report for each copy of the library under `folders`.
pub fn describe(
    library: &Library,
    bindings: &Bindings,
    folders: &[PathBuf],
) -> Result<Vec<String>> {
    let entries = folders.iter().flat_map(WalkDir::new).filter_map(Result::ok);
    let named = entries.filter(|entry| entry.file_name() == library.soname);
    let files: BTreeSet<_> = named
        .filter_map(|entry| entry.path().canonicalize().ok())
        .collect();
    let declared: BTreeSet<_> = bindings
        .functions
        .iter()
        .map(|function| &*function.symbol)
        .collect();

    let mut lines = Vec::new();
    for file in &files {
        let shown = file.display();
        let exported = exports(file).with_context(|| format!("cannot read {shown}"))?;
        let mut absent: Vec<_> = declared.iter().copied().collect();
        absent.retain(|symbol| !exported.contains(symbol.as_bytes()));
        let count = declared.len();
        lines.push(match absent.len() {
            0 => format!("{shown} exports all {count} symbols"),
            n => format!("{shown} lacks {n} of {count} symbols: {}", absent.join(" ")),
        });
    }
    if files.is_empty() {
        lines.push(format!(
            "exports not listed: no {} found (see --libraries)",
            library.soname
        ));
    }
    Ok(lines)
}

fn exports(file: &Path) -> Result<BTreeSet<Vec<u8>>> {
    let contents = fs::read(file)?;
    let exports = object::File::parse(&*contents)?.exports()?;
    Ok(exports
        .iter()
        .map(|export| export.name().to_vec())
        .collect())
}
