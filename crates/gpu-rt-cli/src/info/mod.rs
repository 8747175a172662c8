//! `gpu-rt info`.

mod collect;
mod report;
mod text;

use crate::output::{Failure, Outcome, print};

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object, whose keys every later release keeps
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let report = collect::report();
    print(&match args.json {
        true => serde_json::to_string_pretty(&report)?,
        false => text::lines(&report).join("\n"),
    })?;
    match &report.unusable()[..] {
        [] => Ok(()),
        parts => Err(Failure::Failed(format!("unusable: {}", parts.join(", ")))),
    }
}
