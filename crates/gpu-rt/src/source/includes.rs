//! The files that a job may read, found without running a compiler.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Job, text};

/// Options through which a compiler reads files that the source does not name.
const FILE_OPTIONS: &[&str] = &[
    "-i",
    "--include",
    "--pre-include",
    "--sysroot",
    "--pch",
    "@",
];

pub(super) struct Includes {
    /// Every file that an include could mean, in any of the folders. A file that begins to shadow
    /// another therefore changes the set, whatever the compiler's order of search.
    pub(super) files: BTreeMap<PathBuf, String>,
    /// False if the compiler may read one of the user's files that is not listed.
    pub(super) is_complete: bool,
}

pub(super) fn find(job: &Job) -> Includes {
    let mut folders = job.include_dirs.clone();
    let mut is_complete = true;
    for option in &job.options {
        match option.strip_prefix("-I") {
            Some(folder) if !folder.is_empty() => folders.push(folder.into()),
            Some(_) => is_complete = false,
            None => is_complete &= !FILE_OPTIONS.iter().any(|known| option.starts_with(known)),
        }
    }
    let mut wanted: Vec<PathBuf> = Vec::new();
    let mut scan = |text: &str, beside: Option<&Path>, wanted: &mut Vec<PathBuf>| {
        let names = text::included_names(text);
        is_complete &= names.is_some();
        for name in names.iter().flatten() {
            let folders = folders.iter().map(PathBuf::as_path).chain(beside);
            wanted.extend(folders.map(|folder| folder.join(name)));
            wanted.extend(Path::new(name).is_absolute().then(|| name.into()));
        }
    };
    scan(&job.text, None, &mut wanted);
    for (name, contents) in &job.headers {
        // NVRTC takes such a header to lie in the current directory, and looks beside it.
        scan(contents, Path::new(".").join(name).parent(), &mut wanted);
    }
    let mut files = BTreeMap::new();
    while let Some(path) = wanted.pop() {
        // Only the folder is resolved: a linked header looks for its own includes beside the link.
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let Some(path) = folder
            .zip(path.file_name())
            .map(|(folder, name)| folder.join(name))
        else {
            continue;
        };
        if !files.contains_key(&path)
            && path.is_file()
            && let Ok(bytes) = std::fs::read(&path)
        {
            // Latin-1 keeps every byte, where lossy UTF-8 would make different files look alike.
            let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            let contents: String = bytes.iter().copied().map(char::from).collect();
            scan(&contents, path.parent(), &mut wanted);
            files.insert(path, contents);
        }
    }
    Includes { files, is_complete }
}
