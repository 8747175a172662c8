//! Times clean release builds: one small program written for gpu-rt and for cudarc, and the `edges`
//! example, which is the README's first command.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::measure::{Unit, compare, repeat, report, verify};

const GPU_RT: &str = r#"
fn main() -> gpu_rt::Result<()> {
    let device = gpu_rt::Device::any()?;
    let (stream, module) = (device.stream()?, device.compile(SOURCE)?);
    let increment = module.kernel::<(*mut u32, u32)>("increment")?;
    let mut values = stream.upload(&[1, 2, 3])?;
    unsafe { stream.launch(&increment, gpu_rt::Launch::over(3), (&mut values, 3))? };
    println!("{:?}", stream.download(&values)?);
    Ok(())
}"#;

const CUDARC: &str = r#"
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let (stream, module) = (context.new_stream()?, context.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?);
    let increment = module.load_function("increment")?;
    let mut values = stream.clone_htod(&[1_u32, 2, 3])?;
    unsafe { stream.launch_builder(&increment).arg(&mut values).arg(&3_u32).launch(LaunchConfig::for_num_elems(3))? };
    println!("{:?}", stream.clone_dtoh(&values)?);
    Ok(())
}"#;

pub fn run() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    if !root.join("Cargo.lock").is_file() || Command::new("cargo").arg("-V").output().is_err() {
        println!("skipped: it needs cargo, and the repository that this was built in");
        return Ok(());
    }
    let path = format!("path = {:?}", root.join("crates/gpu-rt"));
    let cuda = format!(r#"gpu-rt = {{ {path}, default-features = false, features = ["cuda"] }}"#);
    let cuda = project(&root, &cuda, GPU_RT)?;
    let all = project(&root, &format!("gpu-rt.{path}"), GPU_RT)?;
    // cudarc cannot be built until it is told a version of CUDA.
    let cudarc = r#"cudarc = { version = "0.19", features = ["cuda-13000"] }"#;
    let cudarc = project(&root, cudarc, CUDARC)?;
    cargo(&root, &["fetch"])?;
    let [cuda, all, cudarc, _] = compare(
        "A clean release build",
        Unit::Each(1),
        3,
        [
            ("gpu-rt, only cuda", &mut || build(cuda.path(), &[])),
            ("gpu-rt, all backends", &mut || build(all.path(), &[])),
            ("cudarc", &mut || build(cudarc.path(), &[])),
            ("the edges example", &mut || {
                build(&root, &["--example=edges"])
            }),
        ],
    )?;
    cuda.time_over(&cudarc, 1.25);
    report(
        "time of gpu-rt, all backends over cudarc",
        all.over(&cudarc),
        None,
    );
    Ok(())
}

/// Returns the seconds that a release build takes in an empty target folder.
fn build(project: &Path, options: &[&str]) -> Result<f64> {
    let target = tempfile::tempdir()?;
    let folder = format!("--target-dir={}", target.path().display());
    let arguments = [&["build", "--release", "--offline", &folder], options].concat();
    repeat(1, || cargo(project, &arguments))
}

/// Creates a temporary crate with one dependency and this `main`, and downloads what it needs to
/// build offline.
fn project(root: &Path, dependency: &str, main: &str) -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    let package = "[package]\nname = \"program\"\nedition = \"2024\"\n[[bin]]\nname = \"program\"\npath = \"main.rs\"";
    fs::write(
        folder.path().join("Cargo.toml"),
        format!("{package}\n[dependencies]\n{dependency}\n"),
    )?;
    let source = crate::apis::SOURCE;
    fs::write(
        folder.path().join("main.rs"),
        format!("const SOURCE: &str = {source:?};{main}"),
    )?;
    fs::copy(root.join("Cargo.lock"), folder.path().join("Cargo.lock"))?;
    cargo(folder.path(), &["fetch"]).map(|()| folder)
}

fn cargo(project: &Path, arguments: &[&str]) -> Result<()> {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(project).args(arguments).arg("--quiet");
    // A compiler's cache must not shorten the build.
    cargo.env("RUSTC_WRAPPER", "");
    verify(cargo.status()?.success(), "cargo's outcome")
}
