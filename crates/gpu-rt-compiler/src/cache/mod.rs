//! The disk cache of compiled code.
//!
//! The cache is disposable: any failure to read an entry counts as a miss.

mod entry;
mod folder;
mod handle;
#[cfg(all(test, unix))]
mod tests;

use gpu_rt_hal::Result;
use sha2::{Digest, Sha256};

use super::{Compiled, Compiler, Job, dialect, includes};
use folder::{Folder, Hash};
pub use handle::{CompileCache, CompileCacheStats};

/// A digest of this crate's source, from `build.rs`.
const OWN_SOURCE: &str = env!("SOURCE_DIGEST");
/// The crate's version, which is part of the key because code in `gpu-rt-hal` also shapes an entry
/// (such as the reader of AMD's kernel names). This crate requires the same version of
/// `gpu-rt-hal`.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Compiles a job, or reads an earlier result from the cache. The flag is true for a cache hit.
pub fn compile(compiler: &dyn Compiler, job: &Job) -> Result<(Compiled, bool)> {
    let folder = Folder::from_settings()?.filter(|folder| folder.max_bytes > 0);
    compile_in(folder.as_ref(), compiler, job)
}

fn compile_in(
    folder: Option<&Folder>,
    compiler: &dyn Compiler,
    job: &Job,
) -> Result<(Compiled, bool)> {
    let Some((folder, key)) = folder.zip(key_of(compiler, job)?) else {
        return Ok((dialect::compile(compiler, job)?, false));
    };
    if let Err(why) = folder.prepare() {
        let mut compiled = dialect::compile(compiler, job)?;
        compiled.log += &format!("warning: the compile cache is not used, since {why}\n");
        return Ok((compiled, false));
    }
    if let Some(compiled) = folder
        .read(&key)
        .and_then(|bytes| entry::decode(&key, &bytes))
    {
        return Ok((compiled, true));
    }
    // Loading may find a different library than expected, which needs a different key.
    let expected = compiler.identity();
    compiler.load()?;
    if compiler.identity() != expected {
        return compile_in(Some(folder), compiler, job);
    }
    let compiled = dialect::compile(compiler, job)?;
    // Two kinds of result are not stored. One that lacks a signature may have met a temporary
    // failure. One whose header was edited during the compile would be stored under the old key.
    let has_signatures = compiled
        .kernels
        .iter()
        .all(|kernel| kernel.signature.is_some());
    if has_signatures
        && key_of(compiler, job).is_ok_and(|now| now == Some(key))
        && let Some(bytes) = entry::encode(&key, &compiled)
    {
        let _ = folder.write(&key, &bytes);
    }
    Ok((compiled, false))
}

/// Returns the job's key, or `None` if some file that it reads cannot be known. Fails if its
/// includes are too large or too deep.
fn key_of(compiler: &dyn Compiler, job: &Job) -> Result<Option<Hash>> {
    let includes = includes::find(job);
    includes.within_limits?;
    if !includes.is_complete {
        return Ok(None);
    }
    // `Debug` quotes and escapes every string, so different inputs never give the same text.
    let mut key = Sha256::new_with_prefix(format!(
        "{:?}",
        (OWN_SOURCE, RELEASE, compiler.identity(), job)
    ));
    for (path, bytes) in &includes.files {
        key.update(format!("{:?}", (path, bytes.len())));
        key.update(bytes);
    }
    Ok(Some(key.finalize().into()))
}
