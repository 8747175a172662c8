//! The macros of the system's headers, which a source's conditions may test.

use std::collections::HashMap;
use std::path::PathBuf;

use super::headers::Target;
use super::include_graph::Libraries;
use crate::files::Stamps;
use crate::text;

/// What is known about some of the system's headers.
#[derive(Default)]
pub struct SystemMacros {
    /// For each header that exists, the `#define` and `#undef` lines that certainly apply.
    pub(crate) directives: HashMap<String, String>,
    /// The other macros that the headers may define, each with a file that has a definition.
    pub(crate) uncertain: HashMap<String, PathBuf>,
    /// The files that were read.
    pub(crate) files: Stamps,
}

impl SystemMacros {
    /// Finds the names in the installed C headers, for a compiler that does not read those itself.
    /// Only the host's compiler could tell which of the definitions apply.
    pub(crate) fn scan(headers: &[&str]) -> Self {
        let multiarch = format!("/usr/include/{}-linux-gnu", std::env::consts::ARCH);
        let folders = ["/usr/local/include", &multiarch, "/usr/include"];
        let libraries = Libraries {
            target: Target::Cpu(&[]),
            toolkit: folders.map(PathBuf::from).into(),
        };
        // `cerrno` has the macros of `errno.h`.
        let in_c = |name: &str| match name.strip_prefix('c') {
            Some(stem) if !name.contains(['.', '/']) && name != "complex" => format!("{stem}.h"),
            _ => name.to_owned(),
        };
        let names = Vec::from_iter(headers.iter().map(|name| in_c(name)));
        // Most of the C++ library's headers include these.
        let has_cpp = headers.iter().any(|name| !name.contains('.'));
        let implied = ["errno.h", "pthread.h", "stdio.h", "stdlib.h"].into_iter();
        let names = (names.iter().map(String::as_str)).chain(implied.filter(|_| has_cpp));
        let graph = libraries.graph(names, |_| true);
        let uncertain = graph.toolkit.iter().flat_map(|(path, text)| {
            constants_in(text).map(|name| (name.to_owned(), path.clone()))
        });
        let found = (headers.iter()).filter(|name| libraries.in_toolkit(name).is_some());
        Self {
            directives: found.map(|&name| (name.into(), String::new())).collect(),
            uncertain: uncertain.collect(),
            files: Stamps::of(graph.toolkit.into_keys()),
        }
    }
}

/// Returns the macros without parameters. A source tests the others, such as `MAX`, to learn if it
/// can call them, and device code cannot.
fn constants_in(header: &str) -> impl Iterator<Item = &str> {
    header.lines().filter_map(|line| {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        let operand = directive.strip_prefix("define")?.trim_start();
        let end = operand.find(|c| !text::is_word(c));
        let (name, rest) = operand.split_at(end.unwrap_or(operand.len()));
        (!rest.starts_with('(')).then_some(name)
    })
}
