//! Editing the object file of a module's lockstep kernels (see [`super::second_pass`]), so that it
//! can be linked with that of the other kernels.
//!
//! Both objects are compiled from the same source. They must share its variables, but each must
//! keep its own copy of the functions.

use std::collections::BTreeSet;

use object::elf::{
    FileHeader64, SHF_EXCLUDE, SHT_INIT_ARRAY, SHT_SYMTAB, STB_GLOBAL, STB_WEAK, STT_TLS, Sym64,
};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{NativeEndian, slice_from_bytes_mut};

use super::epilogue::ENTRY_PREFIX;
use super::sections::table_of;

/// Returns a copy of the object in which every defined symbol is renamed, except the entry points,
/// thread-locals and `variables`. Global variables become weak, so that the other object's are
/// used.
pub(super) fn separate(original: &[u8], variables: &BTreeSet<&str>) -> Option<Vec<u8>> {
    let header = FileHeader64::<NativeEndian>::parse(original).ok()?;
    let sections = header.sections(NativeEndian, original).ok()?;
    let symbols = sections.symbols(NativeEndian, original, SHT_SYMTAB).ok()?;
    let names = sections.section(symbols.string_section()).ok()?;
    let mut names = names.data(NativeEndian, original).ok()?.to_vec();
    let mut object = original.to_vec();

    let start = sections
        .section(symbols.section())
        .ok()?
        .sh_offset(NativeEndian);
    let table = object.get_mut(start as usize..)?;
    let (table, _) = slice_from_bytes_mut::<Sym64<NativeEndian>>(table, symbols.len()).ok()?;
    for symbol in table
        .iter_mut()
        .filter(|symbol| !symbol.is_undefined(NativeEndian))
    {
        let name = str::from_utf8(symbols.symbol_name(NativeEndian, symbol).ok()?).ok()?;
        if symbol.st_type() == STT_TLS || variables.contains(name) {
            if symbol.st_bind() == STB_GLOBAL {
                symbol.set_st_info(STB_WEAK, symbol.st_type());
            }
        // On Arm, a symbol that starts with a dollar only marks where code or data begins.
        } else if !name.is_empty() && !name.starts_with(ENTRY_PREFIX) && !name.starts_with('$') {
            symbol
                .st_name
                .set(NativeEndian, names.len().try_into().ok()?);
            names.extend(["lockstep.", name, "\0"].concat().bytes());
        }
    }

    let table = table_of(&mut object)?;
    // Drop this object's initialisers, since the other object's initialisers set up the shared
    // variables.
    for section in table
        .iter_mut()
        .filter(|section| section.sh_type(NativeEndian) == SHT_INIT_ARRAY)
    {
        (section.sh_flags).set(
            NativeEndian,
            section.sh_flags(NativeEndian) | u64::from(SHF_EXCLUDE),
        );
    }
    let section = &mut table[symbols.string_section().0];
    section.sh_offset.set(NativeEndian, original.len() as u64);
    section.sh_size.set(NativeEndian, names.len() as u64);
    object.extend(names);
    Some(object)
}
