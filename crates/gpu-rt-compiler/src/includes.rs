//! The files that a job may read, found without running a compiler.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use gpu_rt_hal::{Error, Result};

use super::{Job, standard_headers, text};

/// The limit on the total size of a source and all that it may include.
const MAX_BYTES: usize = 256 << 20;
/// The limit on nested includes. It is that of g++ and clang, so that every backend accepts the
/// same sources.
const MAX_DEPTH: usize = 200;

/// Prefixes of the options that make a compiler read files which the source does not name.
#[rustfmt::skip]
const FILE_OPTIONS: &[&str] = &[
    "-i", "--i", "--pre-include", "--prefix", "--sysroot", "--pch", "--config", "--options-file", "-optf", "-specs", "--specs", "-B", "-L", "-T", "--lib", "--for-",
    "-Wa,", "-Wl,", "-Wp,", "-Xassembler", "-Xclang", "-Xlinker", "-Xpreprocessor", "-fplugin", "-fprofile", "-wrapper",
];

/// Returns whether the option's effect may depend on a file or a machine that the job does not
/// describe.
fn has_hidden_inputs(option: &str) -> bool {
    let is_library = option.starts_with("-l") && !["-lineinfo", "-lm"].contains(&option);
    !option.starts_with('-')
        || is_library
        || option.ends_with("=native")
        || FILE_OPTIONS.iter().any(|known| option.starts_with(known))
}

/// Returns whether every compiler takes an include to mean the file of exactly this name. Compilers
/// differ over escapes, comments and outer spaces, and a name that was not UTF-8 has lost its
/// bytes.
fn is_literal(name: &str) -> bool {
    name == name.trim_ascii()
        && !name.contains(['\\', '"', text::COMMENT, char::REPLACEMENT_CHARACTER])
}

/// Reads a file, but stops just past [`MAX_BYTES`], since a file such as `/dev/zero` never ends.
pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn check_limits(what: &Path, bytes: usize, depth: usize) -> Result<()> {
    let excess = match () {
        () if bytes > MAX_BYTES => format!("takes the source past {} MiB", MAX_BYTES >> 20),
        () if depth > MAX_DEPTH => format!("is more than {MAX_DEPTH} includes deep"),
        () => return Ok(()),
    };
    Err(Error::invalid(format!("{} {excess}", what.display())))
}

pub(super) struct Includes {
    /// Every file that an include could mean, in any of the folders. A new file that shadows
    /// another therefore changes the set, whatever the compiler's search order.
    pub(super) files: BTreeMap<PathBuf, Vec<u8>>,
    /// False if the compiler may read one of the user's files that is not listed.
    pub(super) is_complete: bool,
    /// Whether any file started with a byte-order mark (BOM). `files` has the contents without it.
    pub(super) has_boms: bool,
    /// An error if the files are too large or too deeply nested. The search stopped at that point.
    pub(super) within_limits: Result<()>,
    /// The included names as they are written, whether or not a file was found.
    names: Vec<String>,
}

impl Includes {
    /// Returns whether the job may include a header whose name has one of these prefixes.
    pub(super) fn may_include(&self, starts: &[&str]) -> bool {
        let has = |start: &&str| self.names.iter().any(|name| name.starts_with(start));
        !self.is_complete || starts.iter().any(has)
    }
}

/// Returns the user's include folders, with those of `-I` options.
pub(super) fn folders(job: &Job) -> Vec<PathBuf> {
    let given = job
        .options
        .iter()
        .filter_map(|option| option.strip_prefix("-I"));
    let given = given.filter(|folder| !folder.is_empty()).map(PathBuf::from);
    job.include_dirs.iter().cloned().chain(given).collect()
}

