//! Compiled code on disk. The cache is disposable: whatever goes wrong with it is a miss.

mod entry;
mod folder;
mod handle;
#[cfg(all(test, unix))]
mod tests;

use gpu_rt_hal::Result;
use sha2::{Digest, Sha256};

use super::{Compiled, Compiler, Job, dialect, includes};
use folder::Folder;
pub use handle::{CompileCache, CompileCacheStats};

/// Differs whenever this crate's source does. See `build.rs`.
const OWN_SOURCE: &str = env!("SOURCE_DIGEST");

type Hash = [u8; 32];

/// Compiles, or reads an earlier result. The flag tells whether it was read.
pub fn compile(compiler: &dyn Compiler, job: &Job) -> Result<(Compiled, bool)> {
    let folder = Folder::from_settings()?.filter(|folder| folder.most_bytes > 0);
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
    let expected = compiler.identity();
    compiler.load()?;
    if compiler.identity() != expected {
        return compile_in(Some(folder), compiler, job);
    }
    let compiled = dialect::compile(compiler, job)?;
    // A signature may have been lost to a passing failure, and a header that was edited meanwhile
    // would be stored under its old contents.
    let is_whole = compiled
        .kernels
        .iter()
        .all(|kernel| kernel.signature.is_some());
    if is_whole
        && key_of(compiler, job).is_ok_and(|now| now == Some(key))
        && let Some(bytes) = entry::encode(&key, &compiled)
    {
        let _ = folder.write(&key, &bytes);
    }
    Ok((compiled, false))
}

/// None if the job's inputs cannot all be known. It fails if they are past the limits.
fn key_of(compiler: &dyn Compiler, job: &Job) -> Result<Option<Hash>> {
    let includes = includes::find(job);
    includes.within_limits?;
    if !includes.is_complete {
        return Ok(None);
    }
    // `Debug` quotes and escapes every string, so different inputs never read alike.
    let mut key = Sha256::new_with_prefix(format!("{:?}", (OWN_SOURCE, compiler.identity(), job)));
    for (path, bytes) in &includes.files {
        key.update(format!("{:?}", (path, bytes.len())));
        key.update(bytes);
    }
    Ok(Some(key.finalize().into()))
}
