//! Tests that run the manual's build script under cargo.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::machine::{Ended, Machine, assert_has, finish};

mod recipe {
    include!("recipe.rs");

    pub fn run() {
        // Cargo's directives must start a line, and the test harness may have left one unfinished.
        println!();
        main().unwrap();
    }
}

/// A build script that runs the manual's script, `recipe.rs`, inside this test program, which
/// avoids building gpu-rt again.
const DELEGATING_SCRIPT: &str = r#"fn main() {
    let arguments = ["--nocapture", "build_script::cargo_compiles_again"];
    assert!(std::process::Command::new(env!("TESTS")).args(arguments).status().unwrap().success());
}"#;

const PROGRAM: &str = r#"fn main() -> gpu_rt::Result<()> {
    let device = gpu_rt::Device::open("cpu")?;
    let module = unsafe { device.load_module(include_bytes!(concat!(env!("OUT_DIR"), "/kernels.gpurt")))? };
    let (stream, kernel) = (device.stream()?, module.kernel::<(*mut i32,)>("k")?);
    let mut out = stream.zeroed(1)?;
    unsafe { stream.launch(&kernel, gpu_rt::Launch::new(1, 1), (&mut out,))? };
    Ok(println!("{:?}", stream.download(&out)?))
}"#;

/// Creates a crate with this build script and `main.rs`, and a kernel that includes two headers.
fn with_crate(dependencies: &str, script: &str, program: &str) -> Machine {
    let machine = Machine::new();
    let package = "package = { name = \"user\", edition = \"2024\" }";
    machine.write(
        "Cargo.toml",
        &format!("{package}\n{dependencies}\n[workspace]"),
    );
    machine.write("build.rs", script);
    machine.write("src/main.rs", program);
    machine.write(
        "src/kernels.cu",
        "#include \"a.h\"\n__global__ void k(int *out) { *out = VALUE; }",
    );
    machine.write("src/a.h", "#include \"../shared/b.h\"");
    machine.write("shared/b.h", "#define VALUE 1");
    machine
}

fn cargo(machine: &Machine, arguments: &str) -> Ended {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(arguments.split(' '))
        .args(["--offline", "--target-dir=target"]);
    finish(
        cargo
            .env("TESTS", env::current_exe().unwrap())
            .current_dir(machine.path("")),
    )
}

#[test]
fn cargo_compiles_again_when_an_included_file_changes_and_only_then() {
    // Cargo sets this variable for build scripts, so `DELEGATING_SCRIPT` started this process.
    if env::var_os("CARGO_CFG_TARGET_ARCH").is_some() {
        return recipe::run();
    }
    let program = r#"fn main() { print!("{}/kernels.gpurt", env!("OUT_DIR")) }"#;
    let machine = with_crate("", DELEGATING_SCRIPT, program);
    let build = || cargo(&machine, "run").prints(&[]).stdout.clone();
    let written = |file: &str| fs::metadata(file).unwrap().modified().unwrap();
    let file = build();
    let first = written(&file);
    assert_eq!(machine.value_of(&file, "k"), 1);
    machine.write("src/unrelated.h", "");
    assert_eq!(written(&build()), first);

    machine.write("shared/b.h", "#define NAME \"c.h\"\n#include NAME");
    machine.write("shared/c.h", "#define VALUE 2");
    assert_eq!(machine.value_of(build(), "k"), 2);
    // This header is included only through a macro.
    machine.write("shared/c.h", "#define VALUE 3");
    assert_eq!(machine.value_of(build(), "k"), 3);
}

#[test]
fn cpu_code_is_refused_in_a_cross_build() {
    let machine = with_crate("", "", "");
    let cross = [
        ("CARGO_CFG_TARGET_ARCH", "aarch64"),
        ("HOST", "x86_64-unknown-linux-gnu"),
        ("TARGET", "aarch64-unknown-linux-gnu"),
    ];
    let ended = finish(machine.command("compile src/kernels.cu -t cpu").envs(cross));
    ended.fails(
        1,
        &["on x86_64-unknown-linux-gnu for aarch64-unknown-linux-gnu"],
    );
}

#[test]
fn the_manual_shows_the_script_that_is_tested() {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/command.md");
    let script = include_str!("recipe.rs")
        .replace("[\"cpu\"]", r#"["sm_80", "compute_80", "gfx942", "cpu"]"#);
    assert_has(&fs::read_to_string(manual).unwrap(), &[&script]);
}

#[test]
#[ignore = "it builds gpu-rt afresh"]
fn a_program_with_embedded_kernels_runs_with_no_compiler_and_no_source() {
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gpu-rt");
    let dependencies =
        ["", "build-"].map(|kind| format!("{kind}dependencies.gpu-rt.path = {library:?}"));
    let machine = with_crate(&dependencies.join("\n"), include_str!("recipe.rs"), PROGRAM);
    cargo(&machine, "build").prints(&[]);
    fs::remove_dir_all(machine.path("src")).unwrap();
    let mut program = Command::new(machine.path("target/debug/user"));
    finish(program.env_clear().env("PATH", machine.path("shared"))).prints(&["[1]"]);
}
