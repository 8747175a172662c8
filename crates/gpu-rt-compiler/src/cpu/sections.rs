//! Aligning and spacing the variables of an object file that has one section for each.

use object::NativeEndian;
use object::elf::{FileHeader64, SHF_WRITE, SHT_NOBITS, SHT_PROGBITS, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};

/// The least alignment of a variable. Kernels and the host may access one through wider elements,
/// up to `float4`.
const VARIABLE_ALIGNMENT: u64 = 16;
/// The gap after each shared array in checked mode, so that an overrun does not reach the next
/// array.
const GAP_BYTES: u64 = 8192;

/// Returns the object file's section headers, for editing.
pub(super) fn table_of(object: &mut [u8]) -> Option<&mut [SectionHeader64<NativeEndian>]> {
    let header = *FileHeader64::<NativeEndian>::parse(&*object).ok()?;
    let count = header.shnum(NativeEndian, &*object).ok()?;
    let table = object.get_mut(header.e_shoff(NativeEndian) as usize..)?;
    Some(object::slice_from_bytes_mut(table, count).ok()?.0)
}

/// Aligns each writable section. In checked mode, also adds a gap after each zero-filled section.
/// Returns `None` if the object file is malformed.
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
        // A `NOBITS` section has a size and no contents, so it can grow in place. Its variable's
        // symbol keeps the true size.
        if is_checked && kind == SHT_NOBITS {
            let bytes = section.sh_size(NativeEndian) + GAP_BYTES;
            section.sh_size.set(NativeEndian, bytes);
        }
    }
    Some(())
}
