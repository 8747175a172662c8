//! Finding an SDK at build time, for the build scripts of the sys crates' feature `link`.
//!
//! The order is: the vendor's variables, pkg-config, standard installations, the active conda or
//! pip environment, and `/usr`. The first folder with a library of a supported major wins.

mod candidate;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::Vendor;
use crate::places::{self, Place, Platform};
use crate::spec::list_majors;
use candidate::{Candidate, Found};

/// How to find and recognise the development files of one library.
#[derive(Clone, Copy, Debug)]
pub struct Sdk {
    /// What errors call it: `"the CUDA runtime"`.
    pub title: &'static str,
    /// Where its vendor installs it.
    pub vendor: &'static Vendor,
    /// The name that the linker and pkg-config know: `"cudart"`.
    pub name: &'static str,
    /// The majors that have bindings, best first.
    pub majors: &'static [u32],
    /// The header that states the version.
    pub header: &'static str,
    /// The macro in that header, and what to divide its value by to get the major.
    pub version_macro: (&'static str, u32),
    /// The static library to link in place of the shared one.
    pub archive: Option<Archive>,
}

/// A static library.
#[derive(Clone, Copy, Debug)]
pub struct Archive {
    /// The name that the linker knows: `"cudart_static"`.
    pub name: &'static str,
    /// Whether one with these symbols can be of this major. Its file name does not tell.
    pub can_be: fn(u32, &BTreeSet<String>) -> bool,
    /// The system libraries that it needs on Linux.
    pub needs: &'static [&'static str],
}

/// What [`Sdk::link`] settled on.
#[derive(Debug)]
pub struct Linkage {
    /// The major whose functions the crate declares.
    pub major: u32,
    /// What the static library defines. Empty for a shared one.
    pub symbols: BTreeSet<String>,
}

impl Sdk {
    /// Prints the instructions that make cargo link the library.
    ///
    /// It sets the cfg `linked_major`, and the `links` metadata `major`, `root`, `lib` and, where
    /// there are headers, `include`. With no SDK it settles on the best major, and sets the cfg
    /// `no_sdk` for [`require_sdk!`](crate::require_sdk).
    ///
    /// # Errors
    ///
    /// If this is no build script, or `OUT_DIR` cannot be written.
    pub fn link(&self) -> io::Result<Linkage> {
        let arch = cargo_variable("CARGO_CFG_TARGET_ARCH")?;
        let platform = Platform {
            is_windows: cargo_variable("CARGO_CFG_TARGET_OS")? == "windows",
            arch: &arch,
        };
        for variable in self.vendor.variables.iter().chain(&places::ENVIRONMENTS) {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        let linkage = match self.search(platform) {
            Ok(found) => self.emit(found, platform),
            Err(tried) => self.defer_failure(&tried)?,
        };
        println!("cargo::rustc-cfg=linked_major=\"{}\"", linkage.major);
        println!("cargo::metadata=major={}", linkage.major);
        Ok(linkage)
    }

    /// A failure gives one line for each place.
    fn search(&self, platform: Platform<'_>) -> Result<Found, Vec<String>> {
        let mut tried = Vec::new();
        let mut is_named_by_user = true;
        let mut places = places::in_order(self.vendor, None);
        places.push(Place::Root("/usr".into()));
        for place in places {
            let candidate = match place {
                Place::Root(root) => Ok(Candidate::at(root, platform)),
                Place::System => {
                    let unset = self
                        .vendor
                        .variables
                        .iter()
                        .filter(|name| places::entries(name).is_empty());
                    tried.extend(unset.map(|name| format!("{name}: not set")));
                    is_named_by_user = false;
                    Candidate::from_pkg_config(self)
                }
                Place::Relative(variable, path) if variable != places::OVERRIDE => Err(format!(
                    "{variable}: `{}` is not an absolute path",
                    path.display()
                )),
                _ => continue,
            };
            match candidate.and_then(|candidate| candidate.examine(self, platform)) {
                Ok(found) => return Ok(found),
                Err(why) => {
                    if is_named_by_user {
                        println!("cargo::warning=passing over {why}");
                    }
                    tried.push(why);
                }
            }
        }
        Err(tried)
    }

    fn emit(&self, found: Found, platform: Platform<'_>) -> Linkage {
        let folder = found.library.parent().unwrap_or(&found.root).display();
        println!("cargo::rustc-link-search=native={folder}");
        if let Some(archive) = self.archive {
            println!("cargo::rustc-link-lib=static={}", archive.name);
            for name in archive.needs.iter().filter(|_| !platform.is_windows) {
                println!("cargo::rustc-link-lib=dylib={name}");
            }
        } else if platform.is_windows {
            println!("cargo::rustc-link-lib=dylib={}", self.name);
        } else {
            // The versioned name exists in wheels too, and cannot lead to another major.
            let file = found.library.file_name().unwrap_or_default().display();
            println!("cargo::rustc-link-lib=dylib:+verbatim={file}");
            // This reaches only the sys crate's own examples and tests.
            println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
        }

        println!("cargo::rerun-if-changed={}", found.library.display());
        println!("cargo::metadata=root={}", found.root.display());
        println!("cargo::metadata=lib={folder}");
        if let Some(include) = &found.include {
            println!(
                "cargo::rerun-if-changed={}",
                include.join(self.header).display()
            );
            println!("cargo::metadata=include={}", include.display());
        }
        Linkage {
            major: found.major,
            symbols: found.symbols,
        }
    }

    fn defer_failure(&self, tried: &[String]) -> io::Result<Linkage> {
        let message = format!(
            "cannot find {} {} to link{}. Tried:\n  {}\nSet {} to the root of its SDK.",
            self.title,
            list_majors(self.majors),
            if self.archive.is_some() {
                " statically"
            } else {
                ""
            },
            tried.join("\n  "),
            self.vendor.variables.join(" or "),
        );
        let out = PathBuf::from(cargo_variable("OUT_DIR")?);
        fs::write(out.join("no_sdk.s"), assembler_error(&message))?;
        println!("cargo::rustc-cfg=no_sdk");
        println!(
            "cargo::warning=no SDK with {} was found: this can be checked and documented, not built",
            self.title
        );
        // A file that never exists makes every build search again.
        println!(
            "cargo::rerun-if-changed={}",
            Path::new(&out).join("absent").display()
        );
        Ok(Linkage {
            major: self.majors.first().copied().unwrap_or_default(),
            symbols: BTreeSet::new(),
        })
    }
}

/// The assembler shows the text as it stands, escapes included, so nothing may need one.
fn assembler_error(message: &str) -> String {
    format!(
        ".error \"{}\"\n",
        message.replace('\\', "/").replace('"', "'")
    )
}

fn cargo_variable(name: &str) -> io::Result<String> {
    env::var(name).map_err(|cause| io::Error::other(format!("{name}: {cause}")))
}
