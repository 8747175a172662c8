//! Listing the kernels and variables in the ELF files that NVRTC and hipRTC produce.

use gpu_rt_hal::Result;
use gpu_rt_hal::image::elf::read;
use object::LittleEndian as LE;
use object::elf::{SHT_SYMTAB, STT_FUNC, STT_OBJECT};
use object::read::elf::{FileHeader, SectionHeader, Sym};

/// The bit of `st_other` that marks a kernel in a cubin.
const CUDA_ENTRY: u8 = 0x10;
/// A symbol type that cubins have for variables.
const CUDA_OBJECT: u8 = 13;

pub(crate) fn cubin_kernels(image: &[u8]) -> Result<Vec<String>> {
    read(image, |header| {
        let symbols = header.sections(LE, image)?.symbols(LE, image, SHT_SYMTAB)?;
        let kernels = symbols
            .iter()
            .filter(|s| s.st_type() == STT_FUNC && s.st_other() & CUDA_ENTRY != 0);
        kernels
            .map(|s| Ok(String::from_utf8_lossy(symbols.symbol_name(LE, s)?).into_owned()))
            .collect()
    })
}

/// Returns the symbol of each kernel that has static shared memory, with its size.
pub(crate) fn cubin_shared_bytes(image: &[u8]) -> Result<Vec<(String, u64)>> {
    read(image, |header| {
        let (sections, mut found) = (header.sections(LE, image)?, Vec::new());
        for section in sections.iter() {
            let kernel = sections
                .section_name(LE, section)?
                .strip_prefix(b".nv.shared.");
            found.extend(kernel.map(|kernel| {
                (
                    String::from_utf8_lossy(kernel).into_owned(),
                    section.sh_size(LE),
                )
            }));
        }
        Ok(found)
    })
}

/// Returns the symbols of the variables in device memory, except those that the compiler generated.
pub(crate) fn variables(image: &[u8]) -> Result<Vec<String>> {
    read(image, |header| {
        let mut found = Vec::new();
        let sections = header.sections(LE, image)?;
        let symbols = sections.symbols(LE, image, SHT_SYMTAB)?;
        for (index, symbol) in symbols.enumerate() {
            let name = symbols.symbol_name(LE, symbol)?;
            let is_generated = [&b"$"[..], b".", b"__"]
                .iter()
                .any(|start| name.starts_with(start));
            let is_data = matches!(symbol.st_type(), STT_OBJECT | CUDA_OBJECT);
            if is_data
                && !is_generated
                && let Some(section) = symbols.symbol_section(LE, symbol, index)?
            {
                let section = sections.section_name(LE, sections.section(section)?)?;
                // AMD puts `__constant__` variables in `.rodata`, with plain constants and kernel
                // descriptors (`.kd`). The plain constants are the local symbols.
                let is_constant =
                    section == b".rodata" && (symbol.is_local() || name.ends_with(b".kd"));
                if !is_constant && !section.starts_with(b".nv.shared") {
                    found.push(String::from_utf8_lossy(name).into_owned());
                }
            }
        }
        Ok(found)
    })
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use object::elf::{EM_CUDA, SHT_PROGBITS, SHT_STRTAB};

    use super::*;

    /// Returns a cubin with a kernel `k`, a device function `f` and a variable `v`.
    fn cubin() -> Vec<u8> {
        // Each field is a value and its width in bytes.
        let fields = |fields: &[(u32, usize)]| -> Vec<u8> {
            let bytes =
                |&(value, width): &(u32, usize)| u128::from(value).to_le_bytes()[..width].to_vec();
            fields.iter().flat_map(bytes).collect()
        };
        let symbol = |name, kind: u8, other: u8| {
            fields(&[
                (name, 4),
                (kind.into(), 1),
                (other.into(), 1),
                (3, 2),
                (0, 16),
            ])
        };
        let section = |kind, start, size| {
            [
                fields(&[(0, 4), (kind, 4), (0, 16), (start, 8), (size, 8)]),
                fields(&[(1, 8), (4, 8), (24, 8)]),
            ]
            .concat()
        };
        [
            b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
            fields(&[(2, 2), (EM_CUDA.into(), 2), (1, 4), (0, 16), (168, 12)]),
            fields(&[(64, 2), (56, 4), (64, 2), (4, 2), (1, 2)]),
            b"\0k\0f\0v\0\0".to_vec(),
            vec![0; 24],
            symbol(1, STT_FUNC, CUDA_ENTRY),
            symbol(3, STT_FUNC, 0),
            symbol(5, STT_OBJECT, 0),
            vec![0; 64],
            section(SHT_STRTAB, 64, 8),
            section(SHT_SYMTAB, 72, 96),
            section(SHT_PROGBITS, 0, 0),
        ]
        .concat()
    }

    #[test]
    fn kernels_and_variables_are_listed() {
        assert_eq!(cubin_kernels(&cubin()).unwrap(), ["k"]);
        assert_eq!(variables(&cubin()).unwrap(), ["v"]);
    }

    #[test]
    fn damaged_images_make_no_parser_panic() {
        let (whole, mut random, mut accepted) = (cubin(), Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut image = whole.clone();
            for _ in 0..random.usize(1..4) {
                let edges = [
                    0,
                    1,
                    whole.len() as u64,
                    i32::MAX as u64,
                    u64::MAX,
                    random.u64(..),
                ];
                let (value, width) = (edges[random.usize(..6)], 1 << random.usize(..4));
                let start = random.usize(..whole.len() - width);
                image[start..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
            }
            crate::precompiled::fuzz::check(&image);
            crate::fuzz::check(&String::from_utf8_lossy(&image));
            accepted += usize::from(gpu_rt_hal::image::identify(&image).is_ok());
        }
        assert!((1000..19_000).contains(&accepted), "{accepted}");
    }
}
