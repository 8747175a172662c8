//! Judging one place that may hold an SDK.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;

use super::{Archive, Sdk};
use crate::file_name::dotted_version;
use crate::places::{Platform, names_in, under};
use crate::spec::list_majors;

pub struct Candidate {
    root: PathBuf,
    library_folders: Vec<PathBuf>,
    include_folders: Vec<PathBuf>,
}

pub struct Found {
    pub root: PathBuf,
    pub library: PathBuf,
    pub include: Option<PathBuf>,
    pub major: u32,
    pub symbols: BTreeSet<String>,
}

impl Candidate {
    pub fn at(root: PathBuf, platform: Platform<'_>) -> Self {
        let library_folders = if platform.is_windows {
            let folders = ["lib/x64", "lib", "Library/lib/x64", "Library/lib"];
            folders.map(|folder| under(&root, folder)).into()
        } else {
            platform.library_folders(&root)
        };
        let mut include_folders = vec![root.join("include"), under(&root, "Library/include")];
        include_folders.extend(
            platform
                .toolkit_targets(&root)
                .map(|target| target.join("include")),
        );
        Self {
            root,
            library_folders,
            include_folders,
        }
    }

    pub fn from_pkg_config(sdk: &Sdk) -> Result<Self, String> {
        // NVIDIA's packages put the version in the name: `cudart-13.0`.
        let versioned = |major| {
            (0..20)
                .rev()
                .map(move |minor| format!("{}-{major}.{minor}", sdk.name))
        };
        let names = [sdk.name.to_owned()]
            .into_iter()
            .chain(sdk.majors.iter().flat_map(versioned));
        let mut config = pkg_config::Config::new();
        config.cargo_metadata(false).env_metadata(true);
        for name in names {
            match config.probe(&name) {
                Ok(library) => return Ok(Self::listed(&name, library)),
                Err(pkg_config::Error::ProbeFailure { .. }) => config.env_metadata(false),
                Err(pkg_config::Error::CrossCompilation) => {
                    return Err("pkg-config: it is not set up for this target".into());
                }
                Err(_) => return Err("pkg-config: it cannot be run".into()),
            };
        }
        Err(format!(
            "pkg-config: no package {0} or {0}-MAJOR.MINOR",
            sdk.name
        ))
    }

    fn listed(name: &str, library: pkg_config::Library) -> Self {
        let inside = library.include_paths.first().or(library.link_paths.first());
        let mut root = inside.and_then(|folder| folder.parent());
        if let Some(targets) = root
            .and_then(Path::parent)
            .filter(|path| path.ends_with("targets"))
        {
            root = targets.parent();
        }
        Self {
            root: root.map_or_else(|| format!("pkg-config's {name}").into(), Path::to_owned),
            library_folders: library.link_paths,
            include_folders: library.include_paths,
        }
    }

    /// A refusal names this place, and the reason.
    pub fn examine(self, sdk: &Sdk, platform: Platform<'_>) -> Result<Found, String> {
        let refusal = |why| format!("{}: {why}", self.root.display());
        let header = self.header(sdk).map_err(refusal)?;
        let stated = header.as_ref().map(|(_, major)| *major);
        let (library, major) = if sdk.archive.is_some() || platform.is_windows {
            self.unversioned_library(sdk, platform, stated)
        } else {
            self.shared_library(sdk, stated)
        }
        .map_err(refusal)?;
        if !sdk.majors.contains(&major) {
            return Err(refusal(format!(
                "its major version is {major}, not {}",
                list_majors(sdk.majors)
            )));
        }
        let symbols = sdk
            .archive
            .map(|archive| symbols_in(&library, archive, major));
        Ok(Found {
            symbols: symbols.transpose().map_err(refusal)?.unwrap_or_default(),
            root: self.root,
            library,
            include: header.map(|(folder, _)| folder),
            major,
        })
    }

    /// The include folder, and the major that its header states.
    fn header(&self, sdk: &Sdk) -> Result<Option<(PathBuf, u32)>, String> {
        let mut folders = self.include_folders.iter();
        let Some(folder) = folders.find(|folder| folder.join(sdk.header).is_file()) else {
            return Ok(None);
        };
        let text = fs::read(folder.join(sdk.header))
            .map_err(|cause| format!("{}: {cause}", sdk.header))?;
        let (name, per_major) = sdk.version_macro;
        let version = String::from_utf8_lossy(&text).lines().find_map(|line| {
            let mut words = line.split_whitespace();
            ((words.next()?, words.next()?) == ("#define", name)).then_some(())?;
            words
                .next()?
                .trim_end_matches('U')
                .parse::<u32>()
                .ok()?
                .checked_div(per_major)
        });
        let major = version.ok_or_else(|| format!("{} does not define {name}", sdk.header))?;
        Ok(Some((folder.clone(), major)))
    }

    /// The library of the headers' major, or with no headers the best one.
    fn shared_library(&self, sdk: &Sdk, stated: Option<u32>) -> Result<(PathBuf, u32), String> {
        let base = format!("lib{}.so", sdk.name);
        let mut files = Vec::new();
        for folder in &self.library_folders {
            for name in names_in(folder, |name| name.starts_with(&base)) {
                let version = dotted_version(&base, &name);
                let file = folder.join(name);
                files.extend(
                    version
                        .filter(|_| file.is_file())
                        .map(|version| (file, version.major)),
                );
            }
        }
        let rank = |major| {
            sdk.majors
                .iter()
                .position(|known| *known == major)
                .unwrap_or(usize::MAX)
        };
        let best =
            (files.into_iter()).min_by_key(|(_, major)| (Some(*major) != stated, rank(*major)));
        match (best, stated) {
            (None, _) => Err(format!("no {base}.MAJOR")),
            (Some((_, major)), Some(stated)) if major != stated => Err(format!(
                "its headers are of {stated}, but its library is of {major}"
            )),
            (Some(best), _) => Ok(best),
        }
    }

    fn unversioned_library(
        &self,
        sdk: &Sdk,
        platform: Platform<'_>,
        stated: Option<u32>,
    ) -> Result<(PathBuf, u32), String> {
        let name = sdk.archive.map_or(sdk.name, |archive| archive.name);
        let name = match platform.is_windows {
            true => format!("{name}.lib"),
            false => format!("lib{name}.a"),
        };
        let mut files = self.library_folders.iter().map(|folder| folder.join(&name));
        let file = files
            .find(|file| file.is_file())
            .ok_or_else(|| format!("no {name}"))?;
        let major =
            stated.ok_or_else(|| format!("no {} to tell the version of {name}", sdk.header))?;
        Ok((file, major))
    }
}

fn symbols_in(file: &Path, archive: Archive, major: u32) -> Result<BTreeSet<String>, String> {
    let read = || -> Result<BTreeSet<String>, Box<dyn std::error::Error>> {
        let contents = fs::read(file)?;
        let index = ArchiveFile::parse(&*contents)?
            .symbols()?
            .ok_or("it has no index")?;
        index
            .map(|symbol| Ok(String::from_utf8_lossy(symbol?.name()).into_owned()))
            .collect()
    };
    let symbols = read().map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
    if !(archive.can_be)(major, &symbols) {
        return Err(format!(
            "its headers are of {major}, but its static library is not"
        ));
    }
    Ok(symbols)
}
