//! A user's crate, built by cargo against an SDK that a test lays out.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use tempfile::TempDir;

/// A build script that passes the SDK's details on to the program, and lets it find the shared
/// library.
const BUILD_SCRIPT: &str = r#"fn main() {
    for (name, value) in std::env::vars().filter(|(name, _)| name.starts_with("DEP_")) {
        let key = name.rsplit('_').next().unwrap();
        println!("cargo::rustc-env=SDK_{key}={value}");
        if key == "LIB" {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{value}");
        }
    }
}"#;

pub struct Consumer {
    root: TempDir,
    variables: Vec<(&'static str, PathBuf)>,
    /// A lock on the build folder, which all tests share so that cargo compiles the dependencies
    /// once.
    _build_lock: MutexGuard<'static, ()>,
}

impl Consumer {
    /// Creates a crate that depends on the workspace's crate `dependency`, with `feature` on. Its
    /// folder's name has spaces and an accent, to test unusual paths.
    pub fn of(dependency: &str, feature: &str) -> Self {
        static BUILD_LOCK: Mutex<()> = Mutex::new(());
        let consumer = Self {
            root: tempfile::Builder::new()
                .prefix("my sdk é")
                .tempdir()
                .unwrap(),
            variables: Vec::new(),
            _build_lock: BUILD_LOCK.lock().unwrap_or_else(PoisonError::into_inner),
        };
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let path = workspace.join("crates").join(dependency);
        let manifest = format!(
            "[workspace]
             [package]
             name = 'consumer'
             edition = '2024'
             [dependencies]
             {dependency} = {{ path = {path:?}, features = ['{feature}'] }}"
        );
        consumer.write("Cargo.toml", manifest);
        consumer.write(
            "Cargo.lock",
            fs::read(workspace.join("Cargo.lock")).unwrap(),
        );
        consumer.write("build.rs", BUILD_SCRIPT);
        consumer
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), contents).unwrap();
    }

    /// Compiles C source to a static library if the name ends in `.a`, and else to a shared one.
    pub fn library(&self, relative: &str, source: &str) {
        let file = self.path(relative);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        self.write("source.c", source);
        let run = |command: &mut Command| {
            assert!(command.current_dir(&self.root).status().unwrap().success());
        };
        run(Command::new("cc").args(["-c", "-fPIC", "source.c"]));
        if relative.ends_with(".a") {
            run(Command::new("ar").arg("rcs").arg(file).arg("source.o"));
        } else {
            let soname = format!("-Wl,-soname,{}", file.file_name().unwrap().display());
            run(Command::new("cc")
                .args(["-shared", &soname, "source.o", "-o"])
                .arg(file));
        }
    }

    /// Sets an environment variable to a path in the test's folder, or to nothing if `relative` is
    /// empty.
    pub fn set(&mut self, variable: &'static str, relative: &str) {
        let path = (!relative.is_empty()).then(|| self.path(relative));
        self.variables.push((variable, path.unwrap_or_default()));
    }

    /// Runs a cargo command on a program with this `main`. Gives its output, or cargo's errors.
    pub fn cargo(&self, command: &str, main: &str) -> Result<String, String> {
        let main =
            format!("fn main() -> Result<(), Box<dyn std::error::Error>> {{ {main}; Ok(()) }}");
        self.write("src/main.rs", main);
        let mut cargo = Command::new(env!("CARGO"));
        for variable in [
            "CUDA_PATH",
            "CUDA_HOME",
            "ROCM_PATH",
            "HIP_PATH",
            "NCCL_HOME",
            "NCCL_ROOT",
            "GPU_RT_LIBRARY_PATH",
        ] {
            cargo.env_remove(variable);
        }
        let output = cargo
            .args(command.split(' '))
            .current_dir(&self.root)
            .env(
                "CARGO_TARGET_DIR",
                Path::new(env!("CARGO_TARGET_TMPDIR")).join("linking"),
            )
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("CARGO_INCREMENTAL", "0")
            .envs(self.variables.iter().cloned())
            .output()
            .unwrap();
        let root = self.root.path().to_str().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().replace(root, "@");
        match output.status.success() {
            true => Ok(text(output.stdout)),
            false => Err(text(output.stderr)),
        }
    }

    /// Builds and runs a program with this `main`. Returns what it prints, with `@` for the test's
    /// folder.
    #[track_caller]
    pub fn run(&self, main: &str) -> String {
        self.cargo("run", main)
            .unwrap_or_else(|errors| panic!("{errors}"))
    }

    #[track_caller]
    pub fn assert_build_fails(&self, main: &str, parts: &[&str]) {
        let errors = self.cargo("build", main).unwrap_err();
        for part in parts {
            assert!(errors.contains(part), "no `{part}` in: {errors}");
        }
    }
}
