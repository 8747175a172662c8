//! `cargo xtask api`: a listing of each library's features and public items.
//!
//! An item that a crate re-exports has its methods in the listing of the crate that defines it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::process::output_of;

/// Trait implementations that are left out. Nobody relies on them, and they would be a third of the
/// listing.
const UNLISTED_TRAITS: [&str; 3] = ["Freeze for", "UnsafeUnpin for", "StructuralPartialEq for"];
const STANDARD_MODULES: [&str; 3] = ["core", "alloc", "std"];

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a listing differs from the code.
    #[arg(long)]
    check: bool,
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    features: BTreeMap<String, Vec<String>>,
}

/// The part of rustdoc's JSON that tells which file each item is from.
#[derive(Deserialize)]
struct Sources {
    index: HashMap<u32, Item>,
}

#[derive(Deserialize)]
struct Item {
    span: Option<Span>,
}

#[derive(Deserialize)]
struct Span {
    filename: String,
}

fn cargo(root: &Path, arguments: &str) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root).args(arguments.split(' '));
    cargo
}

pub fn run(root: &Path, args: &Args) -> Result<()> {
    let workspace = output_of(&mut cargo(root, "metadata --no-deps --format-version=1"))?;
    let workspace: Workspace = serde_json::from_slice(&workspace)?;
    output_of(
        cargo(root, "doc --workspace --lib --all-features --no-deps")
            .env("RUSTDOC", root.join(".ci/rustdoc"))
            .env("RUSTDOCFLAGS", "-Z unstable-options --output-format=json"),
    )?;

    let folder = root.join("api");
    let mut differences = Vec::new();
    let mut stray: BTreeSet<_> = (fs::read_dir(&folder)?.flatten())
        .map(|entry| entry.path())
        .collect();
    for package in &workspace.packages {
        let source = package.manifest_path.with_file_name("src");
        if !source.starts_with(root.join("crates")) || !source.join("lib.rs").exists() {
            continue;
        }
        let json = format!("doc/{}.json", package.name.replace('-', "_"));
        let listing = listing(package, &workspace.target_directory.join(json))?;
        let path = folder.join(format!("{}.txt", package.name));
        stray.remove(&path);
        differences.extend(compare(
            &fs::read_to_string(&path).unwrap_or_default(),
            &listing,
        ));
        if !args.check {
            fs::write(&path, listing)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    differences.iter().for_each(|line| println!("{line}"));
    ensure!(stray.is_empty(), "these list no crate: {stray:?}");
    ensure!(
        !args.check || differences.is_empty(),
        "the public API has changed. If that is meant, and breaks nothing that the docs show, run `cargo xtask api`"
    );
    Ok(())
}

/// Returns one crate's listing. Generated bindings are left out, since `regen --check` covers them.
fn listing(package: &Package, json: &Path) -> Result<String> {
    let unreadable = || {
        format!(
            "cannot read {}; is public-api as new as this Rust?",
            json.display()
        )
    };
    let is_generated = |span: &Span| span.filename.contains("generated");
    let sources: Sources = serde_json::from_slice(&fs::read(json)?).with_context(unreadable)?;
    let api = public_api::Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .omit_auto_trait_impls(package.name.ends_with("-sys"))
        .build()
        .with_context(unreadable)?;
    let items = api.items().filter(|item| {
        let span = sources
            .index
            .get(&item.id().0)
            .and_then(|item| item.span.as_ref());
        !span.is_some_and(is_generated)
    });
    // Strip the standard library's module paths, since its private modules move between releases.
    let standard_path = regex::Regex::new(&format!(
        r"\b(?:{})(?:::[a-z_0-9]+)+::",
        STANDARD_MODULES.join("|")
    ))?;
    let items = items.map(|item| {
        standard_path
            .replace_all(&item.to_string(), "")
            .into_owned()
    });
    let items = items.filter(|item| !UNLISTED_TRAITS.iter().any(|name| item.contains(name)));
    let mut seen = BTreeSet::new();
    let items = items.filter(|item| seen.insert(item.clone()));
    let features = package
        .features
        .keys()
        .map(|name| format!("feature {name}"));
    Ok(features.chain(items).map(|line| line + "\n").collect())
}

/// Returns the lines that only `old` has, marked `-`, and then those that only `new` has, marked
/// `+`.
fn compare(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|text| text.lines().collect::<BTreeSet<_>>());
    let removed = old.difference(&new).map(|line| format!("- {line}"));
    removed
        .chain(new.difference(&old).map(|line| format!("+ {line}")))
        .collect()
}
