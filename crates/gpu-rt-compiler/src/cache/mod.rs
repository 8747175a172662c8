//! The disk cache of compiled code.
//!
//! The cache is disposable: any failure to read an entry counts as a miss.

mod entry;
mod folder;
mod handle;
#[cfg(all(test, unix))]
mod tests;

use std::fmt::Debug;

use gpu_rt_hal::{Error, ErrorKind, Result};
use sha2::{Digest, Sha256};

use crate::front_end::{self, Answers, Predefined};
use crate::job::ModuleFacts;
use crate::{Compiled, Compiler, Job};
use folder::{Folder, Hash};
pub use handle::{CompileCache, CompileCacheStats};

/// A digest of this crate's source, from `build.rs`.
const OWN_SOURCE: &str = env!("SOURCE_DIGEST");
/// The crate's version, which is part of the key because code in `gpu-rt-hal` also shapes an entry
/// (such as the reader of AMD's kernel names). This crate requires the same version of
/// `gpu-rt-hal`.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The most answers that are stored about one compiler's macros. Most are about include guards, so
/// they would otherwise grow with every header.
const MAX_ANSWERS: usize = 2000;

/// Prefixes of the options that make a compiler read files which the unit does not name.
#[rustfmt::skip]
const FILE_OPTIONS: &[&str] = &[
    "-i", "--i", "--prefix", "--sysroot", "--pch", "--config", "--options-file", "-optf", "-specs", "--specs", "-B", "-L", "-T", "--lib", "--for-",
    "-Wa,", "-Wl,", "-Wp,", "-Xassembler", "-Xclang", "-Xlinker", "-Xpreprocessor", "-fplugin", "-fprofile", "-wrapper",
];

/// Compiles a job, or reads an earlier result from the cache. The flag is true for a cache hit.
///
/// Afterwards the job holds all of the user's files, for [`Job::for_instance`].
pub fn compile(compiler: &dyn Compiler, job: &mut Job) -> Result<(Compiled, bool)> {
    let folder = Folder::from_settings()?.filter(|folder| folder.max_bytes > 0);
    compile_in(folder.as_ref(), compiler, job)
}

/// Compiles a job, and neither reads nor writes the cache.
pub(crate) fn compile_afresh(compiler: &dyn Compiler, job: &mut Job) -> Result<Compiled> {
    Ok(compile_in(None, compiler, job)?.0)
}

fn compile_in(
    given: Option<&Folder>,
    compiler: &dyn Compiler,
    job: &mut Job,
) -> Result<(Compiled, bool)> {
    if let Some(path) = job
        .module
        .as_ref()
        .and_then(|module| module.library_files.changed())
    {
        let message = format!(
            "{} has changed since the module was compiled",
            path.display()
        );
        return Err(Error::new(ErrorKind::Compile, message));
    }
    let folder = given.filter(|_| !job.options.iter().any(|option| has_hidden_inputs(option)));
    let unusable = folder.and_then(|folder| folder.prepare().err());
    let folder = folder.filter(|_| unusable.is_none());
    let identity = compiler.identity();
    // `Debug` quotes and escapes every string, so different inputs never give the same text.
    let key_of = |inputs: &dyn Debug| -> Hash {
        Sha256::digest(format!("{:?}", (OWN_SOURCE, RELEASE, &identity, inputs))).into()
    };

    let options = job.options.clone();
    let stored = || {
        let key = key_of(&options);
        let answers = folder.and_then(|folder| entry::decode_answers(&key, &folder.read(&key)?));
        answers
            .filter(|answers: &Answers| answers.len() < MAX_ANSWERS)
            .unwrap_or_default()
    };
    let mut predefined = Predefined::new(&stored);
    let mut unit = front_end::run(job, compiler, &mut predefined)?;
    // The code is hashed as it is, since quoting a long text is slow.
    let code = std::mem::take(&mut unit.code);
    let key = key_of(&(Sha256::digest(&code), &unit, &job.defines));
    unit.code = code;

    let found = folder.and_then(|folder| entry::decode(&key, &folder.read(&key)?));
    let found = found.filter(|compiled| compiled.library_files.changed().is_none());
    if found.is_none() {
        compiler.load()?;
    }
    // Loading may find a different library than expected, which needs different keys.
    if compiler.identity() != identity {
        return compile_in(given, compiler, job);
    }
    let store = |key: &Hash, bytes: Option<Vec<u8>>| {
        let _ = folder
            .zip(bytes)
            .map(|(folder, bytes)| folder.write(key, &bytes));
    };
    if let Some(answers) = predefined.into_learned() {
        let key = key_of(&options);
        store(&key, entry::encode_answers(&key, answers));
    }
    let was_cached = found.is_some();
    let mut compiled = found.map_or_else(|| compiler.compile(&unit), Ok)?;
    // A result that lacks a signature may have met a temporary failure.
    if !was_cached
        && folder.is_some()
        && compiled
            .kernels
            .iter()
            .all(|kernel| kernel.signature.is_some())
    {
        store(&key, entry::encode(&key, &compiled));
    }
    compiled.log.insert_str(0, &unit.warnings);
    compiled.log.extend(
        unusable.map(|why| format!("warning: the compile cache is not used, since {why}\n")),
    );
    let (architecture, library_files) = (
        unit.architecture,
        std::mem::take(&mut compiled.library_files),
    );
    job.module = Some(ModuleFacts {
        architecture,
        table: unit.table,
        library_files,
    });
    Ok((compiled, was_cached))
}

/// Returns whether the option's effect may depend on a file or a machine that the unit does not
/// describe.
fn has_hidden_inputs(option: &str) -> bool {
    let is_library = option.starts_with("-l") && !["-lineinfo", "-lm"].contains(&option);
    !option.starts_with('-')
        || is_library
        || option.ends_with("=native")
        || FILE_OPTIONS.iter().any(|known| option.starts_with(known))
}
