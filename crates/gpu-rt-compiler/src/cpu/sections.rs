//! Laying out the variables of an object that has a section for each.

use object::NativeEndian;
use object::elf::{FileHeader64, SHF_WRITE, SHT_NOBITS, SHT_PROGBITS, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};

/// Kernels and the host view a variable as wider elements than its own, up to `float4`.
const VARIABLE_ALIGNMENT: u64 = 16;
/// In checked mode it is left after each shared array, so that running off its end does not reach the next.
const GAP_BYTES: u64 = 8192;

pub(super) fn table_of(object: &mut [u8]) -> Option<&mut [SectionHeader64<NativeEndian>]> {
    let header = *FileHeader64::<NativeEndian>::parse(&*object).ok()?;
    let count = header.shnum(NativeEndian, &*object).ok()?;
    let table = object.get_mut(header.e_shoff(NativeEndian) as usize..)?;
    Some(object::slice_from_bytes_mut(table, count).ok()?.0)
}

pub(super) fn space_variables(object: &mut [u8], is_checked: bool) -> Option<()> {
    for section in table_of(object)? {
        let (kind, flags) = (
            section.sh_type(NativeEndian),
            section.sh_flags(NativeEndian),
        );
        if matches!(kind, SHT_PROGBITS | SHT_NOBITS) && flags & u64::from(SHF_WRITE) != 0 {
            let alignment = section.sh_addralign(NativeEndian).max(VARIABLE_ALIGNMENT);
            section.sh_addralign.set(NativeEndian, alignment);
        }
        // Such a section is only a size, and its variable's symbol keeps its own.
        if is_checked && kind == SHT_NOBITS {
            let bytes = section.sh_size(NativeEndian) + GAP_BYTES;
            section.sh_size.set(NativeEndian, bytes);
        }
    }
    Some(())
}
