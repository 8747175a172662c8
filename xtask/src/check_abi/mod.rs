//! `cargo xtask check-abi`: checks the committed bindings against the vendors' headers.
//!
//! The check is independent of bindgen. rustc computes sizes, offsets and values from the committed
//! Rust, and clang computes them from the headers, and also compares the types.

mod c_types;
mod declarations;
mod exports;
mod facts;
mod probe;
mod report;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::bindings::Bindings;
use crate::libraries::{LIBRARIES, Library};
use crate::process;
use crate::unit::{MAIN_TARGET, Unit};
use crate::vendor::{self, NewPins};
use declarations::Declarations;
use facts::Survey;
use report::Report;

const TARGETS: [&str; 3] = [
    MAIN_TARGET,
    "aarch64-unknown-linux-gnu",
    "x86_64-pc-windows-msvc",
];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A target to check. May be repeated.
    #[arg(long, value_name = "TRIPLE", value_parser = TARGETS, default_values = TARGETS)]
    target: Vec<String>,
    /// A folder to search, at any depth, for real libraries whose exports to compare. May be
    /// repeated [default: target/vendor-libraries].
    #[arg(long, value_name = "DIR")]
    libraries: Vec<PathBuf>,
    #[command(flatten)]
    pub sources: vendor::Args,
}

pub fn run(root: &Path, args: &Args) -> Result<()> {
    for target in &args.target {
        probe::require_rust_target(target)?;
    }
    let mut folders = args.libraries.clone();
    for folder in &folders {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    }
    if folders.is_empty() {
        folders.push(root.join("target/vendor-libraries"));
    }
    vendor::run(root, &args.sources, NewPins::Refuse)?;

    let reports = process::in_parallel(LIBRARIES, |library| {
        check(root, library, &args.target, &folders)
            .with_context(|| format!("cannot check {library}"))
    })?;
    let mut count = 0;
    for (library, report) in LIBRARIES.iter().zip(reports) {
        println!("{library}");
        for line in report.lines {
            println!("  {line}");
        }
        for mismatch in &report.mismatches {
            println!("  MISMATCH {mismatch}");
        }
        count += report.mismatches.len();
    }
    ensure!(
        count == 0,
        "the bindings differ from the headers in {count} places"
    );
    println!(
        "the bindings match the headers on {}",
        args.target.join(", ")
    );
    Ok(())
}

/// Checks one library on each target, and compares its symbols with the exports of the real
/// libraries under `folders`.
fn check(
    root: &Path,
    library: &Library,
    targets: &[String],
    folders: &[PathBuf],
) -> Result<Report> {
    let unit = Unit::new(root, library);
    let bindings = Bindings::read(root, library)?;
    let declarations = Declarations::read(&unit)?;
    let survey = Survey::new(&bindings, &declarations);

    let mut report = Report::default();
    let counts = survey.items.iter();
    let counts = counts.map(|(kind, items)| format!("{} {}", items.len(), kind.plural()));
    report.lines.push(counts.collect::<Vec<_>>().join(", "));
    (report.mismatches).extend(survey.mismatches.iter().map(ToString::to_string));
    for target in targets {
        let mismatches = probe::judge(&Unit { target, ..unit }, &survey.facts)
            .with_context(|| format!("on {target}"))?;
        let (all, agreed) = (survey.facts.len(), survey.facts.len() - mismatches.len());
        report
            .lines
            .push(format!("{target}: {agreed} of {all} facts agree"));
        (report.mismatches).extend(
            mismatches
                .iter()
                .map(|found| format!("{found} on {target}")),
        );
    }
    report
        .lines
        .extend(exports::describe(library, &bindings, folders)?);
    Ok(report)
}
