//! `cargo xtask doubles`: builds the mock libraries of `tests/doubles/` against the vendors'
//! headers. Tests load these "doubles" in place of the real libraries.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::Object;
use regex::Regex;
use walkdir::WalkDir;

use crate::process::{in_parallel, output_of};
use crate::{pins, vendor};

/// The code that calls the HIP runtime, and the code that calls hipRTC.
const HIP_CALLERS: [&str; 2] = ["crates/gpu-rt-hal/src", "crates/gpu-rt-compiler/src"];

/// The releases whose headers the doubles include.
const RELEASES: [&str; 5] = ["cuda-13", "hip-6", "hip-7", "nccl-2", "rccl-7"];

pub fn run(root: &Path, args: &vendor::Args) -> Result<()> {
    vendor::only(root, args, &RELEASES)?;
    let out = root.join("target/doubles");
    let called = called_by_hip_backend(root)?;
    in_parallel(&[6, 7], |&major| build_hip(root, &out, major, &called))?;

    in_parallel(&[build_cudla, build_nccl], |build| build(root, &out))?;

    let listing: String = called.iter().flat_map(|name| [name, "\n"]).collect();
    fs::write(out.join("hip-calls.txt"), listing)?;
    fs::copy(root.join("tests/doubles/hip/run"), out.join("run-hip"))?;
    println!("wrote {}", out.display());
    Ok(())
}

fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|own| own == extension) {
            files.push(path);
        }
    }
    Ok(files)
}

/// Returns the C functions that the HIP backend calls. Its source spells out each one: as a method,
/// in `call!`, or on a line of its own in `program_calls!`.
fn called_by_hip_backend(root: &Path) -> Result<BTreeSet<String>> {
    let call = Regex::new(r"(?m)(?:\.|\| |^ +)(hip(?:rtc)?[A-Z]\w*)(?:\(|\)\(|,$)")?;
    let mut called = BTreeSet::new();
    for folder in HIP_CALLERS {
        let before = called.len();
        for file in files_in(&root.join(folder), "rs")? {
            let text = fs::read_to_string(file)?;
            called.extend(call.captures_iter(&text).map(|found| found[1].to_owned()));
        }
        ensure!(called.len() > before, "{folder} calls no HIP function");
    }
    Ok(called)
}

/// Returns a g++ command that runs in the folder of the mock `double`, with the headers of these
/// pinned releases.
fn compiler(root: &Path, double: &str, releases: &[&str]) -> Command {
    let mut command = Command::new("g++");
    command.current_dir(root.join("tests/doubles").join(double));
    command.args(["-std=c++17", "-O1", "-Wall", "-Wextra", "-Werror", "-s"]);
    for release in releases {
        command.arg("-isystem");
        command.arg(pins::vendored_folder(root, release));
    }
    command
}

/// Builds a shared library. The sources form one translation unit, so that the vendors' headers are
/// parsed once.
fn build_library(mut compiler: Command, sources: &[PathBuf], library: &Path) -> Result<()> {
    let name = library.file_name().context("a library has a name")?;
    compiler.args(["-shared", "-fPIC", "-Wl,-Bsymbolic-functions"]);
    compiler.arg(format!("-Wl,-soname,{}", name.display()));
    for source in sources {
        compiler.arg("-include").arg(source);
    }
    output_of(compiler.args(["-xc++", "/dev/null", "-o"]).arg(library)).map(drop)
}

