//! The dialect's header files, and the standard and vendor header names that they stand in for.
//!
//! `build.rs` embeds every file under `include/`. A header is included as `<gpu_rt/PATH>`, which no
//! user's header shadows. Each `names.txt` is a table, with rows of the form
//!
//! ```text
//! provider | names that a source may include | what our version of them includes
//! ```
//!
//! The [`Provider`] says when the real header is used instead of ours.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The path under `include/` and the text of each file.
pub(crate) static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/dialect.rs"));

/// Returns the text of the header that is included as `name`, which starts with `gpu_rt/`.
pub(crate) fn file(name: &str) -> Option<&'static str> {
    let path = name.strip_prefix("gpu_rt/")?;
    FILES.iter().find(|file| file.0 == path).map(|file| file.1)
}

/// Returns whether a header or an identifier is named like one of NVIDIA's or AMD's.
pub(crate) fn is_vendors_name(name: &str) -> bool {
    let starts = "cuda CUDA CU_ cub cudnn cufft curand cusolver cusparse cupti cuComplex crt/ nccl npp nv thrust hip HIP roc rccl";
    let is_driver_call = name
        .strip_prefix("cu")
        .is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let follows = |start: &str| {
        name.strip_prefix(start)
            .is_some_and(|rest| start != "cub" || rest.is_empty() || rest.starts_with(['/', 'l']))
    };
    is_driver_call || starts.split(' ').any(follows)
}

/// Returns whether a header's name can go between `<` and `>`, and stays inside the include folders.
pub(crate) fn is_plain_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_./-+".contains(c);
    name.chars().all(is_plain) && !name.contains("..") && !name.starts_with('/')
}

/// Files that show that the toolkit has CCCL, the CUDA C++ core libraries.
pub(crate) const CCCL: &[&str] = &["nv/target", "cuda/std/type_traits"];

/// Where the real version of a header may be found. If it is found, ours is not used.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Provider {
    /// `ours`: nowhere.
    Nobody,
    /// `system`: the system's standard library, which only the CPU's compiler has.
    System,
    /// `toolkit`, `crt` or `cccl`: CUDA's toolkit, if it also has the listed files, which the real
    /// header needs. Some of the toolkit's packages lack them.
    Toolkit(&'static [&'static str]),
}

/// A header name for which the dialect has a version of its own.
pub(crate) struct KnownHeader {
    pub(crate) provider: Provider,
    /// The text of our version, which only includes other headers.
    pub(crate) text: String,
    /// All of the names in its row.
    pub(crate) row: Vec<&'static str>,
}

pub(crate) static KNOWN: LazyLock<BTreeMap<&str, KnownHeader>> = LazyLock::new(|| {
    let tables = FILES.iter().filter(|(path, _)| path.ends_with("names.txt"));
    let rows = tables.flat_map(|(_, table)| table.lines());
    let mut known = BTreeMap::new();
    for row in rows.filter(|row| !row.is_empty() && !row.starts_with('#')) {
        let [provider, names, included] = Vec::from_iter(row.split('|'))[..] else {
            unreachable!("{row:?} lacks a column");
        };
        let provider = match provider.trim() {
            "ours" => Provider::Nobody,
            "system" => Provider::System,
            "toolkit" => Provider::Toolkit(&[]),
            "crt" => Provider::Toolkit(&["crt/host_defines.h"]),
            "cccl" => Provider::Toolkit(CCCL),
            other => unreachable!("{other:?} is not a provider"),
        };
        for name in names.split_whitespace() {
            let lines = included.split_whitespace();
            let text = lines.flat_map(|name| ["#include <", name, ">\n"]).collect();
            let row = names.split_whitespace().collect();
            known.insert(
                name,
                KnownHeader {
                    provider,
                    text,
                    row,
                },
            );
        }
    }
    known
});
