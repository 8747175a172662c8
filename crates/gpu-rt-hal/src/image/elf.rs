//! The ELF files that both vendors keep their machine code in.

use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHT_NOTE, SHT_SYMTAB};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};

use super::invalid;
use crate::error::Result;

/// Section types in which a cubin reserves device memory. Like `SHT_NOBITS`, they have no bytes.
const CUDA_RESERVATIONS: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

/// Parses the ELF header and calls `reader` with it. Any failure becomes an `InvalidImage` error.
pub fn read<'a, T>(
    image: &'a [u8],
    reader: impl FnOnce(&'a FileHeader64<LE>) -> object::Result<T>,
) -> Result<T> {
    let result = FileHeader64::parse(image).and_then(reader);
    result.map_err(|cause| invalid(format!("the ELF file is truncated or damaged ({cause})")))
}

/// Checks that every table, section, segment and name lies within the image, and returns its
/// `e_machine`.
///
/// Notes must not overlap, so that reading them all takes time in proportion to the image's size.
pub(super) fn check(image: &[u8]) -> Result<u16> {
    let (machine, is_whole) = read(image, |header| {
        let sections = header.sections(LE, image)?;
        let symbols = sections.symbols(LE, image, SHT_SYMTAB)?;
        // Check only the name at the highest offset: if it ends within the table, so do all others.
        // Reading each name could take quadratic time.
        let has_names = |table, last: Option<u32>| match last {
            Some(last) => (sections.strings(LE, image, table)).map(|names| names.get(last).is_ok()),
            None => Ok(true),
        };
        let last_section = sections.iter().map(|section| section.sh_name(LE)).max();
        let last_symbol = symbols.iter().map(|symbol| symbol.st_name(LE)).max();
        let mut is_whole = has_names(symbols.string_section(), last_symbol)?
            && (last_section.is_none()
                || has_names(header.section_strings_index(LE, image)?, last_section)?);
        let mut note_bytes = 0;
        for section in sections.iter() {
            if !CUDA_RESERVATIONS.contains(&section.sh_type(LE)) {
                let bytes = section.data(LE, image)?.len();
                note_bytes += bytes * usize::from(section.sh_type(LE) == SHT_NOTE);
                is_whole &= note_bytes <= image.len();
            }
        }
        let mut segments = header.program_headers(LE, image)?.iter();
        is_whole &= segments.all(|segment| segment.data(LE, image).is_ok());
        Ok((header.e_machine(LE), is_whole))
    })?;
    is_whole
        .then_some(machine)
        .ok_or_else(|| invalid("the ELF file is truncated or damaged"))
}

/// Returns the contents of each note of this owner and type.
pub(super) fn notes<'a>(image: &'a [u8], owner: &[u8], kind: u32) -> Result<Vec<&'a [u8]>> {
    read(image, |header| {
        let mut found = Vec::new();
        for section in header.section_headers(LE, image)? {
            for note in section.notes(LE, image)?.into_iter().flatten() {
                let note = note?;
                if note.name() == owner && note.n_type(LE) == kind {
                    found.push(note.desc());
                }
            }
        }
        Ok(found)
    })
}