fn new_folder(out: &Path, name: &str) -> Result<PathBuf> {
    let folder = out.join(name);
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// Builds the mock cuDLA, and the mock CUDA on which its hybrid mode runs where there is no GPU.
fn build_cudla(root: &Path, out: &Path) -> Result<()> {
    let compiler = || compiler(root, "cuda", &["cuda-13"]);
    let (cudla, cuda) = (new_folder(out, "cudla")?, new_folder(out, "cuda")?);
    let sources = files_in(&root.join("tests/doubles/cudla"), "cpp")?;
    build_library(compiler(), &sources, &cudla.join("libcudla.so.1"))?;

    let (driver, runtime) = (cuda.join("libcuda.so.1"), cuda.join("libcudart.so.13"));
    build_library(compiler(), &["driver.cpp".into()], &driver)?;
    let mut over_driver = compiler();
    over_driver.arg("-Wl,--no-as-needed").arg(driver);
    build_library(over_driver, &["runtime.cpp".into()], &runtime)
}

/// Builds the mock NCCL and RCCL, and a mock CUDA that has three GPUs.
fn build_nccl(root: &Path, out: &Path) -> Result<()> {
    let folder = new_folder(out, "nccl")?;
    let compiler = || compiler(root, "nccl", &["cuda-13", "nccl-2"]);
    let driver = folder.join("libcuda.so.1");
    build_library(compiler(), &["gpus.cpp".into()], &driver)?;
    for (source, name) in [
        ("../cuda/runtime.cpp", "libcudart.so.13"),
        ("calls.cpp", "libnccl.so.2"),
    ] {
        let mut over_driver = compiler();
        over_driver.args(["-Wl,-rpath,$ORIGIN", "-Wl,--no-as-needed"]);
        over_driver.arg(&driver);
        build_library(over_driver, &[source.into()], &folder.join(name))?;
    }
    build_rccl(root, &[], &folder.join("rccl-initialisers.so"))
}

fn build_rccl(root: &Path, needed: &[&Path], library: &Path) -> Result<()> {
    let mut compiler = compiler(root, "nccl", &["rccl-7"]);
    compiler.arg("-idirafter").arg(root.join("headers/system"));
    compiler.args(["-Wl,-rpath,$ORIGIN", "-Wl,--no-as-needed"]);
    compiler.args(needed);
    build_library(compiler, &["rccl.cpp".into()], library)
}

/// Builds the mock HIP runtime, hipRTC, RCCL and hipcc of one ROCm major version. Fails if the
/// runtime and hipRTC lack a function in `called`.
fn build_hip(root: &Path, out: &Path, major: u32, called: &BTreeSet<String>) -> Result<()> {
    let folder = new_folder(out, &format!("hip{major}"))?;
    let empty_libraries = tempfile::tempdir()?;
    // The mock HIP runs on NVIDIA's libraries. Linking to empty libraries of the same names makes
    // it load the real ones at run time, without needing them to build.
    let needing = |libraries: &[&str]| -> Result<Command> {
        let mut command = compiler(root, "hip", &[&format!("hip-{major}"), "cuda-13"]);
        command.args(["-D__HIP_PLATFORM_AMD__", "-Wl,--no-as-needed"]);
        for name in libraries {
            let empty = empty_libraries.path().join(name);
            build_library(compiler(root, "hip", &[]), &[], &empty)?;
            command.arg(empty);
        }
        Ok(command)
    };

    let [runtime, hiprtc] =
        ["libamdhip64", "libhiprtc"].map(|name| folder.join(format!("{name}.so.{major}")));
    let mut missing = called.clone();
    for (library, part, needed) in [
        (
            &runtime,
            "runtime",
            &["libcudart.so.13", "libcuda.so.1"][..],
        ),
        (&hiprtc, "compiler", &["libnvrtc.so.13"]),
    ] {
        let sources = files_in(&root.join("tests/doubles/hip").join(part), "cpp")?;
        build_library(needing(needed)?, &sources, library)?;
        for export in object::File::parse(&*fs::read(library)?)?.exports()? {
            missing.remove(&*String::from_utf8_lossy(export.name()));
        }
    }
    ensure!(
        missing.is_empty(),
        "the backend calls {missing:?}, which the double of ROCm {major} lacks"
    );

    let nccl = empty_libraries.path().join("libnccl.so.2");
    build_library(compiler(root, "hip", &[]), &[], &nccl)?;
    build_rccl(root, &[&runtime, &nccl], &folder.join("librccl.so.1"))?;

    let mut hipcc = needing(&[])?;
    hipcc.args(["hipcc.cpp", "-Wl,--allow-shlib-undefined,-rpath,$ORIGIN"]);
    output_of(hipcc.arg(hiprtc).arg("-o").arg(folder.join("hipcc"))).map(drop)
}
