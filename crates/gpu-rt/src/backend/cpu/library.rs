//! A module's shared library. Loading it runs none of its code, so safe code can reach its variables.
//!
//! The system would run its initialisers and finalisers. So their entries are blanked in the copy that
//! is loaded, and they are run from here, once a launch has vouched for them.

use std::ffi::{c_char, c_int};
use std::io::Write;

use object::elf::{
    DT_CHECKSUM, DT_FINI, DT_FINI_ARRAY, DT_FINI_ARRAYSZ, DT_INIT, DT_INIT_ARRAY, DT_INIT_ARRAYSZ,
    DT_NEEDED, DT_PREINIT_ARRAY, R_AARCH64_IRELATIVE, R_X86_64_IRELATIVE, SHF_WRITE, STT_GNU_IFUNC,
};
use object::read::elf::{Dyn, ElfFile64};
use object::{
    NativeEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, SectionFlags, SymbolFlags,
    SymbolKind,
};

use crate::error::{Error, ErrorKind, Result};

/// Every library has this symbol, which shows where it was loaded.
pub(super) const ANCHOR: &str = "gpu_rt_anchor";

const WITHHELD: [u32; 7] = [
    DT_INIT,
    DT_INIT_ARRAY,
    DT_INIT_ARRAYSZ,
    DT_FINI,
    DT_FINI_ARRAY,
    DT_FINI_ARRAYSZ,
    DT_PREINIT_ARRAY,
];

/// How the names of the libraries start that a C++ compiler links unasked.
#[rustfmt::skip]
const RUNTIME: [&str; 11] = [
    "libc.", "libm.", "libmvec.", "libpthread.", "libatomic.", "libgcc_s.", "libunwind.", "libstdc++.", "libc++.", "libc++abi.", "ld-",
];

pub(super) struct Library {
    loaded: libloading::Library,
    pub(super) base: usize,
    /// The tags and values of the blanked entries.
    withheld: Vec<(u32, usize)>,
    has_started: bool,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidImage,
        format!("cannot load the module: {cause}"),
    )
}

fn export<'a>(file: &'a object::File<'_>, name: &str) -> Option<object::Symbol<'a, 'a>> {
    (file.dynamic_symbols()).find(|symbol| symbol.name() == Ok(name))
}

/// The size of an exported variable. Assembly can claim any, so all of it must lie among the module's data.
pub(super) fn variable_bytes(image: &[u8], name: &str) -> Option<usize> {
    let file = object::File::parse(image).ok()?;
    let symbol = export(&file, name).filter(|symbol| symbol.kind() == SymbolKind::Data)?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let is_writable = matches!(section.name(), Ok(".data" | ".bss"))
        && matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(SHF_WRITE) != 0);
    let offset = symbol.address().checked_sub(section.address())?;
    (is_writable && symbol.size() <= section.size().checked_sub(offset)?)
        .then_some(symbol.size() as usize)
}

/// What the system would run as it loads the image, and cannot be kept from.
pub(super) fn code_run_by_loading(image: &[u8]) -> Option<&'static str> {
    if has_resolvers(image) {
        return Some("an ifunc");
    }
    (needs_only_the_runtime(image) != Some(true)).then_some("a library of its own")
}

fn needs_only_the_runtime(image: &[u8]) -> Option<bool> {
    let file = ElfFile64::<NativeEndian>::parse(image).ok()?;
    let sections = file.elf_section_table();
    let (entries, names) = sections.dynamic(NativeEndian, image).ok()??;
    let names = sections.strings(NativeEndian, image, names).ok()?;
    let mut needed = (entries.iter()).filter(|entry| entry.tag32(NativeEndian) == Some(DT_NEEDED));
    Some(needed.all(|entry| {
        let name = entry.string(NativeEndian, names).unwrap_or_default();
        RUNTIME
            .iter()
            .any(|start| name.starts_with(start.as_bytes()))
            && !name.contains(&b'/')
    }))
}

fn has_resolvers(image: &[u8]) -> bool {
    let r_type = if cfg!(target_arch = "x86_64") {
        R_X86_64_IRELATIVE
    } else {
        R_AARCH64_IRELATIVE
    };
    let is_resolved =
        |flags| matches!(flags, SymbolFlags::Elf { st_info, .. } if st_info & 15 == STT_GNU_IFUNC);
    object::File::parse(image).is_ok_and(|file| {
        // A hidden one may have no symbol.
        let mut relocations = file.dynamic_relocations().into_iter().flatten();
        relocations.any(|(_, relocation)| relocation.flags() == RelocationFlags::Elf { r_type })
            || file
                .symbols()
                .chain(file.dynamic_symbols())
                .any(|symbol| is_resolved(symbol.flags()))
    })
}

