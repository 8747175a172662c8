//! Choosing which headers a unit needs, from those that it included and the names that it uses.

use std::collections::HashSet;

use super::catalog::{self, KNOWN, Provider};
use super::declared;
use super::headers::Target;
use super::include_graph::Libraries;
use crate::unit::Need;
use crate::{Unit, text};

const VECTOR_OPERATORS: &str = "gpu_rt/hip/operators.h";
/// The toolkit's headers that nvcc includes unasked, and NVRTC does not have built in.
const IMPLICIT_IN_TOOLKIT: [&str; 2] = ["driver_types.h", "cuda_device_runtime_api.h"];
/// The starts of names that a compiler has built in.
const BUILT_IN: [&str; 8] = [
    "__builtin",
    "__is_",
    "__has_",
    "__func__",
    "__FUNC",
    "__PRETTY",
    "__assert",
    "gpu_rt_",
];
/// The starts of the names that the toolkit declares outside a namespace.
const TOOLKIT_NAMES: [&str; 9] = ["__", "cu", "CU", "nv", "NV", "npp", "Npp", "nccl", "make_"];

/// Returns the start of a header's name, such as `cub` for `cub/cub.cuh`.
pub(super) fn library_of(header: &str) -> &str {
    // Where ours is the only version of a header, it is noted by the name of our file.
    let header = match header.strip_prefix("gpu_rt/") {
        Some("cub/hipcub.h") => "hipcub",
        Some(path) if path.starts_with("cub/") || path.starts_with("thrust/") => path,
        _ => header,
    };
    header.split(['/', '.']).next().unwrap_or_default()
}

pub(super) struct Choice<'a> {
    /// The headers to include, in order.
    pub(super) chosen: Vec<&'a str>,
    /// The headers to include before those, if the system has them.
    pub(super) optional: Vec<&'a str>,
    /// The included headers that were left out, if the code has names that we do not know.
    pub(super) unavailable: Vec<String>,
}

pub(super) fn choose<'a>(unit: &'a Unit, libraries: &Libraries<'_>) -> Choice<'a> {
    let names = unit.library_names.iter();
    let names = Vec::from_iter(names.map(|(name, need)| (Vec::from_iter(name.split("::")), *need)));
    let is_ours = |name: &&str| KNOWN.contains_key(name) || catalog::file(name).is_some();
    let (mut chosen, others): (Vec<_>, Vec<_>) =
        unit.noted.iter().map(String::as_str).partition(is_ours);
    chosen.retain(|header| {
        may_serve(unit, header, "")
            || names
                .iter()
                .any(|(path, _)| may_serve(unit, header, path[0]))
    });

    let mut unknown = Vec::new();
    for (path, need) in names.iter().filter(|(_, need)| *need > Need::Overloads) {
        match declared::find(path, &unit.used_namespaces) {
            Some(header) => add_implicit(header, path[0], &mut chosen, libraries),
            None if *need == Need::Certain
                && !BUILT_IN.iter().any(|start| path[0].starts_with(start)) =>
            {
                unknown.push(&path[..])
            }
            None => {}
        }
    }

    let mut optional = Vec::new();
    match libraries.target {
        _ if unknown.is_empty() => {}
        Target::Cpu(_) => {
            optional.extend(
                others
                    .iter()
                    .filter(|name| catalog::is_plain_name(name) && !catalog::is_vendors_name(name)),
            );
        }
        Target::Cuda(_) => chosen.extend(from_toolkit(unit, &others, &unknown, libraries)),
        Target::Hip => {}
    }

    // These come last, since they give way to the system's overloads.
    declared::extensions(|name| unit.library_names.contains_key(name))
        .for_each(|header| chosen.push(header));
    let is_vector = |name: &String| declared::is_vector_type(name.trim_start_matches("make_"));
    if !unit.has_vector_operators && unit.library_names.keys().any(is_vector) {
        chosen.push(VECTOR_OPERATORS);
    }
    let mut seen = HashSet::new();
    chosen.retain(|name| seen.insert(*name));
    let left_out = others
        .iter()
        .filter(|name| !unknown.is_empty() && !seen.contains(*name));
    Choice {
        unavailable: left_out.map(|name| name.to_string()).collect(),
        chosen,
        optional,
    }
}

/// Returns whether a header may declare a name that starts with this word. A library that has a
/// namespace, such as Thrust, serves only code that names the namespace.
fn may_serve(unit: &Unit, header: &str, first: &str) -> bool {
    let library = library_of(header);
    !has_namespace(header)
        || first == library
        || (unit.used_namespaces.iter()).any(|used| used.split("::").next() == Some(library))
}

fn has_namespace(header: &str) -> bool {
    header != "cuda.h" && declared::is_namespace(library_of(header))
}

/// Adds the header that declares a name which starts with the word `first`.
fn add_implicit(header: &str, first: &str, chosen: &mut Vec<&str>, libraries: &Libraries<'_>) {
    // The prelude is no header.
    let Some((&header, known)) = KNOWN.get_key_value(header) else {
        return;
    };
    let is_toolkits = |other: &&str| library_of(other) == first && libraries.ours(other).is_none();
    match (known.provider, libraries.ours(header)) {
        // The system spreads the names over the headers of the row.
        (Provider::System, None) => chosen.extend(&known.row),
        // Our part of a library might clash with the toolkit's other parts.
        (Provider::Toolkit(_), Some(_)) if chosen.iter().any(is_toolkits) => {}
        _ => chosen.push(header),
    }
}

/// Returns the toolkit's headers that have these names. Most of the toolkit does not go through
/// NVRTC, so each name takes only the smallest included header that has it.
fn from_toolkit<'a>(
    unit: &Unit,
    included: &[&'a str],
    names: &[&[&str]],
    libraries: &Libraries<'_>,
) -> Vec<&'a str> {
    // A short name is more likely a local one that the front end took for a library's.
    let may_declare = |header: &str, path: &[&str]| match path {
        [name] if has_namespace(header) => name.len() > 3 && may_serve(unit, header, name),
        [name] => {
            TOOLKIT_NAMES.iter().any(|start| name.starts_with(start)) && !name.ends_with("__")
        }
        _ => may_serve(unit, header, path[0]),
    };
    let candidates = included.iter().copied().chain(IMPLICIT_IN_TOOLKIT);
    let candidates = candidates.filter(|header| names.iter().any(|path| may_declare(header, path)));
    let graph_of = |header: &str| {
        libraries.graph([header], |name| name == header || !KNOWN.contains_key(name))
    };
    let mut graphs = Vec::from_iter(candidates.map(|header| (header, graph_of(header).toolkit)));
    graphs.sort_by_key(|(_, files)| files.len());
    let smallest = |path: &&[&str]| {
        let last = path[path.len() - 1];
        let has_name = |code: &String| {
            text::has_word(code, last) && text::has_word(&text::code_alone(code), last)
        };
        let mut serving = graphs
            .iter()
            .filter(|(header, _)| may_declare(header, path));
        serving
            .find(|(_, files)| files.values().any(has_name))
            .map(|(header, _)| *header)
    };
    names.iter().filter_map(smallest).collect()
}
