//! Function tables.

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
    /// `near` counts only if it is absolute.
    ///
    /// # Safety
    ///
    /// Files with the spec's names are sound to load, and have the version function it describes.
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
        // SAFETY: the caller's duty.
        let search = unsafe { Search::new(Wanted { spec, majors }) };
        Ok(Self::resolve(search.everywhere(near)?, symbols))
    }

    /// The file that [`search`](Self::search) would load first for one major, found without loading it.
    ///
    /// None where only a search can tell: the library is loaded already, or is left to the system to find.
    ///
    /// # Safety
    ///
    /// As for `search`.
    pub unsafe fn locate(spec: &Spec, major: u32, near: Option<&Path>) -> Option<PathBuf> {
        let is_known = spec.majors.is_empty() || spec.majors.contains(&major);
        let majors = is_known.then_some(slice::from_ref(&major))?;
        // SAFETY: the caller's duty.
        unsafe { Search::new(Wanted { spec, majors }) }.first_file(near)
    }

    /// Opens the file at `path`, or the best one in the folder at `path`, and nothing else.
    ///
    /// # Safety
    ///
    /// That file is sound to load, and if it has the spec's version function, that is as described.
    pub unsafe fn open(
        spec: &Spec,
        symbols: &'static [&'static str; N],
        path: &Path,
    ) -> Result<Self, LoadError> {
        // SAFETY: the caller's duty.
        let search = unsafe {
            Search::new(Wanted {
                spec,
                majors: spec.majors,
            })
        };
        Ok(Self::resolve(search.only(path)?, symbols))
    }

    /// The same library, with the addresses of other functions.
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

    /// The library's file, with links resolved, or the program's if it is linked into that.
    pub fn path(&self) -> &Path {
        self.library.path
    }

    /// Whether the library is linked into the program's own file.
    pub fn is_static(&self) -> bool {
        self.library.is_linked()
    }

    /// The version that the library reported.
    pub fn version(&self) -> Version {
        self.library.version
    }

    /// Whether the library exports `symbol`, be it in this table or not.
    pub fn has(&self, symbol: &str) -> bool {
        self.library.address(symbol).is_some()
    }

    /// The function at `index` in the list of symbols.
    ///
    /// # Safety
    ///
    /// `F` is a function pointer type with that function's signature.
    ///
    /// # Panics
    ///
    /// If `index` is `N` or more.
    #[inline(always)]
    pub unsafe fn function<F: Copy>(&self, index: usize) -> Result<F, MissingSymbol> {
        const { assert!(size_of::<F>() == size_of::<usize>() && align_of::<F>() == align_of::<usize>()) };
        match self.addresses[index] {
            // SAFETY: the layouts are equal, and the caller vouches for the type.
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
