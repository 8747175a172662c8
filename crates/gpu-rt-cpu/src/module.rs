//! A compiled module, which is loaded when a kernel or a variable is first needed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use gpu_rt_compiler::cpu::{COMPUTED_PREFIX, ENTRY_PREFIX, TAKES_TURNS, VARIABLE_PREFIX};
use gpu_rt_compiler::probe;
use gpu_rt_hal::backend::{Function, FunctionHandle, LoadedModule};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::MAX_THREADS_PER_BLOCK;
use super::abi::Entry;
use super::check::Layout;
use super::library::{Image, Library};

pub(super) struct Module {
    code: Arc<Code>,
    /// Shared only so that their addresses, which are their handles, stay put.
    kernels: Mutex<HashMap<String, Arc<Kernel>>>,
}

struct Code {
    image: Vec<u8>,
    is_checked: bool,
    library: Mutex<Option<Arc<Library>>>,
    has_started: AtomicBool,
    takes_turns: OnceLock<bool>,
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
    pub(super) library: Arc<Library>,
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
            has_started: AtomicBool::new(false),
            takes_turns: OnceLock::new(),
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
        let image = Image::parse(&self.code.image)?;
        let find = |prefix| image.variable(&format!("{prefix}{symbol}"));
        let computed = find(COMPUTED_PREFIX);
        let code = (computed.as_ref()).map(|_| "an initialiser for it that is not a constant");
        let span = computed.or_else(|| find(VARIABLE_PREFIX)).ok_or_else(|| {
            Error::new(
                ErrorKind::KernelNotFound,
                "the module has none by that name",
            )
        })?;
        if !self.code.has_started.load(Ordering::Acquire)
            && let Some(code) = code.or_else(|| image.code_run_by_loading())
        {
            let message = format!(
                "the module has {code}, which only a launch may set off; launch a kernel first"
            );
            return Err(Error::new(ErrorKind::NotAllowed, message));
        }
        // SAFETY: it is loaded already, or loading it runs no code.
        let library = unsafe { self.code.library(&image)? };
        Ok((library.base() + span.start, span.len()))
    }

    unsafe fn unload(&self) -> Result<()> {
        lock(&self.kernels).clear();
        drop(lock(&self.code.library).take());
        Ok(())
    }
}

impl Kernel {
    /// Code of ABI 1 does not: a block of it that spins keeps its core.
    pub(super) fn takes_turns(&self) -> bool {
        let ask = || {
            Image::parse(&self.code.image).is_ok_and(|image| image.offset_of(TAKES_TURNS).is_some())
        };
        *self.code.takes_turns.get_or_init(ask)
    }

    /// # Safety
    ///
    /// The caller vouches for the module's code, as one who launches it does.
    #[inline]
    pub(super) unsafe fn start(&self) -> Result<Arc<Started>> {
        if let Some(started) = self.started.get() {
            return Ok(Arc::clone(started));
        }
        let (code, image) = (Arc::clone(&self.code), Image::parse(&self.code.image)?);
        let offset = image.offset_of(&format!("{ENTRY_PREFIX}{}", self.symbol));
        let offset = offset.ok_or_else(only_compiled)?;
        // SAFETY: the caller vouches for the code.
        let library = unsafe { code.library(&image)? };
        // SAFETY: the caller vouches for the initialisers too.
        unsafe { library.start()? };
        code.has_started.store(true, Ordering::Release);
        let base = library.base();
        // SAFETY: the compiler gives every symbol of this prefix the type `Entry`.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(base + offset) };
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
            library,
        };
        Ok(Arc::clone(self.started.get_or_init(|| Arc::new(started))))
    }
}

impl Code {
    /// # Safety
    ///
    /// As for [`Library::load`], unless it is loaded.
    unsafe fn library(&self, image: &Image<'_>) -> Result<Arc<Library>> {
        Ok(Arc::clone(match &mut *lock(&self.library) {
            Some(library) => library,
            // SAFETY: the caller vouches for what loading runs.
            empty => empty.insert(Arc::new(unsafe { Library::load(image)? })),
        }))
    }
}
