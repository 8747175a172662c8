//! Compiled modules and their kernels.
//!
//! A module is loaded when one of its kernels or variables is first needed. Its initialisers run at
//! the first launch, since only a launch is `unsafe` for the user.

mod image;
pub(crate) mod library;
mod link;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use gpu_rt_compiler::cpu::{COMPUTED_PREFIX, ENTRY_PREFIX, TAKES_TURNS, VARIABLE_PREFIX};
use gpu_rt_compiler::probe;
use gpu_rt_hal::backend::{Function, FunctionHandle, LoadedModule};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use crate::abi::Entry;
use crate::check::Layout;
use crate::limits::MAX_THREADS_PER_BLOCK;
use image::Image;
use library::Library;

pub(crate) struct Module {
    code: Arc<Code>,
    /// A kernel's handle is its address, which the `Arc` keeps stable.
    kernels: Mutex<HashMap<String, Arc<Kernel>>>,
}

/// The state that a module shares with its kernels.
struct Code {
    image: Vec<u8>,
    is_checked: bool,
    library: Mutex<Option<Arc<Library>>>,
    is_initialised: AtomicBool,
    can_yield: OnceLock<bool>,
    layout: OnceLock<Option<Arc<Layout>>>,
}

/// What a function handle points to.
pub(crate) struct Kernel {
    code: Arc<Code>,
    symbol: String,
    loaded: OnceLock<Arc<LoadedKernel>>,
}

/// A kernel whose module has been loaded and initialised.
pub(crate) struct LoadedKernel {
    code: Arc<Code>,
    pub(crate) name: String,
    pub(crate) entry: Entry,
    pub(crate) library: Arc<Library>,
    /// Present only if the module is checked.
    pub(crate) layout: Option<Arc<Layout>>,
}

impl LoadedKernel {
    pub(crate) fn image(&self) -> &[u8] {
        &self.code.image
    }
}

impl Module {
    pub(crate) fn new(image: &[u8], is_checked: bool) -> Self {
        let code = Code {
            image: image.to_vec(),
            is_checked,
            library: Mutex::default(),
            is_initialised: AtomicBool::new(false),
            can_yield: OnceLock::new(),
            layout: OnceLock::new(),
        };
        Self {
            code: Arc::new(code),
            kernels: Mutex::default(),
        }
    }
}

/// Returns the error for listing a module's kernels, or for a kernel that has no entry point.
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
                loaded: OnceLock::new(),
            })
        });
        Ok(Function {
            handle: FunctionHandle::from_ptr(Arc::as_ptr(kernel)),
            max_threads_per_block: MAX_THREADS_PER_BLOCK,
            static_shared_bytes: 0,
            constant_bytes: 0,
            local_bytes: 0,
            registers: 0,
            can_wait_for_earlier_grids: false,
        })
    }

    fn variable(&self, symbol: &str) -> Result<(usize, usize)> {
        let image = Image::parse(&self.code.image)?;
        let find = |prefix| image.variable(&format!("{prefix}{symbol}"));
        // A variable with a non-constant initialiser has no value until the initialisers have run,
        // and this safe method must run none of the module's code.
        let computed = find(COMPUTED_PREFIX);
        let code = (computed.as_ref()).map(|_| "an initialiser for it that is not a constant");
        let span = computed.or_else(|| find(VARIABLE_PREFIX)).ok_or_else(|| {
            Error::new(
                ErrorKind::KernelNotFound,
                "the module has none by that name",
            )
        })?;
        if !self.code.is_initialised.load(Ordering::Acquire)
            && let Some(code) = code.or_else(|| image.code_run_by_loading())
        {
            let message = format!(
                "the module has {code}, which only a launch may set off; launch a kernel first"
            );
            return Err(Error::new(ErrorKind::NotAllowed, message));
        }
        // SAFETY: either a launch has already loaded the library, or the check above found that
        // loading it runs no code.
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
    /// Returns whether the kernel's blocks yield their core while they spin. Code compiled for ABI
    /// version 1 never does.
    pub(crate) fn can_yield(&self) -> bool {
        let ask = || {
            Image::parse(&self.code.image).is_ok_and(|image| image.offset_of(TAKES_TURNS).is_some())
        };
        *self.code.can_yield.get_or_init(ask)
    }

    /// Loads and initialises the module if this is the first launch, and finds the kernel's entry.
    ///
    /// # Safety
    ///
    /// The module's code, including its initialisers and the libraries that it needs, must be sound
    /// to run.
    #[inline]
    pub(crate) unsafe fn load(&self) -> Result<Arc<LoadedKernel>> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(Arc::clone(loaded));
        }
        let (code, image) = (Arc::clone(&self.code), Image::parse(&self.code.image)?);
        let offset = image.offset_of(&format!("{ENTRY_PREFIX}{}", self.symbol));
        let offset = offset.ok_or_else(only_compiled)?;
        // SAFETY: the caller guarantees that any code which loading runs is sound.
        let library = unsafe { code.library(&image)? };
        // SAFETY: the caller guarantees that the initialisers are sound to run.
        unsafe { library.initialise()? };
        code.is_initialised.store(true, Ordering::Release);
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
        let loaded = LoadedKernel {
            name: probe::source_name(&self.symbol),
            layout: layout.transpose()?,
            code,
            entry,
            library,
        };
        Ok(Arc::clone(self.loaded.get_or_init(|| Arc::new(loaded))))
    }
}

impl Code {
    /// Returns the library, loading it on first use.
    ///
    /// # Safety
    ///
    /// Unless the library is already loaded, any [code that loading
    /// runs](Image::code_run_by_loading) must be sound to run.
    unsafe fn library(&self, image: &Image<'_>) -> Result<Arc<Library>> {
        Ok(Arc::clone(match &mut *lock(&self.library) {
            Some(library) => library,
            // SAFETY: the library is not loaded yet, so the caller guarantees that any code which
            // loading runs is sound.
            empty => empty.insert(Arc::new(unsafe { Library::load(image)? })),
        }))
    }
}
