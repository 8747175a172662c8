//! A function table: a loaded library, and the addresses of its functions.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::{fmt, slice};

use crate::library::Library;
use crate::search::Search;
use crate::spec::{Wanted, list_majors};
use crate::{LoadError, MissingSymbol, Spec, Version};

/// A library, and the addresses of `N` of its functions.
pub struct Table<const N: usize> {
    addresses: [Option<NonNull<c_void>>; N],
    symbols: &'static [&'static str; N],
    library: Library,
}

// SAFETY: the addresses are of code that is never unloaded, and belong to no thread.
unsafe impl<const N: usize> Send for Table<N> {}
// SAFETY: a table never changes once it is built.
unsafe impl<const N: usize> Sync for Table<N> {}

impl<const N: usize> Table<N> {
    /// Searches in the [crate's order](crate#search-order), for one major if `major` is given.
    ///
    /// `near` is an extra folder to try early. It is ignored unless it is absolute.
    ///
    /// # Safety
    ///
    /// Files with the spec's names must be sound to load, and have the version function that the
    /// spec describes.
    pub unsafe fn search(
        spec: &Spec,
        symbols: &'static [&'static str; N],
        major: Option<u32>,
        near: Option<&Path>,
    ) -> Result<Self, LoadError> {
        if let Some(major) = major
            && !(Wanted {
                spec,
                majors: spec.majors,
            })
            .accepts(major)
        {
            return Err(LoadError {
                wanted: format!("{} {major}", spec.title),
                attempts: Vec::new(),
                hint: format!(": these bindings suit only {}", list_majors(spec.majors)),
            });
        }
        let majors = major.as_ref().map_or(spec.majors, slice::from_ref);
        // SAFETY: the search opens only files with the spec's names, which the caller guarantees to
        // be sound to load and to have the spec's version function.
        let search = unsafe { Search::new(Wanted { spec, majors }) };
        Ok(Self::resolve(search.everywhere(near)?, symbols))
    }

    /// Returns the file that [`search`](Self::search) would load first, without loading it.
    ///
    /// Returns `None` if the library is loaded already, or if the system's loader would choose.
    ///
    /// # Safety
    ///
    /// A copy of the library that is already in the process must have the version function that
    /// the spec describes, and its companion file must be sound to load.
    pub unsafe fn locate(spec: &Spec, major: u32, near: Option<&Path>) -> Option<PathBuf> {
        let is_known = spec.majors.is_empty() || spec.majors.contains(&major);
        let majors = is_known.then_some(slice::from_ref(&major))?;
        // SAFETY: `first_file` opens no candidate file. It only checks a library that is already in
        // the process, which the caller guarantees to match the spec.
        unsafe { Search::new(Wanted { spec, majors }) }.first_file(near)
    }

    /// Opens the file at `path`, or the best one in the folder at `path`, and nothing else.
    ///
    /// # Safety
    ///
    /// The file must be sound to load. If it exports the spec's version function, that function
    /// must have the signature that the spec describes.
    pub unsafe fn open(
        spec: &Spec,
        symbols: &'static [&'static str; N],
        path: &Path,
    ) -> Result<Self, LoadError> {
        // SAFETY: `only` opens nothing but the library at `path`, which the caller guarantees to be
        // sound to load and to match the spec.
        let search = unsafe {
            Search::new(Wanted {
                spec,
                majors: spec.majors,
            })
        };
        Ok(Self::resolve(search.only(path)?, symbols))
    }

    /// Returns a table of other functions in the same library.
    pub fn with_symbols<const M: usize>(self, symbols: &'static [&'static str; M]) -> Table<M> {
        Table::resolve(self.library, symbols)
    }

    fn resolve(library: Library, symbols: &'static [&'static str; N]) -> Self {
        let mut addresses = [None; N];
        for (address, symbol) in addresses.iter_mut().zip(symbols) {
            *address = library.address(symbol);
        }
        Self {
            addresses,
            symbols,
            library,
        }
    }

    /// Returns the library's file with links resolved, or the program's if statically linked.
    pub fn path(&self) -> &Path {
        self.library.path
    }

    /// Returns whether the library is linked into the program's own file.
    pub fn is_static(&self) -> bool {
        self.library.is_linked()
    }

    /// Returns the version that the library reported.
    pub fn version(&self) -> Version {
        self.library.version
    }

    /// Returns whether the library exports `symbol`, which need not be in this table.
    pub fn has(&self, symbol: &str) -> bool {
        self.address(symbol).is_some()
    }

    /// Looks up the address of `symbol`, which need not be in this table.
    pub fn address(&self, symbol: &str) -> Option<NonNull<c_void>> {
        self.library.address(symbol)
    }

    /// Returns the function at `index` in the list of symbols.
    ///
    /// # Safety
    ///
    /// `F` must be a function pointer type with that function's signature.
    ///
    /// # Panics
    ///
    /// If `index` is `N` or more.
    #[inline(always)]
    pub unsafe fn function<F: Copy>(&self, index: usize) -> Result<F, MissingSymbol> {
        const { assert!(size_of::<F>() == size_of::<usize>() && align_of::<F>() == align_of::<usize>()) };
        match self.addresses[index] {
            // SAFETY: `F` has an address's size and alignment, as asserted above, and the caller
            // guarantees that it is this function's pointer type.
            Some(address) => Ok(unsafe { *(&raw const address).cast::<F>() }),
            None => Err(self.missing(index)),
        }
    }

    #[cold]
    fn missing(&self, index: usize) -> MissingSymbol {
        MissingSymbol {
            symbol: &self.symbols[index],
            library: self.library.path,
        }
    }
}

impl<const N: usize> fmt::Debug for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:?}", self.version(), self.path())
    }
}
