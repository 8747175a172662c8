//! What the cache holds for one compiler, and the key of each kind of entry.
//!
//! - **Code** is stored under its unit, so an edit to host code need not cause a compile.
//! - An **extract** is stored under the job. It has the front end's result for the files that the
//!   job included, since reading a large project's headers is far quicker than preprocessing them.
//!   If the job includes no file, its code is inside the extract, so that a hit reads one entry.
//! - **Answers** about the compiler's macros are stored under the options.

use std::fmt::Debug;

use sha2::{Digest, Sha256};

use super::entry::{self, Extract};
use super::folder::{Folder, Hash};
use crate::front_end::Answers;
use crate::{Compiled, Job, Unit};

/// A digest of this crate's source, from `build.rs`.
pub(super) const OWN_SOURCE: &str = env!("SOURCE_DIGEST");
/// The crate's version, which is part of the key because code in `gpu-rt-hal` also shapes an entry
/// (such as the reader of AMD's kernel names). This crate requires the same version of
/// `gpu-rt-hal`.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The most answers that are stored about one compiler's macros. Most are about include guards, so
/// they would otherwise grow with every header.
const MAX_ANSWERS: usize = 2000;

fn is_current(compiled: &Compiled) -> bool {
    compiled.library_files.changed().is_none()
}

fn encode_code(key: &Hash, compiled: &Compiled) -> Option<Vec<u8>> {
    // A result that lacks a signature may have met a temporary failure.
    let has_signatures = compiled
        .kernels
        .iter()
        .all(|kernel| kernel.signature.is_some());
    has_signatures.then(|| entry::encode(key, compiled))?
}

/// With no folder, nothing is found and nothing is stored.
pub(super) struct Store<'a> {
    pub(super) folder: Option<&'a Folder>,
    /// The compiler's identity.
    pub(super) identity: String,
}

impl Store<'_> {
    fn key_of(&self, inputs: impl Debug) -> Hash {
        // `Debug` quotes and escapes every string, so different inputs never give the same text.
        Sha256::digest(format!(
            "{:?}",
            (OWN_SOURCE, RELEASE, &self.identity, inputs)
        ))
        .into()
    }

    fn read<T>(&self, key: &Hash, decode: fn(&Hash, &[u8]) -> Option<T>) -> Option<T> {
        decode(key, &self.folder?.read(key)?)
    }

    fn write(&self, key: &Hash, encode: impl FnOnce(&Hash) -> Option<Vec<u8>>) {
        let _ = self
            .folder
            .and_then(|folder| Some(folder.write(key, &encode(key)?)));
    }

    pub(super) fn key_of_code(&self, unit: &Unit, job: &Job) -> Hash {
        self.key_of((unit, &job.defines))
    }

    /// Returns the code, unless a header of the system's or the toolkit's has changed since.
    pub(super) fn code(&self, key: &Hash) -> Option<Compiled> {
        self.read(key, entry::decode).filter(is_current)
    }

    pub(super) fn put_code(&self, key: &Hash, compiled: &Compiled) {
        self.write(key, |key| encode_code(key, compiled));
    }

    fn key_of_job(&self, job: &mut Job) -> Hash {
        let snapshot = std::mem::take(&mut job.snapshot);
        let key = self.key_of(&*job);
        job.snapshot = snapshot;
        key
    }

    /// Returns the job's extract and code, if its files are unchanged. The job then holds them.
    pub(super) fn extract(&self, job: &mut Job) -> Option<(Extract, Compiled)> {
        self.folder?;
        let extract = self.read(&self.key_of_job(job), entry::decode_extract)?;
        (job.snapshot.digest(&extract.paths)? == extract.digest).then_some(())?;
        let compiled = match &extract.code[..] {
            [] => self.code(&extract.key_of_code),
            code => entry::decode(&extract.key_of_code, code).filter(is_current),
        }?;
        Some((extract, compiled))
    }

    /// Stores a job's extract, with the code inside it if that is given.
    pub(super) fn put_extract(&self, job: &mut Job, extract: &Extract, code: Option<&Compiled>) {
        self.write(&self.key_of_job(job), |key| {
            let paths = job.snapshot.searched();
            let digest = job.snapshot.digest(&paths)?;
            let code = code.map_or(Some(Vec::new()), |code| {
                encode_code(&extract.key_of_code, code)
            })?;
            entry::encode_extract(
                key,
                &Extract {
                    paths,
                    digest,
                    code,
                    ..extract.clone()
                },
            )
        });
    }

    pub(super) fn answers(&self, options: &[String]) -> Answers {
        let answers = self.read(&self.key_of(options), entry::decode_answers);
        answers
            .filter(|answers| answers.len() < MAX_ANSWERS)
            .unwrap_or_default()
    }

    pub(super) fn put_answers(&self, options: &[String], answers: Answers) {
        self.write(&self.key_of(options), |key| {
            entry::encode_answers(key, answers)
        });
    }
}
