//! Whole folders of kernel files through any compiler, with no GPU. `.ci/kernels` runs this.

use std::path::{Path, PathBuf};

use super::{BackendKind, cuda, hip, load};
use crate::source::{Compiler, Job, dialect};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> = entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect();
    files.sort();
    files
}

fn compiler_for(target: &str) -> Box<dyn Compiler> {
    let compiler = if target.starts_with("sm_") {
        cuda::compiler::open(13, None, target)
    } else if target.starts_with("gfx") {
        let hiprtc = hip_runtime_sys::hiprtc::Hiprtc::load().unwrap();
        hip::compiler::open(hiprtc.version().major, None, target)
    } else {
        assert_eq!(target, "cpu");
        load(BackendKind::Cpu).unwrap().compiler(0, target)
    };
    compiler.unwrap()
}

/// As build scripts do, it searches every folder that has a `.cuh` file.
#[test]
#[ignore = "needs GPU_RT_TEST_FOLDER, and the compilers of GPU_RT_TEST_TARGETS"]
fn every_kernel_file_compiles() {
    let files = files_under(variable("GPU_RT_TEST_FOLDER").as_ref());
    let with = |extension: &'static str| {
        files
            .iter()
            .filter(move |file| file.extension().is_some_and(|own| own == extension))
    };
    assert_ne!(with("cu").count(), 0);
    let mut failures = 0;
    for target in variable("GPU_RT_TEST_TARGETS").split_whitespace() {
        let (compiler, mut kernels) = (compiler_for(target), 0);
        for file in with("cu") {
            let folders = [file]
                .into_iter()
                .chain(with("cuh"))
                .map(|file| file.parent().unwrap().to_owned());
            let mut job = Job {
                text: String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned(),
                name: file.display().to_string(),
                include_dirs: folders.collect(),
                ..Job::default()
            };
            job.include_dirs.dedup();
            let problem = match dialect::compile(&*compiler, &job) {
                Err(error) => error.to_string(),
                Ok(compiled) if compiled.log.contains("gpu_rt/") => {
                    format!("our headers warn:\n{}", compiled.log)
                }
                Ok(compiled) => match compiled
                    .kernels
                    .iter()
                    .find(|kernel| kernel.signature.is_none())
                {
                    Some(kernel) => format!("{} has no signature", kernel.symbol),
                    None => {
                        kernels += compiled.kernels.len();
                        continue;
                    }
                },
            };
            println!("{target}, {}: {problem}", job.name);
            failures += 1;
        }
        println!(
            "{target}: {kernels} kernels in {} files",
            with("cu").count()
        );
        failures += usize::from(kernels == 0);
    }
    assert_eq!(failures, 0);
}
