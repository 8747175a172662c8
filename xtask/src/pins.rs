//! `headers/pins.toml`: which packages the headers come from, and their checksums.

use std::fmt;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pins {
    package: Vec<Package>,
}

/// One pinned package. The file's own comment explains the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub release: String,
    pub name: String,
    pub version: String,
    pub registry: Registry,
    pub sha256: String,
    pub include: String,
    pub headers: Vec<String>,
    pub headers_sha256: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Registry {
    Pip { platform: String },
    Apt { suite: String },
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

pub fn read(root: &Path) -> Result<Vec<Package>> {
    let path = root.join("headers/pins.toml");
    let text =
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let pins: Pins =
        toml::from_str(&text).with_context(|| format!("{} is not valid", path.display()))?;
    for package in &pins.package {
        for name in package.headers.iter().chain([&package.release]) {
            let mut parts = Path::new(name).components();
            ensure!(
                parts.all(|part| matches!(part, Component::Normal(_))),
                "{package} names `{name}`, which is not a plain relative path"
            );
        }
    }
    Ok(pins.package)
}

/// The folder that holds a release's headers once they are vendored.
pub fn vendored_folder(root: &Path, release: &str) -> PathBuf {
    root.join("headers/vendor").join(release)
}
