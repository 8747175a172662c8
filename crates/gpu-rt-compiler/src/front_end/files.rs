//! Reading the user's files, each only once.

use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use gpu_rt_hal::{Error, Result};
use sha2::{Digest, Sha256};

/// The limit on the total size of a source and all that it includes.
pub(crate) const MAX_BYTES: usize = 256 << 20;
/// A byte that is not UTF-8 is held as this private-use character plus its value, so that a Latin-1
/// literal reaches the compiler unchanged.
pub(super) const STRAY_BYTES: u32 = 0x10_ff00;

/// Reads a text file. Its lines then end in `\n` alone.
pub(crate) fn read(path: &Path) -> Result<Arc<str>> {
    let read = || -> io::Result<Vec<u8>> {
        let (mut decoder, mut bytes) = (DecodeReaderBytesBuilder::new(), Vec::new());
        let decoded = decoder
            .utf8_passthru(true)
            .strip_bom(true)
            .build(File::open(path)?);
        // A file such as `/dev/zero` never ends.
        decoded.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = read().map_err(|cause| Error::io(format!("read {}", path.display()), cause))?;
    let name = path.display().to_string();
    check_size(&name, bytes.len())?;
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        let stray = chunk.invalid().iter();
        text.extend(stray.filter_map(|&byte| char::from_u32(STRAY_BYTES + u32::from(byte))));
    }
    checked(&name, &text)
}

/// Checks a text's size and that it has no NUL, and makes its lines end in `\n` alone.
pub(crate) fn checked(name: &str, text: &str) -> Result<Arc<str>> {
    check_size(name, text.len())?;
    if text.contains('\0') {
        return Err(Error::invalid(format!(
            "{name} holds a NUL byte; is it UTF-16 with no byte-order mark, or not text?"
        )));
    }
    Ok(match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n").into(),
        false => text.into(),
    })
}

pub(super) fn check_size(name: &str, total: usize) -> Result<()> {
    let excess = || format!("{name} takes the source past {} MiB", MAX_BYTES >> 20);
    (total <= MAX_BYTES)
        .then_some(())
        .ok_or_else(|| Error::invalid(excess()))
}

#[derive(Clone, Debug)]
pub(super) struct SourceFile {
    /// The path with every link resolved, which tells `#pragma once` that two names are one file.
    pub(super) identity: PathBuf,
    pub(super) text: Arc<str>,
}

/// What was found at each path where an include was looked for. A module keeps this, so that its
/// later template instances are compiled from the same text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    found: HashMap<PathBuf, Option<SourceFile>>,
    /// The text of each file, by its identity. One file may have any number of paths.
    texts: HashMap<PathBuf, Arc<str>>,
    /// Whether no more files are looked for.
    is_sealed: bool,
}

impl Snapshot {
    /// Returns a snapshot that never finds a file.
    #[cfg(any(test, fuzzing))]
    pub(super) fn sealed() -> Self {
        Self {
            is_sealed: true,
            ..Self::default()
        }
    }

    pub(super) fn get(&mut self, path: &Path) -> Result<Option<SourceFile>> {
        if let Some(known) = self.found.get(path) {
            return Ok(known.clone());
        }
        let mut found = None;
        if !self.is_sealed && path.is_file() {
            let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            let text = match self.texts.entry(identity.clone()) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => new.insert(read(path)?).clone(),
            };
            found = Some(SourceFile { identity, text });
        }
        self.found.insert(path.to_owned(), found.clone());
        Ok(found)
    }

    /// Returns every path where an include was looked for.
    pub(crate) fn searched(&self) -> Vec<PathBuf> {
        self.found.keys().cloned().collect()
    }

    /// Returns a digest of what is at these paths, or `None` if one cannot be read.
    pub(crate) fn digest(&mut self, paths: &[PathBuf]) -> Option<[u8; 32]> {
        let (mut digest, mut seen) = (Sha256::new(), HashSet::new());
        for path in paths {
            let file = self.get(path).ok()?;
            digest.update(format!(
                "{:?}",
                file.as_ref().map(|file| (&file.identity, file.text.len()))
            ));
            if let Some(file) = file.filter(|file| seen.insert(file.identity.clone())) {
                digest.update(&*file.text);
            }
        }
        Some(digest.finalize().into())
    }

    /// Returns the paths of the files that were read.
    pub(crate) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let found = self.found.iter().filter(|(_, file)| file.is_some());
        // Only the folder is resolved, so that a link that is pointed elsewhere is noticed.
        found.filter_map(|(path, _)| {
            Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
        })
    }
}