/// Returns the user's files that a job may read, besides its source. If some cannot be known, the
/// searched folders are listed too. Fails if the includes are too large or too deep.
pub(crate) fn inputs_of(job: &Job) -> Result<Vec<PathBuf>> {
    let includes = find(job);
    includes.within_limits?;
    let mut inputs: Vec<PathBuf> = includes.files.into_keys().collect();
    if !includes.is_complete {
        let beside = inputs.iter().filter_map(|file| file.parent());
        let searched: Vec<PathBuf> = beside.map(Path::to_owned).chain(folders(job)).collect();
        inputs.extend(searched.into_iter().filter(|folder| folder.is_dir()));
    }
    Ok(inputs)
}

/// Follows the job's includes, ignoring `#if`, and reads every file that they could name.
pub(super) fn find(job: &Job) -> Includes {
    let folders = folders(job);
    let mut is_complete = !job.options.iter().any(|option| has_hidden_inputs(option));
    let mut all_names: Vec<String> = job
        .implicit_includes
        .iter()
        .map(|&name| name.into())
        .collect();
    // The search is breadth-first, so that each file is found at its least depth.
    let mut wanted: VecDeque<(PathBuf, usize)> = VecDeque::new();
    wanted.extend(
        standard_headers::shadowing_files(&folders)
            .into_iter()
            .map(|path| (path, 1)),
    );
    let mut scan = |text: &str, beside: Option<&Path>, depth: usize, wanted: &mut VecDeque<_>| {
        let names = text::included_names(text);
        is_complete &= names.is_some();
        for name in names.iter().flatten() {
            is_complete &= is_literal(name);
            all_names.push(name.clone());
            let folders = folders.iter().map(PathBuf::as_path).chain(beside);
            wanted.extend(folders.map(|folder| (folder.join(name), depth + 1)));
            wanted.extend(
                Path::new(name)
                    .is_absolute()
                    .then(|| (name.into(), depth + 1)),
            );
        }
    };
    let in_memory = job.headers.iter().map(|(_, contents)| contents.len());
    let mut total = job.text.len() + in_memory.sum::<usize>();
    let mut within_limits = check_limits(Path::new(&job.name), total, 0);
    if within_limits.is_ok() {
        scan(&job.text, None, 0, &mut wanted);
        for (name, contents) in &job.headers {
            // NVRTC treats an in-memory header as a file in the current directory, and looks for
            // includes beside it.
            scan(contents, Path::new(".").join(name).parent(), 0, &mut wanted);
        }
    }
    let (mut files, mut has_boms) = (BTreeMap::new(), false);
    while let Some((path, depth)) = wanted.pop_front() {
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
            && let Ok(bytes) = read_file(&path)
        {
            total += bytes.len();
            within_limits = check_limits(&path, total, depth);
            if within_limits.is_err() {
                break;
            }
            let unmarked = bytes.strip_prefix("\u{feff}".as_bytes());
            has_boms |= unmarked.is_some();
            let bytes = unmarked.unwrap_or(&bytes);
            scan(
                &String::from_utf8_lossy(bytes),
                path.parent(),
                depth,
                &mut wanted,
            );
            files.insert(path, bytes.to_vec());
        }
    }
    Includes {
        files,
        is_complete,
        has_boms,
        within_limits,
        names: all_names,
    }
}

/// Applies `read` to the source and to every header that it may include, and joins the results.
pub(super) fn find_in_all_text(job: &Job, read: fn(&str) -> Vec<String>) -> Vec<String> {
    let files = find(job).files;
    let in_memory = job.headers.iter().map(|(_, text)| text).chain([&job.text]);
    let texts = files.values().map(|bytes| String::from_utf8_lossy(bytes));
    let texts = texts.chain(in_memory.map(Into::into));
    texts.flat_map(|text| read(&text)).collect()
}

/// Returns whether the word occurs in the source or in any header that it may include, even if only
/// in a comment.
pub(crate) fn has_word(job: &Job, word: &str) -> bool {
    let all = find_in_all_text(job, |text| text::words(text).map(String::from).collect());
    all.iter().any(|other| other == word)
}
