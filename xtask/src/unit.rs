//! Runs clang on a library's headers, as one C translation unit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, str};

use anyhow::{Context, Result, ensure};

use crate::libraries::Library;
use crate::{pins, process};

/// The bindings are generated for this target. Types keep their C names (`c_long`, `usize`), so the
/// bindings suit the other targets too.
pub const MAIN_TARGET: &str = "x86_64-unknown-linux-gnu";

/// The path of clang, the only compiler that has every target, Windows' layout rules included, in
/// one program.
static CLANG: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| Some(clang_sys::support::Clang::find(None, &[])?.path));

/// One library's headers, and the target that clang compiles them for.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub root: &'a Path,
    pub library: &'a Library,
    pub target: &'a str,
    /// An extra macro to define.
    pub define: Option<&'a str>,
}

impl<'a> Unit<'a> {
    pub fn new(root: &'a Path, library: &'a Library) -> Self {
        Self {
            root,
            library,
            target: MAIN_TARGET,
            define: None,
        }
    }

    /// Returns this unit with the macro that declares the per-thread-stream functions, or `None` if
    /// the library has no such macro.
    pub fn per_thread(self) -> Option<Self> {
        let define = Some(self.library.per_thread_macro?);
        Some(Self { define, ..self })
    }

    /// Returns the path of our header that includes the library's headers.
    pub fn wrapper(&self) -> PathBuf {
        let wrappers = self.root.join("headers/wrappers");
        wrappers.join(self.library.wrapper)
    }

    /// Returns clang's flags. They fix the target and exclude this machine's own headers.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = vec![format!("--target={}", self.target)];
        flags.extend(["-xc", "-std=gnu11", "-nostdinc", "-w"].map(String::from));
        let vendored = |release| pins::vendored_folder(self.root, release);
        let first = [
            vendored(self.library.release),
            self.root.join("headers/system"),
        ];
        let others = self.library.other_releases.iter().copied().map(vendored);
        for folder in first.into_iter().chain(others) {
            flags.push(format!("-I{}", folder.display()));
        }
        flags.extend(self.define.map(|name| format!("-D{name}")));
        flags
    }

    /// Gives clang the headers followed by `source`, and returns what it writes.
    pub fn run(&self, arguments: &[&str], source: &str) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        let file = folder.path().join("probe.c");
        fs::write(&file, source)?;
        let mut clang = self.compiler()?;
        clang.args(self.flags()).arg("-include").arg(self.wrapper());
        process::output_of(clang.args(arguments).args(["-o", "-"]).arg(file))
    }

    fn compiler(&self) -> Result<Command> {
        let clang = CLANG
            .as_ref()
            .context("cannot find clang: install it (Debian: clang) or set CLANG_PATH")?;
        let compiler = cc::Build::new()
            .compiler(clang)
            .target(self.target)
            .host(MAIN_TARGET)
            .opt_level(0)
            .debug(false)
            .no_default_flags(true)
            .cargo_metadata(false)
            .try_get_compiler()?;
        Ok(compiler.to_command())
    }

    /// Returns the macros that stand for a value, a type or a function, each with its full
    /// expansion.
    pub fn macros(&self) -> Result<BTreeMap<String, String>> {
        const MARK: &str = "@expansion ";
        let names = self.macro_names()?;
        let source: String = names.iter().map(|name| format!("{MARK}{name}\n")).collect();
        let text = String::from_utf8(self.run(&["-E", "-P"], &source)?)?;
        let expansions: Vec<_> = text.split(MARK.trim_end()).skip(1).map(str::trim).collect();
        ensure!(expansions.len() == names.len(), "a macro lost its line");

        let pairs = names.into_iter().zip(expansions);
        let meaningful = pairs.filter(|(name, expansion)| {
            // Skip include guards, attributes, and names that expand to themselves.
            let is_empty =
                expansion.is_empty() || expansion.starts_with("__attribute__") || name == expansion;
            // Also skip the initialisers of NCCL's versioned structs, which `nccl-sys` writes by
            // hand.
            !is_empty && !expansion.starts_with("{ sizeof(nccl")
        });
        Ok(meaningful.map(|(name, text)| (name, text.into())).collect())
    }

    /// Returns the public object-like macros that the vendor's headers leave defined.
    fn macro_names(&self) -> Result<BTreeSet<String>> {
        let text = String::from_utf8(self.run(&["-E", "-dD"], "")?)?;
        let mut names = BTreeSet::new();
        let mut is_vendors = false;
        for line in text.lines() {
            let mut words = line.split(' ');
            match (words.next(), words.next()) {
                (Some("#"), _) => is_vendors = line.contains("headers/vendor"),
                (Some("#define"), Some(name)) if is_vendors && is_public_macro(name) => {
                    names.insert(name.to_owned());
                }
                (Some("#undef"), Some(name)) => _ = names.remove(name),
                _ => {}
            }
        }
        Ok(names)
    }
}

fn is_public_macro(name: &str) -> bool {
    // `HIP_DEPRECATED_MSG` is only the text of a compiler warning.
    !name.starts_with('_') && !name.contains('(') && name != "HIP_DEPRECATED_MSG"
}
