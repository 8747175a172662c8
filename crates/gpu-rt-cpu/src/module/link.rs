//! Copies a module's segments into memory, and applies its relocations.

use std::path::Path;
use std::sync::LazyLock;

use gpu_rt_hal::Result;
use object::elf::{self, DT_NEEDED, DT_RPATH, DT_RUNPATH, PT_LOAD};
use object::read::elf::{ProgramHeader, Rela, SectionHeader, Sym};
use object::{Architecture, NativeEndian, Object};

use super::image::{Image, invalid_image, span_of};
use crate::memory::pages::{Mapping, Protection, page_bytes};
use crate::stack;

/// The kinds of relocation that ask for a plain address.
const ADDRESSES: [u32; 8] = [
    elf::R_X86_64_RELATIVE,
    elf::R_X86_64_64,
    elf::R_X86_64_GLOB_DAT,
    elf::R_X86_64_JUMP_SLOT,
    elf::R_AARCH64_RELATIVE,
    elf::R_AARCH64_ABS64,
    elf::R_AARCH64_GLOB_DAT,
    elf::R_AARCH64_JUMP_SLOT,
];

/// The symbols that the process has already loaded.
static PROCESS: LazyLock<Option<libloading::Library>> = LazyLock::new(|| {
    #[cfg(unix)]
    return Some(libloading::os::unix::Library::this().into());
    #[cfg(not(unix))]
    None
});

/// A module in memory, with the libraries that it needs.
pub(super) struct Linked {
    _mapping: Mapping,
    _libraries: Vec<libloading::Library>,
    pub(super) base: usize,
    pub(super) bytes: usize,
}

/// Loads and links an image, without running its initialisers.
///
/// # Safety
///
/// Any [code that loading runs](Image::code_run_by_loading) must be sound to run.
pub(super) unsafe fn link(image: &Image<'_>) -> Result<Linked> {
    match (image.0.architecture(), std::env::consts::ARCH) {
        (Architecture::X86_64, "x86_64") | (Architecture::Aarch64, "aarch64") => {}
        (other, _) => return Err(invalid_image(format_args!("it is for {other:?}"))),
    }
    // Map room for every segment, and copy them in.
    let segments = || image.segments(PT_LOAD);
    let bytes = segments().map(|load| span_of(load).end).max().unwrap_or(0);
    let alignments = segments().map(|load| load.p_align(NativeEndian) as usize);
    let alignment = alignments.fold(page_bytes(), usize::max);
    let reserved = bytes.saturating_add(alignment);
    let mut mapping = Mapping::reserve(reserved)?;
    mapping.protect(0..reserved, Protection::Data)?;
    let base = mapping.address().next_multiple_of(alignment);
    {
        // SAFETY: these bytes lie in the new mapping, which is writable, and nothing else refers to
        // them yet.
        let memory = unsafe { std::slice::from_raw_parts_mut(base as *mut u8, bytes) };
        for segment in segments() {
            let cut_short = || invalid_image("a segment is cut short");
            let from = (segment.data(NativeEndian, image.0.data())).map_err(|()| cut_short())?;
            let to = memory[span_of(segment)].get_mut(..from.len());
            to.ok_or_else(cut_short)?.copy_from_slice(from);
        }
    }
    // Open the needed libraries, looking in the module's own search path first.
    let libraries = image.strings_of(DT_NEEDED).map(|name| {
        let folders = [DT_RUNPATH, DT_RPATH]
            .into_iter()
            .flat_map(|tag| image.strings_of(tag));
        let mut paths =
            folders.flat_map(|list| list.split(':').map(|folder| Path::new(folder).join(name)));
        let path = paths
            .find(|path| path.is_absolute() && path.is_file())
            .unwrap_or(name.into());
        // SAFETY: opening a library runs its initialisers. The library is either a standard runtime
        // library, or code that the caller guarantees is sound to run.
        unsafe { libloading::Library::new(path) }.map_err(invalid_image)
    });
    let relocator = Relocator {
        image,
        libraries: libraries.collect::<Result<_>>()?,
        base,
        bytes,
    };
    let resolvers = relocator.relocate()?;
    #[cfg(target_arch = "x86_64")]
    for code in image.code() {
        // SAFETY: the mapping is still writable, and nothing else is using it.
        let memory = unsafe { std::slice::from_raw_parts_mut(base as *mut u8, bytes) };
        stack::inline_tls_calls(memory, code.start..code.end.min(bytes));
    }
    // Make the code executable. Only then can the ifunc resolvers run.
    let skipped = base - mapping.address();
    for code in image.code() {
        mapping.protect(
            skipped + code.start..reserved.min(skipped + code.end),
            Protection::Code,
        )?;
    }
    for (place, resolver) in resolvers {
        // SAFETY: an ifunc resolver has this signature, and the caller guarantees that it is sound
        // to run. On Arm its argument lists the processor's features, and 0 claims none.
        let chosen =
            unsafe { std::mem::transmute::<usize, extern "C" fn(usize) -> usize>(resolver)(0) };
        relocator.write(place, chosen)?;
    }
    Ok(Linked {
        _mapping: mapping,
        _libraries: relocator.libraries,
        base,
        bytes,
    })
}

