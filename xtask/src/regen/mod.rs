//! `cargo xtask regen`: turns the pinned headers into the sys crates' `generated/` folders.

mod api;
mod functions;
mod libraries;
mod output;
#[cfg(test)]
mod tests;
mod translate;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};

use crate::vendor;
use api::Api;
use libraries::{LIBRARIES, Library};
use output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a generated file is stale, missing or stray.
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    sources: vendor::Args,
}

pub fn run(root: &Path, args: &Args) -> Result<()> {
    vendor::run(root, &args.sources)?;
    let output = generate(root)?;
    if args.check {
        output.check(root)
    } else {
        output.write(root)
    }
}

fn generate(root: &Path) -> Result<Output> {
    let mut output = Output::default();
    let mut handles = BTreeMap::<_, BTreeSet<_>>::new();
    for library in LIBRARIES {
        let api = add_library(root, library, &mut output)
            .with_context(|| format!("cannot generate {} {}", library.sys_crate, library.module))?;
        handles
            .entry(library.sys_crate)
            .or_default()
            .extend(api.handles);
    }
    for (sys_crate, names) in handles {
        output.add(sys_crate, "handles.rs", types::handles(&names))?;
    }
    Ok(output)
}

fn add_library(root: &Path, library: &Library, output: &mut Output) -> Result<Api> {
    let api = Api::parse(&translate::to_rust(root, library)?)?;
    for (file, code) in [
        ("types.rs", types::module(&api, library)?),
        ("functions.rs", functions::module(&api, library)?),
    ] {
        output.add(
            library.sys_crate,
            &format!("{}/{file}", library.module),
            code,
        )?;
    }
    Ok(api)
}
