//! `gpu-rt compile`.

use std::path::{Path, PathBuf};

use gpu_rt::{BackendKind, CompileOptions, ErrorKind, Precompiled, WarpSize};

use crate::output::{Failure, Outcome, count, message_of, print, print_error, size};

#[derive(clap::Args)]
pub struct Args {
    /// The CUDA C++ source. Several files are compiled one by one, and cannot be used with --output
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// What to compile for, such as sm_90, compute_80, gfx90a, gfx942:xnack- or cpu. Repeat the
    /// option, or use commas
    #[arg(
        short,
        long = "target",
        value_name = "TARGET",
        required = true,
        value_delimiter = ','
    )]
    targets: Vec<String>,
    /// Write one file with every target, for Device::load_module. Without this, nothing is written
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Look for includes in this folder, after the source's own
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Define a macro, as 1 if it has no value
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Remove a macro, after all are defined
    #[arg(short = 'U', value_name = "NAME")]
    undefines: Vec<String>,
    /// Compile an instance of a kernel template, such as 'scale<float>'
    #[arg(long = "instantiate", value_name = "KERNEL")]
    instances: Vec<String>,
    /// The warp size that kernels see. The default is 32, or hardware for a source that includes a
    /// hip/ header
    #[arg(long, value_name = "32|hardware", value_parser = parse_warp_size)]
    warp_size: Option<WarpSize>,
    /// Pass one argument to one backend's compiler, as in cuda=--use_fast_math
    #[arg(long = "option", value_name = "BACKEND=OPTION", value_parser = parse_option)]
    options: Vec<(BackendKind, String)>,
}

fn parse_option(text: &str) -> Result<(BackendKind, String), String> {
    let (backend, option) = (text.split_once('=')).ok_or("write it like cuda=--use_fast_math")?;
    let backend = backend.parse().map_err(|error| message_of(&error))?;
    Ok((backend, option.to_owned()))
}

fn parse_warp_size(text: &str) -> Result<WarpSize, &'static str> {
    match text {
        "32" => Ok(WarpSize::Cuda),
        "hardware" => Ok(WarpSize::Hardware),
        _ => Err("use 32, or hardware, which is 64 on AMD's Instinct GPUs"),
    }
}

impl Args {
    fn compile_options(&self) -> CompileOptions {
        let mut options = CompileOptions::new();
        for define in &self.defines {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            options = options.define(name, value);
        }
        for (backend, option) in &self.options {
            options = options.option_for(*backend, option);
        }
        options = (self.warp_size.into_iter()).fold(options, CompileOptions::warp_size);
        options = (self.undefines.iter()).fold(options, CompileOptions::undefine);
        options = (self.include_dirs.iter()).fold(options, CompileOptions::include_dir);
        (self.instances.iter()).fold(options, CompileOptions::instantiate)
    }
}

pub fn run(args: &Args) -> Outcome {
    let files = args.files.len();
    if files > 1 && args.output.is_some() {
        let message = format!("an output holds one source, and {files} are given");
        return Err(Failure::WrongArguments(message));
    }
    let (options, mut failures) = (args.compile_options(), 0);
    for file in &args.files {
        match Precompiled::compile_file(file, &args.targets, &options) {
            Ok(precompiled) => save_and_list(file, &precompiled, args.output.as_deref())?,
            // Go on to the next file. Any other kind of error would be the same for every file.
            Err(error)
                if files > 1 && matches!(error.kind(), ErrorKind::Compile | ErrorKind::Io) =>
            {
                print_error(&format!("error: {}", message_of(&error)));
                failures += 1;
            }
            Err(error) => return Err(failure_of(error)),
        }
    }
    match failures {
        0 => Ok(()),
        _ => Err(Failure::Failed(format!(
            "{failures} of {files} files did not compile"
        ))),
    }
}

/// Converts an error, treating an invalid argument as a mistake on the command line.
fn failure_of(error: gpu_rt::Error) -> Failure {
    match error.kind() {
        ErrorKind::InvalidArgument => Failure::WrongArguments(message_of(&error)),
        _ => error.into(),
    }
}

/// Saves the output file if there is one, and prints the compiler's log and the kernels.
fn save_and_list(file: &Path, precompiled: &Precompiled, output: Option<&Path>) -> Outcome {
    let mut lines = Vec::new();
    for target in precompiled.targets() {
        let heading = format!("{} for {}", file.display(), target.name());
        if !target.log().trim().is_empty() {
            print_error(&format!("{heading}:\n{}", target.log()));
        }
        let kernels = count(target.signatures().count(), "kernel", "kernels");
        lines.push(format!("{heading}: {kernels}, by {}", target.compiler()));
        lines.extend(target.signatures().map(|kernel| format!("  {kernel}")));
    }
    // Save before printing the list, so that a closed pipe does not lose the file.
    if let Some(output) = output {
        precompiled.save(output).map_err(failure_of)?;
        let bytes = size(precompiled.as_bytes().len() as u64);
        lines.push(format!("wrote {} ({bytes})", output.display()));
    }
    print(&lines.join("\n"))
}
