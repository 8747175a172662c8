//! Compiles `cub.cu` with nvcc, and calls it.
//!
//! Each primitive is a library of its own, so that they compile in parallel and fail separately.

use std::env;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::Command;

use cuda_runtime_sys::driver::CUstream;
use tempfile::TempDir;

use super::job::Way;
use super::primitives::Primitive;
use crate::Result;
use crate::apis::Apis;

/// The type of `run` in `cub.cu`, with device addresses as integers.
type Run = unsafe extern "C" fn(u64, &mut usize, &[u64; 4], u64, i32, CUstream) -> i32;

pub struct Compiler {
    nvcc: PathBuf,
    folder: TempDir,
}

/// One primitive's library, which is never unloaded.
pub struct Library {
    name: &'static str,
    run: Run,
}

impl Compiler {
    /// Returns `None` if there is no nvcc.
    pub fn find() -> Result<Option<Self>> {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&path).chain(["/usr/local/cuda/bin".into()]);
        let Some(nvcc) = folders
            .map(|bin| bin.join("nvcc"))
            .find(|file| file.is_file())
        else {
            return Ok(None);
        };
        let (nvcc, folder) = (nvcc.canonicalize()?, tempfile::tempdir()?);
        std::fs::write(folder.path().join("cub.cu"), include_str!("cub.cu"))?;
        Ok(Some(Self { nvcc, folder }))
    }

    pub fn build(&self, primitive: Primitive) -> Result<Library> {
        let file = self.folder.path().join(format!("{primitive:?}.so"));
        let mut nvcc = Command::new(&self.nvcc);
        nvcc.current_dir(&self.folder)
            .args([
                "-arch=native",
                "-O2",
                "-shared",
                "-Xcompiler=-fPIC",
                "cub.cu",
                "-o",
            ])
            .arg(&file)
            .arg(format!("-DPRIMITIVE_{primitive:?}"));
        let mut name = "CUB";
        if let Primitive::Uniform = primitive {
            // The toolkit's libraries may not be on the system's search path.
            let up = self.nvcc.with_file_name("..");
            let search = format!("-Xlinker=-rpath={0}/lib64:{0}/lib", up.display());
            nvcc.args(["-lcurand", &search]);
            name = "cuRAND";
        }
        let output = nvcc.output()?;
        if !output.status.success() {
            let messages = String::from_utf8_lossy(&output.stderr);
            return Err(format!("nvcc failed for {primitive:?}: {messages}").into());
        }
        // SAFETY: the library is `cub.cu`, whose `run` has this type, and it stays loaded.
        let run = unsafe { *ManuallyDrop::new(libloading::Library::new(file)?).get(b"run")? };
        Ok(Library { name, run })
    }
}

impl Library {
    /// Allocates the scratch, and returns a way that only queues.
    ///
    /// # Safety
    ///
    /// `memory` must be that of a job of this primitive and `len`, for as long as the way is used.
    pub unsafe fn way<'a>(&self, apis: &'a Apis, memory: [u64; 4], len: usize) -> Result<Way<'a>> {
        let (run, length) = (self.run, i32::try_from(len)?);
        let spare = apis.stream.zeroed::<u64>(len)?;
        let call = move |scratch, mut bytes| {
            // SAFETY: the caller guarantees `memory`. `scratch` is null or has `bytes` bytes, and
            // `spare` has 8 for each element.
            let status = unsafe {
                run(
                    scratch,
                    &mut bytes,
                    &memory,
                    spare.address(),
                    length,
                    apis.c_stream,
                )
            };
            match status {
                0 => Result::Ok(bytes),
                _ => Err(format!("the library returned {status}").into()),
            }
        };
        // An empty buffer might have a null address, which would only ask for the size again.
        let scratch = apis.stream.zeroed::<u8>(call(0, 0)?.max(1))?;
        apis.stream.synchronize()?;
        let queue = move || call(scratch.address(), scratch.len()).map(drop);
        Ok(Way::c(apis, self.name, queue))
    }
}