impl Library {
    /// # Safety
    ///
    /// The image came from our compiler, and has no [code](code_run_by_loading) that may not run yet.
    pub(super) unsafe fn load(image: &[u8]) -> Result<Self> {
        let file = object::File::parse(image).map_err(damaged)?;
        let table = file
            .section_by_name(".dynamic")
            .and_then(|section| section.file_range());
        let (mut copy, mut withheld) = (image.to_vec(), Vec::new());
        let table = table
            .and_then(|(start, bytes)| copy.get_mut(start as usize..)?.get_mut(..bytes as usize));
        let (table, anchor) = table
            .zip(export(&file, ANCHOR).map(|anchor| anchor.address() as usize))
            .ok_or_else(|| damaged("it has no dynamic symbols"))?;
        for entry in table.as_chunks_mut::<16>().0 {
            let [tag, value]: [u64; 2] = bytemuck::cast(*entry);
            if let Some(&tag) = WITHHELD.iter().find(|&&known| u64::from(known) == tag) {
                withheld.push((tag, value as usize));
                // Loaders take no notice of this one.
                *entry = bytemuck::cast([u64::from(DT_CHECKSUM), 0]);
            }
        }
        let unwritable = |cause| Error::io("write a temporary file", cause);
        // The system knows a library by its path, so each gets a name of its own.
        let mut file = tempfile::Builder::new()
            .prefix("gpu-rt-")
            .rand_bytes(12)
            .tempfile()
            .map_err(unwritable)?;
        file.write_all(&copy).map_err(unwritable)?;
        // SAFETY: nothing of it runs but that for which the caller vouches.
        let loaded = unsafe { libloading::Library::new(file.path()) }.map_err(damaged)?;
        let mut library = Self {
            loaded,
            base: 0,
            withheld,
            has_started: false,
        };
        library.base = library.address_of(ANCHOR)? - anchor;
        Ok(library)
    }

    pub(super) fn address_of(&self, symbol: &str) -> Result<usize> {
        // SAFETY: any symbol's address is a pointer.
        Ok(*unsafe { self.loaded.get::<*const u8>(symbol.as_bytes()) }.map_err(damaged)? as usize)
    }

    /// The function that one entry names, then those in the array that two others describe.
    fn functions(&self, tags: [u32; 3]) -> Vec<usize> {
        let [single, array, bytes] = tags.map(|tag| {
            self.withheld
                .iter()
                .find(|entry| entry.0 == tag)
                .map(|entry| entry.1)
        });
        // SAFETY: the array lies in the loaded library, where its addresses have been relocated.
        let listed = array.zip(bytes).map_or(&[][..], |(array, bytes)| unsafe {
            std::slice::from_raw_parts(
                (self.base + array) as *const usize,
                bytes / size_of::<usize>(),
            )
        });
        single
            .map(|offset| self.base + offset)
            .into_iter()
            .chain(listed.iter().copied())
            .collect()
    }

    /// Runs its initialisers, the first time.
    ///
    /// # Safety
    ///
    /// They may run, and its finalisers too.
    pub(super) unsafe fn start(&mut self) -> Result<()> {
        if !self.has_started {
            let initialisers = self.functions([DT_INIT, DT_INIT_ARRAY, DT_INIT_ARRAYSZ]);
            // One may change its thread's floating-point mode, as that of `-ffast-math` does.
            // SAFETY: the caller vouches for them.
            let thread =
                std::thread::Builder::new().spawn(move || unsafe { call_each(initialisers) });
            let _ = thread
                .map_err(|cause| Error::io("start a thread", cause))?
                .join();
            self.has_started = true;
        }
        Ok(())
    }
}

/// # Safety
///
/// Each is the address of an initialiser or a finaliser that may run.
unsafe fn call_each(functions: impl IntoIterator<Item = usize>) {
    type Function = unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char);
    let none = [std::ptr::null()];
    for function in functions {
        // SAFETY: it takes a program's arguments and environment, or ignores them.
        unsafe {
            std::mem::transmute::<usize, Function>(function)(0, none.as_ptr(), none.as_ptr())
        };
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        if self.has_started {
            let finalisers = self.functions([DT_FINI, DT_FINI_ARRAY, DT_FINI_ARRAYSZ]);
            // SAFETY: whoever started it vouched for them.
            unsafe { call_each(finalisers.into_iter().rev()) };
        }
    }
}
