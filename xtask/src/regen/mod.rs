//! `cargo xtask regen`: turns the pinned headers into the sys crates' `generated/` folders.

mod api;
mod changes;
mod functions;
mod macros;
mod naming;
mod output;
#[cfg(test)]
mod tests;
mod translate;
mod types;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::bindings::Bindings;
use crate::check_abi;
use crate::libraries::{LIBRARIES, Library};
use crate::unit::Unit;
use crate::vendor::{self, NewPins};
use api::Api;
use output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a generated file is stale, missing or stray.
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    check_abi: check_abi::Args,
}

pub fn run(root: &Path, args: &Args) -> Result<()> {
    let new_pins = match args.check {
        true => NewPins::Refuse,
        false => NewPins::Lock,
    };
    vendor::run(root, &args.check_abi.sources, new_pins)?;
    translate::require_libclang()?;
    let output = generate(root, LIBRARIES)?;
    if args.check {
        return output.check(root);
    }

    let read = |library| Bindings::read(root, library);
    let old: Vec<_> = LIBRARIES.iter().map(read).collect();
    output.write(root)?;
    for (library, old) in LIBRARIES.iter().zip(old) {
        let new = read(library)?;
        match old.map(|old| changes::between(&old, &new)) {
            Ok(lines) if lines.is_empty() => println!("{library}: the ABI is unchanged"),
            Ok(lines) => println!("{library}:\n  {}", lines.join("\n  ")),
            Err(cause) => println!("{library}: nothing to compare with: {cause:#}"),
        }
    }
    check_abi::run(root, &args.check_abi)
}

/// Generates every file of the bindings in memory.
pub fn generate(root: &Path, libraries: &[Library]) -> Result<Output> {
    let mut output = Output::default();
    let mut handles = BTreeMap::<_, BTreeMap<_, _>>::new();
    for library in libraries {
        let api = add_library(root, library, &mut output)
            .with_context(|| format!("cannot generate {library}"))?;
        let shared = handles.entry(library.sys_crate).or_default();
        for (name, inner) in api.handles {
            let first = shared.entry(name.clone()).or_insert(inner.clone());
            ensure!(*first == inner, "{library} has another kind of {name}");
        }
    }
    for (sys_crate, handles) in handles {
        output.add(sys_crate, "handles.rs", types::handles(&handles)?)?;
    }
    Ok(output)
}

/// Adds one library's module to `output`. Returns its declarations, from which the caller collects
/// the handle types that a crate's modules share.
fn add_library(root: &Path, library: &Library, output: &mut Output) -> Result<Api> {
    let unit = Unit::new(root, library);
    let bindings = naming::name_nested_types(&translate::to_rust(&unit)?)?;
    let mut api = Api::parse(&bindings, library.untyped_handles)?;
    if let Some(unit) = unit.per_thread() {
        let per_thread = Api::parse(&translate::to_rust(&unit)?, &[])?;
        api.functions.extend(per_thread.functions);
    }
    (api.functions).retain(|name, _| name.starts_with(library.function_prefix));
    macros::add(&mut api, &unit.macros()?)?;

    let mut files = vec![
        ("types.rs", types::module(&api, library)?),
        ("symbols.rs", functions::symbols(&api)),
        ("methods.rs", functions::methods(&api, library)?),
    ];
    if library.is_linkable {
        files.push(("externs.rs", functions::externs(&api)));
    }
    for (file, code) in files {
        let file = format!("{}/{file}", library.module);
        output.add(library.sys_crate, &file, code)?;
    }
    Ok(api)
}
