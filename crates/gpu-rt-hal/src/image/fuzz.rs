//! Checks that the image parsers behave for any bytes. The property tests and the fuzzer both use
//! this.

use super::{ELF_MAGIC, amd, identify, number, unpack};
use crate::error::ErrorKind;

/// Returns whether an ELF file's header tables lie inside it. This shares no code with the parsers.
fn tables_are_inside(elf: &[u8]) -> bool {
    // Where the header has each table's offset, entry size and count.
    [[32, 54, 56], [40, 58, 60]]
        .into_iter()
        .all(|[start, size, count]| {
            let [size, count] = [size, count].map(|at| number(elf, at, 2).unwrap());
            let start = number(elf, start, 8).unwrap();
            // A count of 0xffff means that the real count is stored in the first section header.
            start == 0 || count == 0 || count == 0xffff || start + size * count <= elf.len()
        })
}

/// Gives `image` to each parser, and panics if one accepts a damaged image or fails with a kind
/// other than `InvalidImage`.
pub fn check(image: &[u8]) {
    let image = &*match unpack(image) {
        Ok(image) => image,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::InvalidImage, "{error}"),
    };
    let identified = identify(image).map(drop);
    let mut results = vec![identified.clone()];
    if identified.is_ok() {
        let objects = amd::code_objects(image).unwrap().into_iter();
        assert!(
            objects
                .filter(|code| code.starts_with(ELF_MAGIC))
                .all(tables_are_inside)
        );
        results.push(amd::kernels(image).map(drop));
    }
    for error in results.into_iter().filter_map(Result::err) {
        assert_eq!(error.kind(), ErrorKind::InvalidImage, "{error}");
    }
}
