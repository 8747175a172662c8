//! An imaginary vendor's library: these bindings suit major versions 3 and 2. Major 1 is known, as
//! if it had other bindings.

use std::path::{Path, PathBuf};

use gpu_rt_loader::{FileName, LoadError, Spec, Table, Vendor, VersionQuery};

static SYMBOLS: [&str; 2] = ["fakeDouble", "fakeNewer"];

const SPEC: Spec = Spec {
    title: "the fake runtime",
    vendor: &Vendor {
        variables: &["FAKE_HOME"],
        installations: &[],
        wheels: &["fake/runtime", "fake/compiler", "fake_for_*"],
        packages: None,
    },
    file: FileName::Dotted("libfake.so"),
    majors: &[3, 2],
    known_majors: &[3, 2, 1],
    version_symbol: "fakeVersion",
    version_query: VersionQuery::Packed {
        per_major: 1000,
        per_minor: 10,
    },
    companion: None,
    linked: None,
};

pub type Loaded = Result<Table<2>, LoadError>;

pub const STUB: &str = "int fakeVersion(int *version) { return 34; }";

/// C source of a working library, which lacks `fakeNewer`.
pub fn release(major: u32, minor: u32) -> String {
    format!(
        "int fakeVersion(int *version) {{ *version = {major} * 1000 + {minor} * 10; return 0; }}
         int fakeDouble(int x) {{ return 2 * x; }}"
    )
}

pub fn load() -> Loaded {
    search(None, None)
}

pub fn search(major: Option<u32>, near: Option<&Path>) -> Loaded {
    // SAFETY: every `fakeVersion` in these tests takes one `int *`.
    unsafe { Table::search(&SPEC, &SYMBOLS, major, near) }
}

pub fn locate(near: Option<&Path>) -> Option<PathBuf> {
    // SAFETY: as in `search`.
    unsafe { Table::<0>::locate(&SPEC, 3, near) }
}

pub fn load_from(path: impl AsRef<Path>) -> Loaded {
    // SAFETY: as in `search`.
    unsafe { Table::open(&SPEC, &SYMBOLS, path.as_ref()) }
}

pub fn load_installed(installations: &'static [&'static str]) -> Loaded {
    let vendor = Box::leak(Box::new(Vendor {
        installations,
        ..*SPEC.vendor
    }));
    // SAFETY: as in `search`.
    unsafe { Table::search(&Spec { vendor, ..SPEC }, &SYMBOLS, None, None) }
}

#[track_caller]
pub fn version(loaded: Loaded) -> String {
    loaded.unwrap().version().to_string()
}
