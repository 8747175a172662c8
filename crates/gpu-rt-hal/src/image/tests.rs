//! Seeded images of each kind: whole, cut short and damaged.

use std::collections::BTreeMap;

use fastrand::Rng;
use object::elf::{SHT_NOTE, SHT_STRTAB, SHT_SYMTAB};
use rmpv::Value;

use super::*;

type Kernels = BTreeMap<String, Vec<usize>>;

/// Encodes little-endian fields, each given as a value and its width in bytes.
fn fields(fields: &[(usize, usize)]) -> Vec<u8> {
    let bytes = |&(value, width): &(usize, usize)| (value as u64).to_le_bytes()[..width].to_vec();
    fields.iter().flat_map(bytes).collect()
}

fn metadata_note(kernels: &Kernels) -> Vec<u8> {
    let map = |pairs: Vec<(&str, Value)>| {
        Value::Map(
            pairs
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect(),
        )
    };
    let parameter =
        |size: usize, kind: &str| map(vec![(".size", size.into()), (".value_kind", kind.into())]);
    let kernel = |(name, sizes): (&String, &Vec<usize>)| {
        let declared = sizes.iter().map(|&size| parameter(size, "by_value"));
        let parameters = declared
            .chain([parameter(4, "hidden_block_count_x")])
            .collect();
        map(vec![
            (".name", name[..].into()),
            (".args", parameters),
            (".wavefront_size", 64.into()),
        ])
    };
    let mut body = Vec::new();
    let metadata = map(vec![
        ("amdhsa.kernels", kernels.iter().map(kernel).collect()),
        (
            "amdhsa.target",
            "amdgcn-amd-amdhsa--gfx10-1-generic:xnack-".into(),
        ),
    ]);
    rmpv::encode::write_value(&mut body, &metadata).unwrap();
    let mut note = [
        &fields(&[(7, 4), (body.len(), 4), (32, 4)])[..],
        b"AMDGPU\0\0",
        &body,
    ]
    .concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// Builds an ELF file that lists the kernels both as symbols, as NVIDIA does, and in a note, as AMD
/// does. Its table of sections comes last.
fn elf_of(machine: u16, kernels: &Kernels) -> Vec<u8> {
    let (mut names, mut symbols) = (vec![0], vec![0; 24]);
    for name in kernels.keys() {
        symbols.extend(fields(&[
            (names.len(), 4),
            (0x12, 1),
            (0x10, 1),
            (1, 2),
            (0, 8),
            (0, 8),
        ]));
        names.extend(name.bytes().chain([0]));
    }
    let (mut body, mut table) = (Vec::new(), vec![0; 64]);
    for (kind, bytes) in [
        (SHT_STRTAB, names),
        (SHT_SYMTAB, symbols),
        (SHT_NOTE, metadata_note(kernels)),
    ] {
        table.extend(fields(&[
            (0, 4),
            (kind as usize, 4),
            (0, 8),
            (0, 8),
            (64 + body.len(), 8),
        ]));
        table.extend(fields(&[(bytes.len(), 8), (1, 4), (0, 4), (4, 8), (24, 8)]));
        body.extend(bytes);
    }
    let start = fields(&[
        (2, 2),
        (machine.into(), 2),
        (1, 4),
        (0, 8),
        (0, 8),
        (64 + body.len(), 8),
    ]);
    let sizes = fields(&[(0, 4), (64, 2), (56, 2), (0, 2), (64, 2), (4, 2), (1, 2)]);
    [
        ELF_MAGIC,
        &[2, 1, 1],
        &[0; 9],
        &start,
        &sizes,
        &body,
        &table,
    ]
    .concat()
}

fn fatbin_of(code: &[u8]) -> Vec<u8> {
    let entry = [&fields(&[(2, 4), (16, 4), (code.len(), 8)]), code]
        .concat()
        .repeat(2);
    [
        FATBIN_MAGIC,
        &fields(&[(1, 2), (16, 2), (entry.len(), 8)]),
        &entry,
    ]
    .concat()
}

/// Builds an offload bundle whose `targets` entries all point to `code`.
fn bundle_of(code: &[u8], targets: usize) -> Vec<u8> {
    let entry = [
        fields(&[(32 + 27 * targets, 8), (code.len(), 8), (3, 8)]),
        b"gfx".into(),
    ]
    .concat();
    [
        b"__CLANG_OFFLOAD_BUNDLE__",
        &fields(&[(targets, 8)])[..],
        &entry.repeat(targets),
        code,
    ]
    .concat()
}

/// Builds a compressed bundle with a header of this version. Method 0 is zlib, and 1 is zstd.
fn compressed(bundle: &[u8], version: usize, method: usize) -> Vec<u8> {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};
    let packed = match method {
        0 => miniz_oxide::deflate::compress_to_vec_zlib(bundle, 6),
        _ => compress_to_vec(bundle, CompressionLevel::Fastest),
    };
    let sizes = match version {
        1 => fields(&[(bundle.len(), 4)]),
        2 => fields(&[(24 + packed.len(), 4), (bundle.len(), 4)]),
        _ => fields(&[(32 + packed.len(), 8), (bundle.len(), 8)]),
    };
    let kind = fields(&[(version, 2), (method, 2)]);
    [b"CCOB", &kind[..], &sizes, &[0; 8], &packed].concat()
}

