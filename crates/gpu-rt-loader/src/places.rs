//! The places to search, in order.

use std::cmp::Reverse;
use std::env::{self, consts::ARCH};
use std::fs;
use std::path::{Path, PathBuf};

use crate::{Vendor, os};

pub(crate) const OVERRIDE: &str = "GPU_RT_LIBRARY_PATH";

#[derive(PartialEq)]
pub(crate) enum Place {
    /// A folder or file that the user or the caller named.
    Named(PathBuf),
    /// A folder that may well not exist.
    Guess(PathBuf),
    /// An installation, whose libraries are in one of [`library_folders`].
    Root(PathBuf),
    /// A relative path in this variable.
    Relative(&'static str, PathBuf),
    Process,
    System,
}

pub(crate) fn in_order(vendor: &Vendor, near: Option<&Path>) -> Vec<Place> {
    let mut places = Vec::new();
    places.extend(from_variable(OVERRIDE, Place::Named));
    if let Some(near) = near.filter(|near| near.is_absolute()) {
        places.push(Place::Named(near.to_owned()));
        places.extend(neighbouring_wheels(vendor, near).map(Place::Guess));
    }
    places.push(Place::Process);
    for variable in vendor.variables {
        places.extend(from_variable(variable, Place::Root));
    }

    places.push(Place::System);
    // The system stops at its first match, even a broken one, so its folders are also listed here.
    let system = entries(os::SEARCH_VARIABLE)
        .into_iter()
        .chain(os::system_folders());
    places.extend(
        system
            .filter(|folder| folder.is_absolute())
            .map(Place::Guess),
    );

    let installations = vendor
        .installations
        .iter()
        .flat_map(|root| expand(Path::new(root)));
    places.extend(
        installations
            .filter(|root| root.is_absolute())
            .map(Place::Root),
    );

    for variable in ["CONDA_PREFIX", "VIRTUAL_ENV"] {
        places.extend(from_variable(variable, Place::Root));
        for root in entries(variable).iter().filter(|root| root.is_absolute()) {
            for python in expand(&root.join("lib/python3*")) {
                places
                    .extend(wheel_folders(vendor, &python.join("site-packages")).map(Place::Guess));
            }
        }
    }
    places
}

pub(crate) fn library_folders(root: &Path) -> Vec<PathBuf> {
    if cfg!(windows) {
        ["bin", r"bin\x64", r"Library\bin"]
            .map(|folder| root.join(folder))
            .into()
    } else {
        let debian = format!("lib/{ARCH}-linux-gnu");
        ["lib64", "lib", &debian]
            .map(|folder| root.join(folder))
            .into()
    }
}

/// The entries of a path list, empty ones included.
pub(crate) fn entries(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).filter(|list| !list.is_empty());
    list.map_or_else(Vec::new, |list| env::split_paths(&list).collect())
}

fn from_variable(
    variable: &'static str,
    place: fn(PathBuf) -> Place,
) -> impl Iterator<Item = Place> {
    let paths = entries(variable)
        .into_iter()
        .filter(|path| !path.as_os_str().is_empty());
    paths.map(move |path| {
        if path.is_absolute() {
            place(path)
        } else {
            Place::Relative(variable, path)
        }
    })
}

fn wheel_folders(vendor: &Vendor, site_packages: &Path) -> impl Iterator<Item = PathBuf> {
    vendor
        .wheel_folders
        .iter()
        .map(|folder| site_packages.join(folder))
}

/// CUDA 12's wheels give each library a folder of its own, so "near" covers them all.
fn neighbouring_wheels(vendor: &Vendor, near: &Path) -> impl Iterator<Item = PathBuf> {
    let own = vendor
        .wheel_folders
        .iter()
        .find(|folder| near.ends_with(folder));
    let site_packages = own.and_then(|own| near.ancestors().nth(Path::new(own).iter().count()));
    site_packages
        .into_iter()
        .flat_map(|site_packages| wheel_folders(vendor, site_packages))
}

/// Expands a final `*`, highest version first.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    let prefix = pattern
        .file_name()
        .and_then(|name| name.to_str()?.strip_suffix('*'));
    let (Some(parent), Some(prefix)) = (pattern.parent(), prefix) else {
        return vec![pattern.to_owned()];
    };
    let mut names = names_in(parent, |name| name.starts_with(prefix));
    names.sort_by_cached_key(|name| Reverse(numbers_in(name)));
    names.iter().map(|name| parent.join(name)).collect()
}

fn numbers_in(name: &str) -> Vec<u32> {
    name.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}

/// The names in `folder` that `keep` accepts, sorted. An unreadable folder has none.
pub(crate) fn names_in(folder: &Path, keep: impl Fn(&str) -> bool) -> Vec<String> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map_while(Result::ok);
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| keep(name)).collect();
    names.sort();
    names
}
