//! Asks pkg-config where an SDK is.

use std::path::Path;

use pkg_config::{Config, Error, Library};

use super::Sdk;
use super::candidate::Candidate;

/// Returns every package of the library, newest first, or why there is none.
pub fn known_to_pkg_config(sdk: &Sdk) -> Result<Vec<Candidate>, String> {
    // NVIDIA's packages put the version in the name: `cudart-13.0`.
    let mut names = vec![sdk.name.to_owned()];
    for major in sdk.majors {
        names.extend(
            (0..20)
                .rev()
                .map(|minor| format!("{}-{major}.{minor}", sdk.name)),
        );
    }
    let mut config = Config::new();
    config.cargo_metadata(false);
    let mut candidates = Vec::new();
    for (index, name) in names.iter().enumerate() {
        match config.env_metadata(index == 0).probe(name) {
            Ok(library) => candidates.push(candidate(name, library)),
            Err(Error::ProbeFailure { .. }) => {}
            Err(Error::CrossCompilation) => {
                return Err("pkg-config: it is not set up for this target".into());
            }
            Err(_) => return Err("pkg-config: it cannot be run".into()),
        }
    }
    if candidates.is_empty() {
        return Err(format!(
            "pkg-config: no package {0} or {0}-MAJOR.MINOR",
            sdk.name
        ));
    }
    Ok(candidates)
}

/// Converts a package to a candidate. The root is the parent of its include or library folder, or
/// the toolkit's root if that folder is under CUDA's `targets/`.
fn candidate(name: &str, library: Library) -> Candidate {
    let inside = library.include_paths.first().or(library.link_paths.first());
    let mut root = inside.and_then(|folder| folder.parent());
    if let Some(targets) = root.and_then(Path::parent)
        && targets.ends_with("targets")
    {
        root = targets.parent();
    }
    Candidate {
        root: root.map_or_else(|| format!("pkg-config's {name}").into(), Path::to_owned),
        library_folders: library.link_paths,
        include_folders: library.include_paths,
    }
}
