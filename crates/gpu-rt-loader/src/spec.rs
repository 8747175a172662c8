//! What a sys crate tells the loader about a library.

use std::ffi::c_void;
use std::path::Path;

use crate::{FileName, Vendor, Version, VersionQuery};

/// How to find and recognise one library.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// The library's name in error messages: `"the CUDA runtime"`.
    pub title: &'static str,
    /// Where its vendor installs libraries.
    pub vendor: &'static Vendor,
    /// Its file names on this operating system.
    pub file: FileName,
    /// The major versions that the bindings suit, best first. An empty list accepts any.
    pub majors: &'static [u32],
    /// Every major that the crate has bindings for. Any other is reported as unsupported.
    pub known_majors: &'static [u32],
    /// The only function that is called before the major is confirmed.
    pub version_symbol: &'static str,
    /// How to call `version_symbol` and read its answer.
    pub version_query: VersionQuery,
    /// Names a file that the library opens by bare name later on. It is loaded from the library's
    /// own folder, which the system would not search.
    pub companion: Option<fn(Version) -> String>,
    /// The copy that is linked into the program, if any.
    pub linked: Option<Linked>,
}

/// A statically linked library, which the system's loader cannot see.
#[derive(Clone, Copy, Debug)]
pub struct Linked {
    /// Its major version.
    pub major: u32,
    /// The symbol and address of each function that it has.
    pub functions: &'static [(&'static str, *const c_void)],
}

/// A [`Spec`], narrowed to the majors that one call asks for.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub spec: &'a Spec,
    pub majors: &'a [u32],
}

impl Wanted<'_> {
    pub fn accepts(self, major: u32) -> bool {
        self.majors.is_empty() || self.majors.contains(&major)
    }

    pub fn version_named_by(self, path: &Path) -> Option<Version> {
        self.spec.file.version_in(path.file_name()?.to_str()?)
    }

    /// Returns the names to give the system's loader, best first.
    pub fn bare_names(self) -> Vec<String> {
        match self.spec.file {
            FileName::Fixed(name) => vec![name.to_owned()],
            FileName::AnyOf(names) => names.iter().map(|&name| name.to_owned()).collect(),
            file => self
                .majors
                .iter()
                .filter_map(|&major| file.for_major(major))
                .collect(),
        }
    }

    /// Returns the names under which the process may have the library already, best first.
    pub fn loaded_names(self) -> Vec<String> {
        let FileName::AroundWithMinor(prefix, suffix) = self.spec.file else {
            return self.bare_names();
        };
        let names =
            |major| (0..100).map(move |minor| format!("{prefix}{major:02}{minor:02}{suffix}"));
        self.majors.iter().flat_map(names).collect()
    }

    pub fn wrong_major(self, found: u32) -> String {
        format!(
            "its major version is {found}, not {}",
            list_majors(self.majors)
        )
    }

    pub fn describe(self) -> String {
        let names = self.bare_names();
        if names.is_empty() {
            format!("{} {}", self.spec.title, list_majors(self.majors))
        } else {
            format!("{} ({})", self.spec.title, names.join(" or "))
        }
    }
}

pub(crate) fn list_majors(majors: &[u32]) -> String {
    let majors: Vec<_> = majors.iter().map(u32::to_string).collect();
    majors.join(" or ")
}
