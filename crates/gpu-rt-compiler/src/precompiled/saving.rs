//! Writing a precompiled file atomically, and never over one of the user's other files.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use gpu_rt_hal::{Error, Result};

use super::format;

pub(super) fn save(bytes: &[u8], path: &Path, inputs: &[PathBuf]) -> Result<()> {
    let unwritable = |cause| Error::io(format!("write {}", path.display()), cause);
    // Write through a symbolic link, and do not replace the link itself.
    let place = path.canonicalize().or_else(|_| std::path::absolute(path));
    let place = place.map_err(unwritable)?;
    let refusal = |why| {
        Error::invalid(format!(
            "{} is not replaced, since it {why}",
            path.display()
        ))
    };
    let is_here = |input: &PathBuf| input.canonicalize().is_ok_and(|input| input == place);
    if path.exists() && !path.is_file() {
        return Err(refusal("is not a plain file"));
    }
    if inputs.iter().any(is_here) {
        return Err(refusal("is an input"));
    }
    // `inputs` may be incomplete, and the user may have mistyped the output's name.
    if path.exists() && !is_empty_or_precompiled(&place).map_err(unwritable)? {
        return Err(refusal("is not a precompiled file; remove it first"));
    }
    replace(&place, bytes).map_err(unwritable)
}

fn is_empty_or_precompiled(path: &Path) -> io::Result<bool> {
    let (mut file, mut start) = (
        File::open(path)?.take(format::MAGIC.len() as u64),
        Vec::new(),
    );
    file.read_to_end(&mut start)?;
    Ok(format::MAGIC.starts_with(&start))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // `create_new` gives the usual permissions. A temporary file would be private by default.
    let create = |name: &Path| File::create_new(name);
    let mut file = (tempfile::Builder::new().prefix(".gpu-rt-"))
        .make_in(path.parent().unwrap_or(path), create)?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
