//! What checked mode adds to the second pass. It takes the sanitizers' instrumentation, and links it to our hooks.

pub(super) mod llvm;

use object::Endianness;
use object::elf::{FileHeader64, SHT_NOBITS, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};

/// hooks.cpp has a `__wrap_` function for each.
pub(super) const WRAPPED: &str =
    "memcpy memmove memset malloc free _Znwm _Znam _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm";
/// Left after each shared array, so that running off its end does not reach the next.
const GAP_BYTES: u64 = 8192;

pub(super) fn options(is_clang: bool) -> [&'static str; 5] {
    [
        "-g1",
        "-gdwarf-4",
        "-fdata-sections",
        // Only the check of signed overflow sees `INT_MIN / -1`.
        "-fsanitize=alignment,integer-divide-by-zero,signed-integer-overflow",
        match is_clang {
            true => "-fno-discard-value-names",
            // Unlike the check of bounds, it goes by the whole object, so `tile[0][n]` may run on into the next row.
            false => "-fsanitize=object-size",
        },
    ]
}

/// Lengthens each section that is only a size. Each is one variable, whose symbol keeps its own size.
pub(super) fn leave_gaps(object: &mut [u8]) -> Option<()> {
    let header = *FileHeader64::<Endianness>::parse(&*object).ok()?;
    let (endian, count) = (
        header.endian().ok()?,
        header.shnum(header.endian().ok()?, &*object).ok()?,
    );
    let table = object.get_mut(usize::try_from(header.e_shoff(endian)).ok()?..)?;
    let (sections, _) =
        object::slice_from_bytes_mut::<SectionHeader64<Endianness>>(table, count).ok()?;
    for section in sections
        .iter_mut()
        .filter(|section| section.sh_type(endian) == SHT_NOBITS)
    {
        section
            .sh_size
            .set(endian, section.sh_size(endian) + GAP_BYTES);
    }
    Some(())
}
