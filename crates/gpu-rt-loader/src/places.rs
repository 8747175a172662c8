//! Lists the places to search for a library, in the [crate's order](crate#search-order).

use std::cmp::Reverse;
use std::env::{self, consts::ARCH};
use std::fs;
use std::path::{Path, PathBuf};

use crate::{Vendor, os};

pub(crate) const OVERRIDE: &str = "GPU_RT_LIBRARY_PATH";
pub(crate) const ENVIRONMENTS: [&str; 2] = ["CONDA_PREFIX", "VIRTUAL_ENV"];

#[derive(PartialEq)]
pub(crate) enum Place {
    /// A folder or file that the user or the caller named.
    Named(PathBuf),
    /// A folder that may well not exist.
    Guess(PathBuf),
    /// An installation, whose libraries are in one of [`Platform::library_folders`].
    Root(PathBuf),
    /// A relative path in the named environment variable. It is reported, and not searched.
    Relative(&'static str, PathBuf),
    /// The libraries that are linked into the program or already loaded.
    Process,
    /// The search that the system's loader makes for a bare file name.
    System,
}

/// Returns every place to search, in order. `near` is the caller's extra folder.
pub(crate) fn in_order(vendor: &Vendor, near: Option<&Path>) -> impl Iterator<Item = Place> {
    let mut places = Vec::new();
    places.extend(from_variable(OVERRIDE, Place::Named));
    places.push(Place::Process);
    if let Some(near) = near.filter(|near| near.is_absolute()) {
        places.push(Place::Named(near.to_owned()));
        places.extend(neighbouring_wheels(vendor, near));
    }
    for variable in vendor.variables {
        places.extend(from_variable(variable, Place::Root));
    }
    places.push(Place::System);
    // Listing the rest reads many folders, and most searches end before them.
    (places.into_iter()).chain(std::iter::once(vendor).flat_map(last_resorts))
}

fn last_resorts(vendor: &Vendor) -> Vec<Place> {
    let mut places = Vec::new();
    // The system stops at its first match, even a broken one, so its folders are also listed here.
    let system = entries(os::SEARCH_VARIABLE)
        .into_iter()
        .chain(os::system_folders());
    places.extend(
        system
            .filter(|folder| folder.is_absolute())
            .map(Place::Guess),
    );

    let programs = env::var_os("ProgramFiles").map_or_else(PathBuf::new, PathBuf::from);
    let installations = (vendor.installations.iter()).flat_map(|root| expand(&programs.join(root)));
    places.extend(
        installations
            .filter(|root| root.is_absolute())
            .map(Place::Root),
    );

    for variable in ENVIRONMENTS {
        places.extend(from_variable(variable, Place::Root));
        for root in entries(variable).iter().filter(|root| root.is_absolute()) {
            places.extend(wheels_in_environment(vendor, root));
        }
    }
    // Containers often put an environment on `PATH` and never activate it.
    if let Some(root) = python_root() {
        places.extend(wheels_in_environment(vendor, &root));
    }
    places
}

/// The system that a library is built for. In a build script, this is the target and not the host.
#[derive(Clone, Copy)]
pub(crate) struct Platform<'a> {
    pub is_windows: bool,
    pub arch: &'a str,
}

impl Platform<'_> {
    pub const HOST: Self = Self {
        is_windows: cfg!(windows),
        arch: ARCH,
    };

    /// Returns the folders in which an installation at `root` may keep its shared libraries.
    pub fn library_folders(self, root: &Path) -> Vec<PathBuf> {
        if self.is_windows {
            let folders = [
                "bin",
                "bin/x64",
                "bin/x86_64",
                "Library/bin",
                "Library/bin/x64",
            ];
            return folders.map(|folder| under(root, folder)).into();
        }
        let mut folders: Vec<_> = self
            .toolkit_targets(root)
            .map(|target| target.join("lib"))
            .collect();
        let debian = format!("lib/{}-linux-gnu", self.arch);
        folders.extend([&debian, "lib64", "lib"].map(|folder| root.join(folder)));
        folders
    }

    /// Returns a CUDA toolkit's folders for this architecture. NVIDIA calls Arm servers `sbsa`.
    pub fn toolkit_targets(self, root: &Path) -> impl Iterator<Item = PathBuf> {
        let names = [self.arch]
            .into_iter()
            .chain((self.arch == "aarch64").then_some("sbsa"));
        names.map(move |name| root.join(format!("targets/{name}-linux")))
    }
}

/// Joins with the system's own separator, since Windows' loader asks for backslashes.
pub(crate) fn under(root: &Path, relative: &str) -> PathBuf {
    let mut path = root.to_owned();
    path.extend(relative.split('/'));
    path
}

/// Returns the entries of a path-list variable, empty ones included.
pub(crate) fn entries(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).filter(|list| !list.is_empty());
    list.map_or_else(Vec::new, |list| env::split_paths(&list).collect())
}

/// Makes a `place` of each absolute entry of a path-list variable, and a [`Place::Relative`] of
/// each relative one.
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

/// Returns the installation prefix of the first Python on `PATH`.
fn python_root() -> Option<PathBuf> {
    let program = if cfg!(windows) {
        "python.exe"
    } else {
        "python3"
    };
    let mut folders = entries("PATH").into_iter();
    let folder = folders.find(|folder| folder.is_absolute() && folder.join(program).is_file())?;
    if cfg!(windows) && !folder.ends_with("Scripts") {
        return Some(folder);
    }
    folder.parent().map(Path::to_owned)
}

/// Returns the vendor's pip wheels that are installed in the Python environment at `root`.
fn wheels_in_environment(vendor: &Vendor, root: &Path) -> Vec<Place> {
    let pythons = expand(&under(
        root,
        if cfg!(windows) { "Lib" } else { "lib/python3*" },
    ));
    let folders = pythons.iter().map(|python| python.join("site-packages"));
    folders.flat_map(|folder| wheels(vendor, &folder)).collect()
}

fn wheels(vendor: &Vendor, site_packages: &Path) -> Vec<Place> {
    let roots = vendor
        .wheels
        .iter()
        .flat_map(|wheel| expand(&under(site_packages, wheel)));
    roots
        .filter(|root| root.is_dir())
        .map(Place::Root)
        .collect()
}

/// Returns the vendor's wheels beside the one that holds `near`. CUDA 12 has a wheel per library.
fn neighbouring_wheels(vendor: &Vendor, near: &Path) -> Vec<Place> {
    let site_packages = near.ancestors().find_map(|root| {
        let wheel = vendor.wheels.iter().find(|wheel| root.ends_with(wheel))?;
        root.ancestors().nth(wheel.split('/').count())
    });
    site_packages.map_or_else(Vec::new, |folder| wheels(vendor, folder))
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

/// Returns the names in `folder` that `keep` accepts, sorted. An unreadable folder has none.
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
