//! `cargo xtask mutants`: checks that the model test and the interleaving test catch ordering bugs.
//!
//! A *mutant* is a small edit that removes one wait or lock from gpu-rt. All mutants go into one
//! copy of the workspace, which is built once. An environment variable turns on one at a time.

mod list;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::cargo;
use crate::process::in_parallel;
use list::{GPU_WAITS, LOCKS, Mutant, WAITS};

const VARIABLE: &str = "GPU_RT_MUTANT";
const COPIED: [&str; 7] = [
    "Cargo.toml",
    "Cargo.lock",
    "bench",
    "crates",
    "examples",
    "tests",
    "xtask",
];
/// How many mutants are tested at once. The model test mostly sleeps, so this may exceed the cores.
const SIDE_BY_SIDE: usize = 4;

fn copy_workspace(root: &Path, copy: &Path) -> Result<()> {
    for entry in COPIED.iter().flat_map(|name| WalkDir::new(root.join(name))) {
        let entry = entry?;
        let target = copy.join(entry.path().strip_prefix(root)?);
        match entry.file_type().is_dir() {
            true => fs::create_dir_all(target)?,
            false => drop(fs::copy(entry.path(), target)?),
        }
    }
    // A different version lets the copy share the build folder, without cargo mistaking its outputs
    // for the real workspace's.
    let manifest = fs::read_to_string(copy.join("Cargo.toml"))?;
    let version = format!("\nversion = \"{}", env!("CARGO_PKG_VERSION"));
    ensure!(manifest.contains(&version), "the workspace has no version");
    let manifest = manifest.replacen(&version, &format!("{version}+mutants"), 1);
    Ok(fs::write(copy.join("Cargo.toml"), manifest)?)
}

/// Returns the source `text` with the mutant's replacement in it.
fn mutated(text: &str, mutant: &Mutant) -> Result<String> {
    let Mutant {
        name, file, code, ..
    } = mutant;
    let count = text.matches(code).count();
    ensure!(
        count == 1,
        "{file} has {code:?} {count} times; bring the mutant up to date"
    );
    let is_chosen = format!("std::env::var({VARIABLE:?}).is_ok_and(|name| name == {name:?})");
    let replacement = mutant.replacement.replace("REMOVED", &is_chosen);
    Ok(text.replace(code, &replacement.replace("CODE", code)))
}

/// Returns the command that builds and runs the interleaving tests, which need flags of their own.
fn interleavings(workspace: &Path, folder: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command
        .current_dir(workspace)
        .env("RUSTFLAGS", "--cfg gpu_rt_shuttle")
        .args(["test", "-p", "gpu-rt", "--lib", "--no-default-features"])
        .args([&format!("{folder}/shuttle"), "interleavings"]);
    command
}

/// Runs a test with `mutant` turned on. Returns how it failed, or `None` if it passed.
fn failure_of(mut command: Command, mutant: &str) -> Result<Option<String>> {
    command
        .env(VARIABLE, mutant)
        .env("GPU_RT_TEST_OPERATIONS", "300000")
        .env("RUST_BACKTRACE", "0");
    let output = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let after = |start: &str, end| Some(printed.split_once(start)?.1.split_once(end)?.0);
    let found = after("the model, after ", ':').zip(after("shrunk from ", ':'));
    let how = found.map(|(late, small)| format!("after {late}, and shrunk from {small}"));
    let how = how.or_else(|| Some(format!("by a crash, {}", after("signal: ", '\n')?)));
    let how = how.or_else(|| Some(format!("in {}", after("failures:\n    ", '\n')?)));
    Ok((!output.status.success()).then(|| how.unwrap_or_else(|| output.status.to_string())))
}

pub fn run(root: &Path) -> Result<()> {
    let copy = tempfile::tempdir()?;
    copy_workspace(root, copy.path()).context("cannot copy the workspace")?;
    for mutant in WAITS.iter().chain(GPU_WAITS).chain(LOCKS) {
        let path = copy.path().join("crates/gpu-rt/src").join(mutant.file);
        fs::write(&path, mutated(&fs::read_to_string(&path)?, mutant)?)?;
    }
    let folder = format!("--target-dir={}", root.join("target").display());
    let built = cargo::build(copy.path(), &["--quiet", &folder], &[("--test", "model")])?;
    let model = |cases| {
        let mut command = Command::new(&built[0]);
        command.arg(cases);
        command
    };
    let interleavings = || interleavings(copy.path(), &folder);
    let tests: [(&(dyn Fn() -> Command + Sync), _); 3] = [
        (&|| model("lazy::programs"), GPU_WAITS),
        (&|| model("cpu::programs"), WAITS),
        (&interleavings, LOCKS),
    ];

    let mut survivors = Vec::new();
    for (test, mutants) in tests {
        let failure = failure_of(test(), "")?;
        ensure!(failure.is_none(), "{:?} fails with nothing removed", test());
        for batch in mutants.chunks(SIDE_BY_SIDE) {
            let failures = in_parallel(batch, |mutant| failure_of(test(), mutant.name))?;
            for (Mutant { name, .. }, failure) in batch.iter().zip(failures) {
                match failure {
                    Some(how) => println!("{name}: its removal was caught {how}"),
                    None => survivors.push(name),
                }
            }
        }
    }
    ensure!(
        survivors.is_empty(),
        "no test noticed the removal of {survivors:#?}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mutant_fits_the_source() {
        for mutant in WAITS.iter().chain(GPU_WAITS).chain(LOCKS) {
            let path = crate::workspace_root().join("crates/gpu-rt/src");
            let text = fs::read_to_string(path.join(mutant.file)).unwrap();
            assert!(mutated(&text, mutant).unwrap().contains(mutant.name));
        }
    }
}
