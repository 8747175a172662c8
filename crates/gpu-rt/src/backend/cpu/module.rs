//! A compiled module. Loading a library runs its initialisers, so that waits for the first launch.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock};

use libloading::Library;

use super::MAX_THREADS_PER_BLOCK;
use super::block::Entry;
use super::compiler::ENTRY_PREFIX;
use crate::backend::driver::{Function, FunctionHandle, LoadedModule};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

pub(super) struct Module {
    code: Arc<Code>,
    /// Shared only so that their addresses, which are their handles, stay put.
    kernels: Mutex<HashMap<String, Arc<Kernel>>>,
}

struct Code {
    image: Vec<u8>,
    library: Mutex<Option<Library>>,
}

pub(super) struct Kernel {
    code: Arc<Code>,
    symbol: String,
    entry: OnceLock<Entry>,
}

impl Module {
    pub(super) fn new(image: &[u8]) -> Self {
        let code = Code {
            image: image.to_vec(),
            library: Mutex::default(),
        };
        Self {
            code: Arc::new(code),
            kernels: Mutex::default(),
        }
    }
}

fn only_compiled() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "the cpu backend runs only kernels that it compiled, and could name in C++",
    )
}

impl LoadedModule for Module {
    fn symbols(&self) -> Result<Vec<String>> {
        Err(only_compiled())
    }

    fn parameter_sizes(&self, _symbol: &str) -> Result<Vec<usize>> {
        Err(only_compiled())
    }

    fn function(&self, symbol: &str) -> Result<Function> {
        let mut kernels = lock(&self.kernels);
        let kernel = kernels.entry(symbol.to_owned()).or_insert_with(|| {
            Arc::new(Kernel {
                code: Arc::clone(&self.code),
                symbol: symbol.to_owned(),
                entry: OnceLock::new(),
            })
        });
        Ok(Function {
            handle: FunctionHandle::from_ptr(Arc::as_ptr(kernel)),
            max_threads_per_block: MAX_THREADS_PER_BLOCK,
            static_shared_bytes: 0,
        })
    }

    unsafe fn unload(&self) -> Result<()> {
        drop(lock(&self.code.library).take());
        Ok(())
    }
}

impl Kernel {
    /// # Safety
    ///
    /// The caller vouches for the module's code, as one who launches it does.
    #[inline]
    pub(super) unsafe fn entry(&self) -> Result<Entry> {
        if let Some(&entry) = self.entry.get() {
            return Ok(entry);
        }
        let failed = |cause: libloading::Error| {
            Error::new(
                ErrorKind::InvalidImage,
                format!("cannot load {}: {cause}", self.symbol),
            )
        };
        let mut slot = lock(&self.code.library);
        let library = match &mut *slot {
            Some(library) => library,
            empty => {
                let unwritable = |cause| Error::io("write a temporary file", cause);
                // The system knows a library by its path, so each gets a name of its own.
                let mut file = tempfile::Builder::new()
                    .prefix("gpu-rt-")
                    .rand_bytes(12)
                    .tempfile()
                    .map_err(unwritable)?;
                file.write_all(&self.code.image).map_err(unwritable)?;
                // An initialiser may change its thread's floating-point mode, as that of
                // `-ffast-math` does, so they get a thread of their own.
                // SAFETY: the caller vouches for the initialisers.
                let load = move || unsafe { Library::new(file.path()) };
                let loader = std::thread::Builder::new().spawn(load);
                let loader = loader.map_err(|cause| Error::io("start a thread", cause))?;
                let loaded = loader
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                empty.insert(loaded.map_err(failed)?)
            }
        };
        let name = format!("{ENTRY_PREFIX}{}", self.symbol);
        // SAFETY: compiler.rs gives every symbol of this prefix the type `Entry`.
        let entry = *unsafe { library.get::<Entry>(name.as_bytes()) }.map_err(failed)?;
        Ok(*self.entry.get_or_init(|| entry))
    }
}