struct Relocator<'a> {
    image: &'a Image<'a>,
    libraries: Vec<libloading::Library>,
    /// The module's memory, all of which is writable during relocation.
    base: usize,
    bytes: usize,
}

impl Relocator<'_> {
    /// Applies the relocations. Returns those that need an ifunc resolver, as pairs of the offset
    /// to write and the resolver's address.
    fn relocate(&self) -> Result<Vec<(usize, usize)>> {
        let (file, mut resolvers) = (&self.image.0, Vec::new());
        let symbols = file.elf_dynamic_symbol_table();
        for section in file.elf_section_table().iter() {
            let packed = section
                .relr(NativeEndian, file.data())
                .map_err(invalid_image)?;
            for place in packed.into_iter().flatten().map(|place| place as usize) {
                // SAFETY: `word` has checked that the word is in the module's memory.
                let offset = unsafe { self.word(place)?.read_unaligned() };
                self.write(place, self.base.wrapping_add(offset))?;
            }
            let listed = section
                .rela(NativeEndian, file.data())
                .map_err(invalid_image)?;
            let listed = listed.filter(|&(_, table)| table == symbols.section());
            for relocation in listed.into_iter().flat_map(|(list, _)| list) {
                let place = relocation.r_offset(NativeEndian) as usize;
                let symbol = relocation.symbol(NativeEndian, false);
                let symbol = symbol
                    .map(|index| symbols.symbol(index))
                    .transpose()
                    .map_err(invalid_image)?;
                let addend = relocation.r_addend(NativeEndian) as usize;
                let value = symbol.map_or(0, |sym| sym.st_value(NativeEndian) as usize);
                let offset = value.wrapping_add(addend);
                let kind = relocation.r_type(NativeEndian, false);
                match (kind, symbol) {
                    (elf::R_X86_64_NONE, _) => {}
                    (elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE, _) => {
                        resolvers.push((place, self.base.wrapping_add(offset)))
                    }
                    (elf::R_X86_64_DTPMOD64 | elf::R_AARCH64_TLS_DTPMOD, _) => {}
                    // Another library's thread-local variables are not bound. Only host code uses
                    // such variables, and kernels do not.
                    (elf::R_X86_64_DTPOFF64 | elf::R_AARCH64_TLS_DTPREL, _) => {
                        self.write(place, offset)?
                    }
                    (elf::R_X86_64_TLSDESC | elf::R_AARCH64_TLSDESC, _) => {
                        self.write(place, stack::resolve_tls_descriptor as *const () as usize)?;
                        self.write(place + size_of::<usize>(), offset)?;
                    }
                    _ if !ADDRESSES.contains(&kind) => {
                        return Err(invalid_image(format_args!(
                            "it has a relocation of type {kind}"
                        )));
                    }
                    (_, Some(sym)) if sym.is_undefined(NativeEndian) => {
                        let name = symbols
                            .symbol_name(NativeEndian, sym)
                            .map_err(invalid_image)?;
                        let address = self.find(name).or(sym.is_weak().then_some(0));
                        let missing = || {
                            invalid_image(format_args!("no library has {}", name.escape_ascii()))
                        };
                        self.write(place, address.ok_or_else(missing)?.wrapping_add(addend))?;
                    }
                    (_, Some(sym)) if sym.st_type() == elf::STT_GNU_IFUNC => {
                        resolvers.push((place, self.base.wrapping_add(value)))
                    }
                    _ => self.write(place, self.base.wrapping_add(offset))?,
                }
            }
        }
        Ok(resolvers)
    }

    /// Returns the address of a symbol that the module imports.
    fn find(&self, name: &[u8]) -> Option<usize> {
        extern "C" fn never_run() -> std::ffi::c_int {
            0
        }
        match name {
            b"__tls_get_addr" => return Some(stack::tls_get_addr as *const () as usize),
            // As on a GPU, destructors of variables never run. The C library would run them after
            // the module had been unmapped.
            b"__cxa_atexit" | b"__cxa_thread_atexit" | b"__cxa_thread_atexit_impl" => {
                return Some(never_run as *const () as usize);
            }
            _ => {}
        }
        // What the process already has comes first, so that a replaced `malloc` stays replaced.
        (PROCESS.iter().chain(&self.libraries))
            // SAFETY: the symbol is only read as an address, which is valid whatever its real type.
            .find_map(|library| unsafe { library.get::<*const u8>(name) }.ok())
            .map(|symbol| *symbol as usize)
    }

    /// Returns a pointer to the word at an offset, or an error if it is outside the module.
    fn word(&self, place: usize) -> Result<*mut usize> {
        let is_inside = self.bytes.saturating_sub(place) >= size_of::<usize>();
        (is_inside.then(|| (self.base + place) as *mut usize))
            .ok_or_else(|| invalid_image("a relocation lies outside it"))
    }

    fn write(&self, place: usize, value: usize) -> Result<()> {
        // SAFETY: `word` has checked that the word is in the module's memory, and none of the
        // module's code is running.
        self.word(place)
            .map(|word| unsafe { word.write_unaligned(value) })
    }
}
