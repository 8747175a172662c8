//! The files that including a library's header may read, found without preprocessing.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::catalog::{self, KNOWN, Provider};
use super::headers::Target;

/// Headers and all that they may include, whatever `#if` says.
#[derive(Default)]
pub(super) struct IncludeGraph {
    /// The name and text of each header for which our version is used.
    pub(super) ours: BTreeMap<String, &'static str>,
    /// The path and text of each of the toolkit's headers.
    pub(super) toolkit: BTreeMap<PathBuf, String>,
}

/// Decides whose version of each header is used.
pub(super) struct Libraries<'a> {
    pub(super) target: Target<'a>,
    /// The folders of the toolkit's headers, in order.
    pub(super) toolkit: Vec<PathBuf>,
}

impl Libraries<'_> {
    pub(super) fn in_toolkit(&self, name: &str) -> Option<PathBuf> {
        self.toolkit
            .iter()
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())
    }

    /// Returns our version of a header, unless the system's or the toolkit's is to be used.
    pub(super) fn ours(&self, name: &str) -> Option<&'static str> {
        let Some(known) = KNOWN.get(name) else {
            let backends = match (self.target, name.strip_prefix("gpu_rt/cpu/")) {
                (Target::Cpu(files), Some(name)) => files.iter().find(|file| file.0 == name),
                _ => None,
            };
            return backends.map(|file| file.1).or_else(|| catalog::file(name));
        };
        let is_elsewhere = match known.provider {
            Provider::Nobody => false,
            Provider::System => matches!(self.target, Target::Cpu(_)),
            Provider::Toolkit(needs) => needs
                .iter()
                .chain([&name])
                .all(|name| self.in_toolkit(name).is_some()),
        };
        (!is_elsewhere).then_some(&known.text)
    }

    /// Follows includes from these headers, but not into those that `is_followed` rejects.
    pub(super) fn graph<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
        is_followed: impl Fn(&str) -> bool,
    ) -> IncludeGraph {
        let mut graph = IncludeGraph::default();
        // Each name comes with the folder of the toolkit's header that includes it, if one does.
        let mut wanted = Vec::from_iter(
            names
                .into_iter()
                .map(|name| (name.to_owned(), None::<PathBuf>)),
        );
        let mut seen = BTreeSet::new();
        while let Some((name, beside)) = wanted.pop() {
            let sibling = beside
                .as_ref()
                .map(|folder| folder.join(&name))
                .filter(|path| !name.contains('/') && path.is_file());
            if !is_followed(&name) || sibling.is_none() && !seen.insert(name.clone()) {
                continue;
            }
            if let Some(text) = self.ours(&name) {
                wanted.extend(included_by(text).map(|name| (name, None)));
                graph.ours.insert(name, text);
            } else if let Some(path) = sibling
                .or_else(|| self.in_toolkit(&name))
                .or_else(|| beside.as_ref()?.join(&name).canonicalize().ok())
                && let Entry::Vacant(entry) = graph.toolkit.entry(path)
            {
                let text = String::from_utf8_lossy(&std::fs::read(entry.key()).unwrap_or_default())
                    .into_owned();
                wanted.extend(
                    included_by(&text).map(|name| (name, entry.key().parent().map(Into::into))),
                );
                entry.insert(text);
            }
        }
        graph
    }
}

pub(super) fn included_by(text: &str) -> impl Iterator<Item = String> {
    text.match_indices('#').filter_map(|(at, _)| {
        let operand = text[at + 1..]
            .trim_start_matches(' ')
            .strip_prefix("include")?
            .trim_start_matches(' ');
        Some(
            operand
                .strip_prefix(['<', '"'])?
                .split(['>', '"', '\n'])
                .next()?
                .to_owned(),
        )
    })
}
