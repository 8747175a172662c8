//! A compiled module, which is loaded when a kernel or a variable is first needed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::MAX_THREADS_PER_BLOCK;
use super::abi::Entry;
use super::check::Layout;
use super::compiler::{ENTRY_PREFIX, VARIABLE_PREFIX};
use super::library::{self, Library};
use crate::backend::driver::{Function, FunctionHandle, LoadedModule};
use crate::error::{Error, ErrorKind, Result};
use crate::source::probe;
use crate::sync::lock;

pub(super) struct Module {
    code: Arc<Code>,
    /// Shared only so that their addresses, which are their handles, stay put.
    kernels: Mutex<HashMap<String, Arc<Kernel>>>,
}

struct Code {
    image: Vec<u8>,
    is_checked: bool,
    library: Mutex<Option<Library>>,
    layout: OnceLock<Option<Arc<Layout>>>,
}

pub(super) struct Kernel {
    code: Arc<Code>,
    symbol: String,
    started: OnceLock<Arc<Started>>,
}

/// A kernel whose module has been loaded and initialised.
pub(super) struct Started {
    code: Arc<Code>,
    pub(super) name: String,
    pub(super) entry: Entry,
    /// Where the module is loaded.
    pub(super) base: usize,
    /// Only if the module is checked.
    pub(super) layout: Option<Arc<Layout>>,
}

impl Started {
    pub(super) fn image(&self) -> &[u8] {
        &self.code.image
    }
}

impl Module {
    pub(super) fn new(image: &[u8], is_checked: bool) -> Self {
        let code = Code {
            image: image.to_vec(),
            is_checked,
            library: Mutex::default(),
            layout: OnceLock::new(),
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
                started: OnceLock::new(),
            })
        });
        Ok(Function {
            handle: FunctionHandle::from_ptr(Arc::as_ptr(kernel)),
            max_threads_per_block: MAX_THREADS_PER_BLOCK,
            static_shared_bytes: 0,
            constant_bytes: 0,
            local_bytes: 0,
            registers: 0,
        })
    }

    fn variable(&self, symbol: &str) -> Result<(usize, usize)> {
        let alias = format!("{VARIABLE_PREFIX}{symbol}");
        let bytes = library::variable_bytes(&self.code.image, &alias).ok_or_else(|| {
            Error::new(
                ErrorKind::KernelNotFound,
                "either the name is wrong, or it is static, const or inline, which the cpu cannot look up",
            )
        })?;
        if lock(&self.code.library).is_none()
            && let Some(code) = library::code_run_by_loading(&self.code.image)
        {
            let message = format!(
                "the module has {code}, which only a launch may set off; launch a kernel first"
            );
            return Err(Error::new(ErrorKind::NotAllowed, message));
        }
        // SAFETY: it is loaded already, or loading it runs no code.
        Ok((
            unsafe {
                self.code
                    .with_library(|library| library.address_of(&alias))?
            },
            bytes,
        ))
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
    pub(super) unsafe fn start(&self) -> Result<Arc<Started>> {
        if let Some(started) = self.started.get() {
            return Ok(Arc::clone(started));
        }
        let code = Arc::clone(&self.code);
        // SAFETY: the caller vouches for the code, and the compiler gives every symbol of this prefix
        // the type `Entry`.
        let (entry, base) = unsafe {
            code.with_library(|library| {
                library.start()?;
                let entry = library.address_of(&format!("{ENTRY_PREFIX}{}", self.symbol))?;
                Ok((std::mem::transmute::<usize, Entry>(entry), library.base))
            })?
        };
        let layout = code.is_checked.then(|| {
            let layout = code
                .layout
                .get_or_init(|| Layout::read(&code.image, base).map(Arc::new));
            layout.clone().ok_or_else(|| {
                Error::new(
                    ErrorKind::InvalidImage,
                    "the module has no symbols, which checked mode needs",
                )
            })
        });
        let started = Started {
            name: probe::source_name(&self.symbol),
            layout: layout.transpose()?,
            code,
            entry,
            base,
        };
        Ok(Arc::clone(self.started.get_or_init(|| Arc::new(started))))
    }
}

impl Code {
    /// # Safety
    ///
    /// As for [`Library::load`], unless it is loaded.
    unsafe fn with_library<R>(&self, visit: impl FnOnce(&mut Library) -> Result<R>) -> Result<R> {
        match &mut *lock(&self.library) {
            Some(library) => visit(library),
            // SAFETY: the caller's promise is the one needed.
            empty => visit(empty.insert(unsafe { Library::load(&self.image)? })),
        }
    }
}
