//! Builds programs with cargo, and finds the files that it wrote.

use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// A cargo target: the flag for its kind, such as `--test`, and its name.
pub type Program = (&'static str, &'static str);

/// The parts of one of cargo's JSON messages that tell where a program is.
#[derive(Deserialize)]
struct Message {
    target: Option<Target>,
    executable: Option<PathBuf>,
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

/// Builds `programs`, and returns their paths in the same order.
pub fn build(workspace: &Path, options: &[&str], programs: &[Program]) -> Result<Vec<PathBuf>> {
    let output = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .current_dir(workspace)
        .args([
            "build",
            "--workspace",
            "--message-format=json-render-diagnostics",
        ])
        .args(options)
        .args(programs.iter().flat_map(|&(kind, name)| [kind, name]))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "the build failed");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let messages: Vec<Message> = messages
        .collect::<Result<_, _>>()
        .context("cannot read cargo's messages")?;
    let path_of = |&(_, name): &Program| {
        let is_named = |message: &&Message| message.target.as_ref().is_some_and(|t| t.name == name);
        let mut named = messages.iter().rev().filter(is_named);
        let shared_library = |message: &Message| {
            let is_shared = |file: &&PathBuf| {
                file.extension()
                    .is_some_and(|ending| ending == DLL_EXTENSION)
            };
            message.filenames.iter().find(is_shared).cloned()
        };
        (named.find_map(|message| {
            message
                .executable
                .clone()
                .or_else(|| shared_library(message))
        }))
        .with_context(|| format!("cargo did not build {name}"))
    };
    programs.iter().map(path_of).collect()
}
