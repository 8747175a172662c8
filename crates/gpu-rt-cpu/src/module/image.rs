//! Reads a module's ELF image without loading it.

use std::ops::Range;

use gpu_rt_hal::{Error, ErrorKind, Result};
use object::elf::{
    DT_NEEDED, DT_RPATH, DT_RUNPATH, PF_X, PT_LOAD, ProgramHeader64, R_AARCH64_IRELATIVE,
    R_X86_64_IRELATIVE, STT_GNU_IFUNC,
};
use object::read::elf::{Dyn, ElfFile64, ElfSymbol64, ProgramHeader};
use object::{
    NativeEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, SymbolFlags, SymbolKind,
};

use crate::memory::pages::page_bytes;

/// The name prefixes of the libraries that a C++ compiler links by default.
#[rustfmt::skip]
const RUNTIME: [&str; 11] = [
    "libc.", "libm.", "libmvec.", "libpthread.", "libatomic.", "libgcc_s.", "libunwind.", "libstdc++.", "libc++.", "libc++abi.", "ld-",
];

/// A parsed shared library.
pub(crate) struct Image<'a>(pub(super) ElfFile64<'a, NativeEndian>);

pub(super) type Segment = ProgramHeader64<NativeEndian>;

pub(super) fn invalid_image(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidImage,
        format!("cannot load the module: {cause}"),
    )
}

/// Returns the offsets that a segment covers in the loaded module.
pub(super) fn span_of(segment: &Segment) -> Range<usize> {
    let start = segment.p_vaddr(NativeEndian) as usize;
    start..start.saturating_add(segment.p_memsz(NativeEndian) as usize)
}

impl<'a> Image<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self> {
        ElfFile64::parse(bytes).map(Self).map_err(invalid_image)
    }

    fn export(&self, name: &str) -> Option<ElfSymbol64<'a, '_, NativeEndian>> {
        (self.0.dynamic_symbols())
            .find(|symbol| symbol.name() == Ok(name) && !symbol.is_undefined())
    }

    /// Returns an exported symbol's offset in the loaded module.
    pub(crate) fn offset_of(&self, name: &str) -> Option<usize> {
        Some(self.export(name)?.address() as usize)
    }

    pub(super) fn segments(&self, kind: u32) -> impl Iterator<Item = &'a Segment> + use<'a> {
        (self.0.elf_program_headers().iter()).filter(move |seg| seg.p_type(NativeEndian) == kind)
    }

    /// Returns the offsets of the pages that hold instructions. All other pages of a loaded module
    /// are writable.
    pub(super) fn code(&self) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let segments = self.segments(PT_LOAD);
        let spans = (segments.filter(|seg| seg.p_flags(NativeEndian) & PF_X != 0)).map(span_of);
        let page = page_bytes();
        spans
            .map(move |span| span.start / page * page..span.end.div_ceil(page).saturating_mul(page))
    }

    /// Returns the offsets that an exported variable covers.
    ///
    /// Inline assembly can give a symbol any address and size, so a variable that is not wholly
    /// within the module's data is refused.
    pub(crate) fn variable(&self, name: &str) -> Option<Range<usize>> {
        let symbol = (self.export(name)).filter(|symbol| symbol.kind() == SymbolKind::Data)?;
        let section = self.0.section_by_index(symbol.section_index()?).ok()?;
        let span =
            |start: u64, bytes: u64| Some(start as usize..start.checked_add(bytes)? as usize);
        let range = span(symbol.address(), symbol.size())?;
        let holds = |outer: Range<usize>| outer.start <= range.start && range.end <= outer.end;
        let is_data = matches!(
            section.name(),
            Ok(".data" | ".bss" | ".rodata" | ".data.rel.ro")
        ) && holds(span(section.address(), section.size())?)
            && self.segments(PT_LOAD).map(span_of).any(holds)
            && (self.code()).all(|code| range.end <= code.start || code.end <= range.start);
        is_data.then_some(range)
    }

    /// Returns the values of the dynamic section's entries with this tag.
    pub(super) fn values(&self, tag: u32) -> impl Iterator<Item = usize> + use<'a> {
        let table = (self.0.elf_section_table()).dynamic(NativeEndian, self.0.data());
        let entries = table.ok().flatten().map_or(&[][..], |(entries, _)| entries);
        let found = (entries.iter()).filter(move |entry| entry.tag32(NativeEndian) == Some(tag));
        found.map(|entry| entry.d_val(NativeEndian) as usize)
    }

    /// Returns the strings of the dynamic section's entries with this tag. An unreadable string is
    /// returned as empty.
    pub(super) fn strings_of(&self, tag: u32) -> impl Iterator<Item = &'a str> + use<'a> {
        let strings = self.0.elf_dynamic_symbol_table().strings();
        let read = move |offset| str::from_utf8(strings.get(offset as u32).ok()?).ok();
        self.values(tag)
            .map(move |offset| read(offset).unwrap_or_default())
    }

    /// Describes the code that loading the module would run, if there is any. The standard runtime
    /// libraries do not count.
    pub(crate) fn code_run_by_loading(&self) -> Option<&'static str> {
        if self.has_resolvers() {
            return Some("an ifunc");
        }
        let is_runtime =
            |name: &str| RUNTIME.iter().any(|start| name.starts_with(start)) && !name.contains('/');
        // A search path could put any file under a runtime library's name.
        let has_path = self
            .values(DT_RUNPATH)
            .chain(self.values(DT_RPATH))
            .next()
            .is_some();
        (has_path || !self.strings_of(DT_NEEDED).all(is_runtime)).then_some("a library of its own")
    }

    /// Returns whether the module has an ifunc, whose resolver function runs during linking.
    fn has_resolvers(&self) -> bool {
        let is_resolved = |flags| matches!(flags, SymbolFlags::Elf { st_info, .. } if st_info & 15 == STT_GNU_IFUNC);
        let by_resolver =
            [R_X86_64_IRELATIVE, R_AARCH64_IRELATIVE].map(|r_type| RelocationFlags::Elf { r_type });
        let mut relocations = self.0.dynamic_relocations().into_iter().flatten();
        // A hidden ifunc may have a relocation but no symbol.
        relocations.any(|(_, relocation)| by_resolver.contains(&relocation.flags()))
            || (self.0.dynamic_symbols()).any(|symbol| is_resolved(symbol.flags()))
    }
}
