//! Compares gpu-rt-math with the vendor's libraries, cudarc and plain Rust.
//!
//! `matmul.rs`, `fft.rs` and `primitives.rs` each define [`Job`](job::Job)s, and run them on CUDA.
//! `cpu.rs` runs the same jobs on the CPU.

pub mod cpu;
mod cub;
mod cublas;
pub mod fft;
mod job;
pub mod matmul;
mod precision;
pub mod primitives;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use gpu_rt::{BackendKind, backend};

use crate::Result;
use crate::apis::Apis;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Runs one row of a part. A failure is printed, and fails the part only at [`finish`].
fn row(mut work: impl FnMut() -> Result<()>) {
    // cudarc panics if it does not find a library.
    let result = catch_unwind(AssertUnwindSafe(&mut work));
    if let Err(error) = result.unwrap_or_else(|_| Err("the row panicked".into())) {
        println!("  FAILED: {error}");
        HAS_FAILED.store(true, Ordering::Relaxed);
    }
}

fn finish() -> Result<()> {
    match HAS_FAILED.load(Ordering::Relaxed) {
        true => Err("some rows failed".into()),
        false => Ok(()),
    }
}

/// Returns the folder where gpu-rt-math starts to search for libraries. Returns `None`, and says that
/// the part is skipped, unless the runtime is CUDA 13.
fn cuda_13_folder(apis: &Apis) -> Result<Option<PathBuf>> {
    if !matches!(apis.device.runtime_version(), Some((13, _))) {
        println!("skipped: it needs CUDA 13");
        return Ok(None);
    }
    let runtime = backend::get(BackendKind::Cuda)?.library_path();
    let runtime = runtime.unwrap_or_default();
    Ok(runtime.parent().or(Some(&runtime)).map(Path::to_owned))
}
