//! Which of the dialect's headers declares a name.
//!
//! nvcc and hipRTC include some headers unasked, and host headers include device ones. So a source
//! uses names whose header it does not name.

use std::collections::HashMap;
use std::sync::LazyLock;

/// Headers that only add overloads to the prelude's functions. A call that compiles without one
/// means the same with it.
pub(crate) const EXTENSIONS: [&str; 2] = ["gpu_rt/core/promotions.h", "gpu_rt/hip/atomics.h"];

/// Returns each header and name of `declared.txt`, which a test keeps current. A name that
/// needs no header has `prelude`.
fn rows() -> impl Iterator<Item = (&'static str, impl Iterator<Item = &'static str>)> {
    let lines = include_str!("declared.txt").lines().skip(1);
    lines
        .filter_map(|line| line.split_once(' '))
        .map(|(header, names)| (header, names.split(' ')))
}

static HEADERS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let rows = rows().filter(|(header, _)| !EXTENSIONS.contains(header));
    rows.flat_map(|(header, names)| names.map(move |name| (name, header)))
        .collect()
});

/// Returns the header of a name such as `std::numeric_limits::max`, which may also be in one of
/// these namespaces.
pub(crate) fn find(path: &[&str], used_namespaces: &[String]) -> Option<&'static str> {
    let prefixes = [String::new()]
        .into_iter()
        .chain(used_namespaces.iter().map(|used| format!("{used}::")));
    prefixes.into_iter().find_map(|mut name| {
        for part in path {
            name += part;
            if let Some(header) = HEADERS.get(&name[..]) {
                return Some(*header);
            }
            name += "::";
        }
        HEADERS.get(&name[..]).copied()
    })
}

pub(crate) fn is_namespace(name: &str) -> bool {
    HEADERS.contains_key(&format!("{name}::")[..])
}

/// Returns the [`EXTENSIONS`] that overload a name which passes the test.
pub(crate) fn extensions(is_used: impl Fn(&str) -> bool) -> impl Iterator<Item = &'static str> {
    let rows = rows().filter(|(header, _)| EXTENSIONS.contains(header));
    rows.filter_map(move |(header, mut names)| names.any(&is_used).then_some(header))
}

/// Returns whether a name is that of a vector type, such as `float4`.
pub(crate) fn is_vector_type(name: &str) -> bool {
    let scalar = name
        .strip_suffix(['1', '2', '3', '4'])
        .map(|scalar| scalar.trim_start_matches('u'));
    matches!(
        scalar,
        Some("char" | "short" | "int" | "long" | "longlong" | "float" | "double")
    )
}