#[track_caller]
fn assert_refused(image: &[u8], part: &str) {
    let error = unpack(image).and_then(|image| identify(&image));
    let error = error.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidImage);
    assert!(error.to_string().contains(part), "{error}");
}

/// Returns random kernels, and four images of them: a fatbin, a cubin, an AMD bundle and an AMD
/// code object.
fn images(random: &mut Rng) -> (Kernels, [(BackendKind, Vec<u8>); 4]) {
    let kernel = |_| {
        let name = (0..random.usize(1..20))
            .map(|_| random.alphabetic())
            .collect();
        (
            name,
            (0..random.usize(..5))
                .map(|_| random.usize(1..300))
                .collect(),
        )
    };
    let kernels = (0..3).map(kernel).collect();
    let [cubin, code] = [EM_CUDA, EM_AMDGPU].map(|machine| elf_of(machine, &kernels));
    let images = [
        (BackendKind::Cuda, fatbin_of(&cubin)),
        (BackendKind::Cuda, cubin),
        (BackendKind::Hip, bundle_of(&code, random.usize(1..4))),
        (BackendKind::Hip, code),
    ];
    (kernels, images)
}

#[test]
fn whole_images_are_read_and_every_truncation_is_refused() {
    for seed in 0..10 {
        let (kernels, images) = images(&mut Rng::with_seed(seed));
        let [.., (_, bundle), (_, code)] = &images;
        assert!(
            [bundle, code]
                .iter()
                .all(|image| amd::kernels(image).unwrap() == kernels)
        );
        for (vendor, image) in images {
            assert_eq!(identify(&image).unwrap(), vendor);
            for len in 0..image.len() {
                let error = identify(&image[..len]).unwrap_err();
                assert_eq!(
                    error.kind(),
                    ErrorKind::InvalidImage,
                    "seed {seed}, {len} bytes"
                );
            }
        }
    }
}

