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
    /// Whether any of them started with a byte-order mark, which `files` leaves out.
    pub(super) has_marks: bool,
    /// As they are written, whether or not they were found.
    names: Vec<String>,
}

impl Includes {
    /// Whether the name of an include may have one of these starts.
    pub(super) fn may_include(&self, starts: &[&str]) -> bool {
        let has = |start: &&str| self.names.iter().any(|name| name.starts_with(start));
        !self.is_complete || starts.iter().any(has)
    }
}

/// The user's folders, from options too.
pub(super) fn folders(job: &Job) -> Vec<PathBuf> {
    let given = job
        .options
        .iter()
        .filter_map(|option| option.strip_prefix("-I"));
    let given = given.filter(|folder| !folder.is_empty()).map(PathBuf::from);
    job.include_dirs.iter().cloned().chain(given).collect()
}

pub(super) fn find(job: &Job) -> Includes {
    let folders = folders(job);
    let reads_files = |option: &String| {
        option == "-I" || FILE_OPTIONS.iter().any(|known| option.starts_with(known))
    };
    let mut is_complete = !job.options.iter().any(reads_files);
    let mut all_names: Vec<String> = job
        .implicit_includes
        .iter()
        .map(|&name| name.into())
        .collect();
    let mut wanted: Vec<PathBuf> = Vec::new();
    let mut scan = |text: &str, beside: Option<&Path>, wanted: &mut Vec<PathBuf>| {
        let names = text::included_names(text);
        is_complete &= names.is_some();
        for name in names.iter().flatten() {
            all_names.push(name.clone());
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
    let (mut files, mut has_marks) = (BTreeMap::new(), false);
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
            let unmarked = bytes.strip_prefix("\u{feff}".as_bytes());
            has_marks |= unmarked.is_some();
            let bytes = unmarked.unwrap_or(&bytes);
            let contents: String = bytes.iter().copied().map(char::from).collect();
            scan(&contents, path.parent(), &mut wanted);
            files.insert(path, contents);
        }
    }
    Includes {
        files,
        is_complete,
        has_marks,
        names: all_names,
    }
}