#[test]
fn damaged_images_are_read_or_refused_and_never_panic() {
    let mut random = Rng::with_seed(1);
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..100 {
        for (_, whole) in images(&mut random).1 {
            for _ in 0..50 {
                let mut image = whole.clone();
                for _ in 0..random.usize(1..4) {
                    let edges = [
                        0,
                        1,
                        image.len() as u64,
                        i32::MAX as u64,
                        u64::MAX,
                        random.u64(..),
                    ];
                    let (value, width) = (edges[random.usize(..6)], 1 << random.usize(..4));
                    let start = random.usize(..image.len() - width);
                    image[start..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
                }
                super::fuzz::check(&image);
                *identify(&image).map_or(&mut refused, |_| &mut accepted) += 1;
            }
        }
    }
    assert!(
        accepted > 1000 && refused > 1000,
        "{accepted} and {refused}"
    );
}

#[test]
fn what_would_be_read_over_and_over_is_refused() {
    let (_, [.., (_, mut code)]) = images(&mut Rng::with_seed(1));
    assert!(identify(&bundle_of(&code, 256)).is_ok());
    let error = identify(&bundle_of(&code, 257)).unwrap_err().to_string();
    assert!(error.contains("257 targets"), "{error}");

    // Each further section is the note again.
    code.extend(code[code.len() - 64..].repeat(200));
    code[60] += 200;
    assert!(identify(&code).unwrap_err().to_string().contains("damaged"));
}

#[test]
fn a_bundle_with_no_code_object_is_refused() {
    let (kernels, [_, (_, cubin), _, (_, code)]) = images(&mut Rng::with_seed(1));
    let host_code = elf_of(object::elf::EM_X86_64, &kernels);
    let (bitcode, spirv) = (b"BC\xc0\xde", b"\x03\x02\x23\x07");
    for entry in [&host_code[..], &cubin, bitcode, spirv, b""] {
        assert_refused(&bundle_of(entry, 2), "no AMD code object");
    }
    assert_refused(&bundle_of(&code, 0), "no AMD code object");
}

#[test]
fn a_wavefronts_size_is_read_from_the_code_for_the_target() {
    let (_, [.., (_, bundle), _]) = images(&mut Rng::with_seed(1));
    assert_eq!(amd::wavefront_size(&bundle, "gfx1010:xnack-"), Some(64));
    assert_eq!(amd::wavefront_size(&bundle, "gfx1100"), None);
}

#[test]
fn compressed_bundles_are_unpacked_and_every_truncation_is_refused() {
    let (_, [.., (_, bundle), _]) = images(&mut Rng::with_seed(1));
    for (version, method) in [1, 2, 3].into_iter().flat_map(|v| [(v, 0), (v, 1)]) {
        let image = compressed(&bundle, version, method);
        assert!(unpack(&image).unwrap() == bundle);
        // A bundle that is cut out of a program has padding after it.
        assert!(unpack(&[&image[..], &[0; 100]].concat()).unwrap() == bundle);
        (4..image.len()).for_each(|len| assert_refused(&image[..len], "truncated"));
    }
}

#[test]
fn a_compressed_bundle_must_be_what_its_header_says() {
    let (_, [.., (_, bundle), (_, code)]) = images(&mut Rng::with_seed(1));
    assert_refused(&compressed(&bundle, 4, 1), "version is 4");
    assert_refused(&compressed(&bundle, 3, 2), "compression is 2");
    for method in [0, 1] {
        let mut image = compressed(&bundle, 3, method);
        for inner in [&image, &code] {
            assert_refused(&compressed(inner, 3, method), "damaged");
        }
        for (bytes, part) in [
            (0, "damaged"),
            (bundle.len() - 1, "damaged"),
            (bundle.len() + 1, "damaged"),
            (2 << 30, "damaged"),
            (usize::MAX, "the limit is"),
        ] {
            image[16..24].copy_from_slice(&fields(&[(bytes, 8)]));
            assert_refused(&image, part);
        }
    }
}

#[test]
fn damaged_compressed_bundles_never_panic() {
    let mut random = Rng::with_seed(1);
    let (_, [.., (_, bundle), _]) = images(&mut random);
    for whole in [0, 1].map(|method| compressed(&bundle, 3, method)) {
        for _ in 0..2000 {
            let mut image = whole.clone();
            image[random.usize(..whole.len())] = random.u8(..);
            super::fuzz::check(&image);
        }
    }
}
